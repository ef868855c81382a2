"""Rows that are the same as others: by name, by image or by formula."""
