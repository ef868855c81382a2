"""HTML from stored runs."""
