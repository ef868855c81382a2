# ruff: noqa
"""This has moved to `formats.typed`."""

from imbench.formats.typed import read_toml as read_toml
