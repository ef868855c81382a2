"""Each row's result is cached, because two models give the same answer on most rows."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from imbench.renderers.cache import Cache, code_digest
from imbench.renderers.tex.toolchain import fingerprint_of
from imbench.scoring.pairing import Row, Statistics


class RowResult(msgspec.Struct, array_like=True, gc=False):
    """This is one row of `ScoredRows`. Each list is in the order of the recipe."""

    statistics: Statistics
    reachable: list[bool]
    flags: list[bool]
    cells: list[Any]
    shares: Mapping[str, Sequence[float]]
    shown: tuple[str, str]
    """A report shows the pictures of this reference and this prediction."""


_SAMPLE = 200
_ENCODER = msgspec.msgpack.Encoder(enc_hook=lambda numpy_value: numpy_value.tolist())
_DECODER = msgspec.msgpack.Decoder(list[Any])


class RowCache:
    def __init__(self, scope: str) -> None:
        """`scope` names all that decides a result, other than the row and imbench's own code."""
        self._cache = Cache(f"rows {fingerprint_of(scope, code_digest())}")

    def results(
        self, rows: Sequence[Row], score: Callable[[list[Row]], list[RowResult]]
    ) -> list[RowResult]:
        """Give each row's result. `score` is called for those that are not stored yet."""
        keys = list(map(_key, rows))
        stored = self._cache.read(keys)
        found = {key: RowResult(*_DECODER.decode(value)) for key, value in stored.items()}
        if new := {key: row for key, row in zip(keys, rows, strict=True) if key not in found}:
            encoded = {}
            for key, result in zip(new, score(list(new.values())), strict=True):
                found[key] = result
                # A text that is not valid Unicode cannot be stored.
                with suppress(UnicodeEncodeError):
                    encoded[key] = _ENCODER.encode(result)
            self._cache.write(encoded)
        return [found[key] for key in keys]

    def share_missing(self, rows: Sequence[Row]) -> float:
        """Estimate, from a sample, the share of these rows that are not stored."""
        keys = set(map(_key, rows[:: 1 + len(rows) // _SAMPLE]))
        return 1 - len(self._cache.read(keys)) / len(keys)


def _key(row: Row) -> str:
    """Write a row's content. A label graph's sets are sorted, so every process writes the same."""
    try:
        return msgspec.json.encode(row.content, order="deterministic").decode()
    except UnicodeEncodeError:
        return repr(row.content)
