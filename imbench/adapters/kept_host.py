# ruff: noqa
"""This has moved to `adapters.host`."""

from imbench.adapters.host import KeptHost as KeptHost
