"""Failures that stop a job. The CLI prints their message, without a traceback, and exits 2."""


class ImbenchError(Exception):
    """The job cannot be done. The message names the cause and the next step."""


class InputError(ImbenchError):
    """A file or option is wrong. The message names the file and the row."""


class SetupError(ImbenchError):
    """The machine or the model is not in working order. This never becomes a score."""
