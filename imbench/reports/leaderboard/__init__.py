"""A leaderboard's site and exports."""
