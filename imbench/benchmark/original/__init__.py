"""What each protocol's original scripts would print."""
