# ruff: noqa
"""This has moved to `adapters.replica`."""

from imbench.adapters.replica import LaneLostError as LaneLostError
from imbench.adapters.replica import Place as Place
