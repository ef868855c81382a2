# ruff: noqa
"""This has moved to `formats.text_tables`."""

from imbench.formats.text_tables import csv_rows as csv_rows
from imbench.formats.text_tables import find_header as find_header
