"""What a dataset is: layouts, checksums, fetching."""
