# ruff: noqa
"""This has moved to `adapters.model`."""

from imbench.adapters.model import ADAPTER as ADAPTER
from imbench.adapters.model import SMALL as SMALL
from imbench.adapters.model import checkpoint_folder as checkpoint_folder
