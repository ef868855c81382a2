"""Text that may hold bytes which are not UTF-8, kept as surrogate escapes."""

import re

_STRAY_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")


def to_bytes(text: str) -> bytes:
    """The bytes that the text was read from. Half a UTF-16 pair, as JSON allows, is U+FFFD."""
    return _STRAY_SURROGATE.sub("\ufffd", text).encode("utf-8", "surrogateescape")


def readable(text: str) -> str:
    """Valid Unicode, for tables and pages: each byte that is not UTF-8 becomes U+FFFD."""
    return text if text.isascii() else to_bytes(text).decode("utf-8", "replace")
