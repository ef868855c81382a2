# ruff: noqa
"""This has moved to `manifests.overlap.groups`."""

from imbench.manifests.overlap.groups import Tally as Tally
from imbench.manifests.overlap.groups import gaps as gaps
from imbench.manifests.overlap.groups import labels as labels
from imbench.manifests.overlap.groups import leaked_rows as leaked_rows
from imbench.manifests.overlap.groups import lost_images as lost_images
from imbench.manifests.overlap.groups import require_images as require_images
from imbench.manifests.overlap.groups import tallies as tallies
