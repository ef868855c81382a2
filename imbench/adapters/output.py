"""Copying what a model prints to its log, without the secrets that it may print."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from imbench.adapters.redaction import redact_text
from imbench.adapters.worker import MAX_ERROR_CHARACTERS

_LONGEST_LINE = 1 << 20


class Output:
    """`descriptor` is for the model's process. The caller closes it once that has started."""

    def __init__(self, log: Path, secrets: Sequence[str]) -> None:
        self.tail = b""
        """The end of what was printed since this was last emptied."""
        self.log = log
        self._secrets = secrets
        log.touch()
        self._source, self.descriptor = os.pipe()
        self._thread = threading.Thread(target=self._copy, daemon=True)
        self._thread.start()

    def drain(self) -> None:
        """Briefly, since a process that the model started may keep the pipe open."""
        self._thread.join(0.5)

    def _copy(self) -> None:
        # Whole lines only, so that no secret is cut in two and missed.
        pending = b""
        while chunk := os.read(self._source, 1 << 16):
            pending += chunk
            end = max(pending.rfind(b"\n"), pending.rfind(b"\r")) + 1
            end = len(pending) if len(pending) > _LONGEST_LINE else end
            self._write(pending[:end])
            pending = pending[end:]
        self._write(pending)
        os.close(self._source)

    def _write(self, text: bytes) -> None:
        text = os.fsencode(redact_text(os.fsdecode(text), self._secrets))
        self.tail = (self.tail + text)[-MAX_ERROR_CHARACTERS:]
        # A full disk stops the run at its journal. Here it must not block the model.
        with suppress(OSError), self.log.open("ab") as log:
            log.write(text)
