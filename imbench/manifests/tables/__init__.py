"""Rows of table files, for datasets and for predictions. Start at `reading.read_rows`."""
