# ruff: noqa
"""This has moved to `formats.typed`."""

from imbench.formats.typed import Count as Count
from imbench.formats.typed import Finite as Finite
from imbench.formats.typed import Record as Record
from imbench.formats.typed import from_plain as from_plain
from imbench.formats.typed import to_plain as to_plain
