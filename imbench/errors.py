"""Failures that stop a job. The CLI prints their message, without a traceback, and exits 2."""

from numbers import Integral


class ImbenchError(Exception):
    """The job cannot be done. The message names the cause and the next step."""


class InputError(ImbenchError):
    """A file or option is wrong. The message names the file and the row."""


class WholePagesError(InputError):
    """A job on single formulas was given whole pages."""


class SetupError(ImbenchError):
    """The machine or the model is not in working order. This never becomes a score."""


def require_count(name: str, given: object, least: int, most: int | None = None) -> int | None:
    """Check an option that is a whole number or None, as the command line checks its own."""
    if given is None:
        return None
    if isinstance(given, Integral) and least <= int(given) and (most is None or int(given) <= most):
        return int(given)
    bounds = f"at least {least}" if most is None else f"from {least} to {most}"
    raise InputError(f"{name} must be a whole number, {bounds}, not {given!r}.")
