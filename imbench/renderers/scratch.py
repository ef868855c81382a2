"""A job's scratch folder, which is put back if a cleaner of temporary files removes it."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import IO

from imbench.errors import SetupError


class Scratch:
    def __init__(self) -> None:
        # Python remembers the folder of temporary files, which may have been removed too.
        Path(tempfile.gettempdir()).mkdir(parents=True, exist_ok=True)
        self.path = Path(tempfile.mkdtemp(prefix="imbench-")).resolve()
        self._owner, self.repairs = self.path.lstat().st_uid, 0
        self._kept: dict[Path, IO[bytes]] = {}

    def keep(self, name: str, content: bytes) -> Path:
        """Write a file that is needed for as long as the job lasts."""
        path = self.path / name
        # A file that is open can still be read after it is removed, and takes no memory.
        file = path.open("w+b")
        file.write(content)
        file.flush()
        if earlier := self._kept.get(path):
            earlier.close()
        self._kept[path] = file
        return path

    def repair(self) -> None:
        """Put back what is missing. Only one thread may call this at a time."""
        if not os.path.lexists(self.path):
            self.repairs += 1
            self.path.mkdir(0o700, parents=True, exist_ok=True)
        # While the name was free, another user could have taken it.
        if self.path.lstat().st_uid != self._owner:
            raise SetupError(f"{self.path} was replaced. Run the same command again.")
        for path, file in list(self._kept.items()):
            if not path.exists():
                self.repairs += 1
                file.seek(0)
                self.keep(path.name, file.read())

    def close(self) -> None:
        for file in self._kept.values():
            file.close()
        shutil.rmtree(self.path, ignore_errors=True)
