# ruff: noqa
"""This has moved to `adapters.model`."""

from imbench.adapters.model import require_known_options as require_known_options
