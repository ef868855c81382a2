"""One run's report, and its wording for the terminal."""
