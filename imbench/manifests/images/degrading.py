# ruff: noqa
"""This has moved to `manifests.images.perturbations`."""

from imbench.manifests.images.perturbations import Degradation as Degradation
from imbench.manifests.images.perturbations import degrade as degrade
