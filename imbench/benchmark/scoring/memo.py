"""Comparisons that are worth keeping between runs."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from imbench.renderers.cache import Cache

_SAVE_EVERY = 2000


class Memo:
    """Values are JSON, so a tuple comes back as a list."""

    def __init__(self, scope: str, expected: Iterable[tuple[str, ...]]) -> None:
        """`expected` are the keys to look for in the cache."""
        self._cache = Cache(scope)
        self._known = self._cache.read(map(repr, expected))
        self._unsaved: dict[str, bytes] = {}

    def get(self, key: tuple[str, ...], compute: Callable[[], Any]) -> Any:
        name = repr(key)
        if name not in self._known:
            self._known[name] = self._unsaved[name] = json.dumps(compute()).encode()
            if len(self._unsaved) >= _SAVE_EVERY:
                self.save()
        return json.loads(self._known[name])

    def save(self) -> None:
        if self._unsaved:
            self._cache.write(self._unsaved)
            self._unsaved = {}
