"""Keeping the keys that users pass as options out of run folders and reports."""

import os
import re
from collections.abc import Mapping

REDACTED = "[redacted]"

_NAME = r"(?:key|token|secret|passw(?:or)?d|passphrase|pwd|credentials?|auth|authorization|cookie)"
_SECRET_NAME = re.compile(rf"{_NAME}$", re.IGNORECASE)
_SECRET_PART = re.compile(
    r"\b((?:sk-|hf_|gh[pousr]_|AIza)[\w-]{16,})"
    r"|\bBearer\s+(\S+)"
    r"|://([^/\s]+)@"
    rf"|[?&][\w-]*(?:{_NAME}|sig|signature)=([^&\s]+)",
    re.IGNORECASE,
)
_SHORTEST_IN_TEXT = 6
"""A shorter secret, such as `auth=1`, would blot out unrelated parts of a traceback."""


def redact_options(options: Mapping[str, str]) -> dict[str, str]:
    return {name: _blot(value, _secrets(name, value)) for name, value in options.items()}


def redact_text(text: str, options: Mapping[str, str]) -> str:
    """`text` without the secrets that a model's errors may quote."""
    for name, value in options.items():
        if value and _SECRET_NAME.search(name):  # Beside its name, even a short one is plain.
            text = text.replace(f"{name}={value}", f"{name}={REDACTED}")
    return _blot(text, secrets_of(options)) if text else text


def secrets_of(options: Mapping[str, str]) -> list[str]:
    """Those among the options and in the environment, longest first."""
    given = [secret for name, value in options.items() for secret in _secrets(name, value)]
    found = [value for name, value in os.environ.items() if _is_key(name, value)]
    return sorted((s for s in given + found if len(s) >= _SHORTEST_IN_TEXT), key=len, reverse=True)


def _is_key(variable: str, value: str) -> bool:
    # Variables such as PWD have the name of a secret and hold a path.
    return bool(_SECRET_NAME.search(variable)) and not value.startswith("/")


def _secrets(name: str, value: str) -> list[str]:
    if value and _SECRET_NAME.search(name):
        return [value]
    return [part for groups in _SECRET_PART.findall(value) for part in groups if part]


def _blot(text: str, secrets: list[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, REDACTED)
    return text
