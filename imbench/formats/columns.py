# ruff: noqa
"""This has moved to `formats.rows`."""

from imbench.formats.rows import ColumnError as ColumnError
from imbench.formats.rows import Columns as Columns
from imbench.formats.rows import is_ours as is_ours
from imbench.formats.rows import meaning as meaning
from imbench.formats.rows import name_columns as name_columns
from imbench.formats.rows import spelling as spelling
