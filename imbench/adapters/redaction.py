"""Keep API keys and passwords out of run folders, logs and reports."""

import ast
import base64
import json
import os
import re
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote

REDACTED = "[redacted]"

_SECRET_NAME = re.compile(
    r"(?:secret|passw(?:or)?d|passphrase|pwd|credential|authori[sz]ation|authentication|cookie"
    r"|\b(?:o?auth|creds|jwt|bearer)|\b(?:db|user|proxy|smtp|http) pass"
    r"|(?:api|access|secret|private|auth|session|refresh|licen[cs]e|subscription|\bapp|client"
    r"|account|security|signing|\bhf|hub|openai|azure) ?(?:key|token))s?\b"
)
_ABOUT_A_SECRET = re.compile(
    r"\b(?:env|var|variable|file|path|dir|url|name|type|mode|method|scheme|prefix|length|sock)$"
)
_HARMLESS_NAME = re.compile(
    r"\b(?:stop|start|end|begin|bos|eos|eot|pad|padding|unk|sep|cls|mask|blank|special|image|max"
    r"|min|new|num|per|first|last|task|prompt|prefix|suffix|dict|state|model|weights?|checkpoint"
    r"|ckpt|ema|params?|input|output|text|label|result|response|answer|sort|cache|config|latex)"
    r" (?:key|token)s?$"
)
_NO_SECRET = re.compile(r"|true|false|none|null|\[redacted\]", re.IGNORECASE)
_VOCABULARY_TOKEN = re.compile(r"<.{1,30}>|\[[A-Z]+\]|\\\w+|\W+|\d{1,6}")
_RANDOM = re.compile(r"(?=[a-z]{0,40}\d)[a-z\d]{16}|[\da-f]{8}-[\da-f]{4}-", re.IGNORECASE)
_LOOKS_RANDOM = "0123456789abcdef"
"""A name that is no secret with this value is none with any value."""
_SECRET_SHAPE = re.compile(
    r"(?<![\w-])((?:sk-|gsk_|gh[pousr]_|github_pat_|glpat-|AIza)[\w-]{16,}|hf_[a-z\d]{16,}"
    r"|(?-i:eyJ)[\w-]{8,}\.[\w-]{8,}\.[\w-]+)"
    r"|\bBearer\s+((?=[a-z]*[\d_-]|\w{12})[\w.~+/=-]+)"
    r"|\bBasic\s+((?-i:(?=[A-Za-z]+[\d=]|[A-Za-z]+[a-z][A-Z]))[a-z\d+/]{8,}=*)"
    r"|://([^/\s\"']{1,500})@"
    r"|[?&](?:[\w-]{0,40}(?:signature|credential)|sig|key|token)=([^&\s\"'\\]+)",
    re.IGNORECASE,
)
# A name before its value, as in JSON at any depth of quoting, a header, a URL or a command line.
_NAME_IN_TEXT = re.compile(
    r"(?<![\w-])(?:([\w-]{1,64})(?:\\*[\"'])?[ \t]*[:=]|--([\w-]{1,64}) "
    r"|(?<=[\[(][\"'])([\w-]{1,64})[\"'],(?= ?[\"']))[ \t]*"
)
_VALUE_IN_TEXT = re.compile(
    r"(?:\[(?=\\*[\"']))?b?(\\*[\"'])(?P<quoted>[^\n]{0,4000}?)(?<!\\)\1"
    r"|(?:(?:Bearer|Basic|Token) +)?+(?P<bare>(?:[\w-]{1,64}=[^\s\"';]{1,4000}+; )*"
    r"[^\s\"'&;{}\[\]()\\]{1,8000})",
    re.IGNORECASE,
)
_SHORTEST_IN_TEXT = 6
"""A shorter secret, such as `auth=1`, would hide unrelated parts of a traceback."""


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    """Turn `X-Api-Key` or `apiKey2` into lower-case words."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()


def is_secret(name: str, value: str = "?") -> bool:
    """Tell whether this is surely a credential, which can change without changing the model."""
    words = _words(name)
    if _NO_SECRET.fullmatch(value) or _ABOUT_A_SECRET.search(words):
        return False
    if _SECRET_NAME.search(words):
        return True
    named_key = re.search(r"(?:key|token)s?\b", words) and not _HARMLESS_NAME.search(words)
    return bool(named_key and _RANDOM.search(value, 0, 100))


def _may_be_secret(name: str, value: str) -> bool:
    words = _words(name)
    return bool(re.search(r"(?:keys?|token|^tokens)$", words)) and not (
        _HARMLESS_NAME.search(words)
        or _NO_SECRET.fullmatch(value)
        or _VOCABULARY_TOKEN.fullmatch(value)
    )


@dataclass
class _Redactor:
    """This hides secrets, and remembers what it hid."""

    found: list[str] = field(default_factory=list)
    doubtful: list[str] = field(default_factory=list)
    """These are under names such as `key`, so they may be settings and not secrets."""

    def value(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            # A header may be written as {"name": "x-api-key", "value": ...}.
            if "value" in value and (label := value.get("name") or value.get("key")):
                return {**value, "value": self.value(value["value"], str(label))}
            outer = f"{name} " if is_secret(name) else ""
            return {key: self.value(inner, f"{outer}{key}") for key, inner in value.items()}
        if isinstance(value, list | tuple):
            # Or as ["x-api-key", ...]. A command line has ["--api-key", ...].
            names = [name, *(self._name_of_next(item, len(value)) or name for item in value)]
            return list(map(self.value, value, names))
        if isinstance(value, str):
            return self._string(value, name)
        if isinstance(value, int) and is_secret(name, str(value)):
            return self._string(str(value), name)
        return value

    def text(self, text: str) -> str:
        """Hide what has the name or the shape of a secret."""
        parts, end = [], 0
        for name in _NAME_IN_TEXT.finditer(text):
            label = name[name.lastindex or 0]
            if name.end() <= end or not is_secret(label, _LOOKS_RANDOM):
                continue
            if value := _VALUE_IN_TEXT.match(text, name.end()):
                group = "bare" if value["bare"] else "quoted"
                if is_secret(label, value[group]):
                    self.found.append(value[group])
                    parts += [text[end : value.start(group)], REDACTED]
                    end = value.end(group)
        return _SECRET_SHAPE.sub(self._hide_group, "".join([*parts, text[end:]]))

    def _hide_group(self, match: re.Match[str]) -> str:
        secret = match[match.lastindex or 0]
        if secret != REDACTED:
            self.found.append(secret)
        return match[0].replace(secret, REDACTED)

    @staticmethod
    def _name_of_next(item: object, length: int) -> str:
        if isinstance(item, str) and re.fullmatch(r"[A-Za-z_-]+", item) and is_secret(item):
            return item if length == 2 or item.startswith("--") else ""
        return ""

    def _string(self, text: str, name: str) -> str:
        if (tree := _parsed(text)) is not None:
            hidden = len(self.found)
            tree = self.value(tree, name)
            if len(self.found) > hidden:
                return json.dumps(tree, ensure_ascii=False, default=str)
        elif is_secret(name, text):
            self.found.append(text)
            return REDACTED
        elif _may_be_secret(name, text) and not _SECRET_SHAPE.search(text):
            self.found.append(text)
            self.doubtful.append(text)
            return REDACTED
        return self.text(text)


def _parsed(text: str) -> Any:
    """Read a list or a table that is written in JSON or in Python, or else return None."""
    if text.lstrip()[:1] in ("{", "[", "("):
        for read in (json.loads, ast.literal_eval):
            with (
                suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
                warnings.catch_warnings(action="ignore"),
            ):
                tree = read(text.strip())
                json.dumps(tree, default=str, indent=0)  # It must not be too deep to walk.
                return tree if isinstance(tree, dict | list | tuple) else None
    return None


def redact_options(options: Mapping[str, str]) -> dict[str, str]:
    secrets = secrets_in(options)
    return {name: hide(_Redactor().value(text, name), secrets) for name, text in options.items()}


def doubtful_values(options: Mapping[str, str]) -> list[str]:
    """List the values that are redacted although they may be ordinary settings."""
    redactor = _Redactor()
    for name in sorted(options):
        redactor.value(options[name], name)
    return redactor.doubtful


def redact_text(text: str, secrets: Iterable[str]) -> str:
    """Hide these secrets in a log or a message, and all else that looks like one."""
    return _Redactor().text(hide(text, secrets))


def redact_data(data: Any, secrets: list[str]) -> Any:
    """Hide secrets at any depth of what JSON can hold."""

    def hide_known(value: Any) -> Any:
        if isinstance(value, dict):
            return {hide(key, secrets): hide_known(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(hide_known, value))
        return hide(value, secrets) if isinstance(value, str) else value

    return hide_known(_Redactor().value(data))


def redact_argument(word: str, secrets: Iterable[str]) -> str:
    """Hide the secrets in one word of a command line, such as `api_key=...`."""
    if option := re.fullmatch(r"(-o|--option=|)([^=\s]+)=(.*)", word, re.DOTALL):
        word = f"{option[1]}{option[2]}={_Redactor().value(option[3], option[2])}"
    return redact_text(word, secrets)


def secrets_in(data: Any) -> list[str]:
    """List the secrets in options or other data, in each form that a model may print them in."""
    redactor = _Redactor()
    for name, value in data.items() if isinstance(data, Mapping) else [("", data)]:
        redactor.value(value, name)
    found = set(redactor.found)
    for secret in redactor.found:
        with suppress(ValueError):  # The user and password of `Authorization: Basic`.
            found.add(base64.b64decode(secret.split(" ")[-1], validate=True).decode("ascii"))
    found |= {part for secret in found for part in re.split(r"[\s,;:=]+", secret)}
    found -= {"Bearer", "bearer"}
    forms = {
        form
        for secret in found
        if len(secret) >= _SHORTEST_IN_TEXT
        for form in (
            *(secret, json.dumps(secret)[1:-1], repr(secret)[1:-1]),
            *(quote(secret, safe="", errors="replace"), unquote(secret)),
        )
    }
    return sorted(forms, key=len, reverse=True)


def secrets_of(options: Mapping[str, str]) -> list[str]:
    """List the secrets in the options and in the environment, longest first."""
    # Variables such as PWD have the name of a secret and hold a path.
    variables = {name: value for name, value in os.environ.items() if not value.startswith("/")}
    return sorted({*secrets_in(options), *secrets_in(variables)}, key=len, reverse=True)


def hide(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, REDACTED)
    return text
