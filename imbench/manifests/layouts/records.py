# ruff: noqa
"""This has moved to `manifests.layouts.label_files`."""

from imbench.manifests.layouts.label_files import MAX_FILE_BYTES as MAX_FILE_BYTES
from imbench.manifests.layouts.label_files import read_records as read_records
