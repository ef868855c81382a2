"""A benchmark for models that turn a picture of a formula into LaTeX."""

__version__ = "0.1.0"
