"""A model is identified by what it read. This holds that record, and checks it against the disk."""

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import field, structs

from imbench.formats.typed import Record
from imbench.renderers.cache import Cache

HUB_REF = re.compile(r"(?:^|/)models--([^/]+)/refs/(.+)")
_CHECKSUMS = Cache("file checksums 1")
_LARGE_BYTES = 1 << 20
_CLOCK_STEP_SECONDS = 2
_OUTPUT_MARKS = ("run.json", "suite-runs.json", ".suite.lock", "leaderboard.json")


class Reads(Record, frozen=True):
    """Each key is a path, which starts at the adapter's folder if it is relative."""

    files: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file. It is empty for a file that was looked for and not found."""
    links: dict[str, str] = field(default_factory=dict)
    folders: dict[str, str] = field(default_factory=dict)
    """The names in each folder that was listed, with slashes between them."""
    newest: dict[str, str] = field(default_factory=dict)
    """For a pattern such as `checkpoints/*.pt`, the newest file, if the model chose that one."""
    revisions: dict[str, str] = field(default_factory=dict)
    """The commit in each `refs` file of the Hugging Face cache."""
    written: dict[str, str] = field(default_factory=dict)
    """The adapter's logs and caches, in the form of `name_pattern`. The values are empty."""
    unseen: dict[str, str] = field(default_factory=dict)
    """What imbench cannot look into, such as `a server`. The values are empty."""

    def __or__(self, later: "Reads") -> "Reads":
        """Join two records. Where both have a path, the earlier one stands."""
        pairs = zip(structs.astuple(self), structs.astuple(later), strict=True)
        return Reads(*({**ours, **theirs, **ours} for ours, theirs in pairs))

    def is_output(self, name: str) -> bool:
        return name_pattern(name) in self.written

    def checksums(self) -> dict[str, str]:
        """Return the files that exist and are part of the model."""
        return {n: sha for n, sha in sorted(self.files.items()) if sha and not self.is_output(n)}

    def differences(self, now: "Reads") -> list[str]:
        """Name each path that both records have, and that differs."""
        both = self | now

        def entries(folder: str, names: str) -> set[str]:
            paths = (os.path.normpath(Path(folder, name)) for name in names.split("/") if name)
            return {path for path in paths if not both.is_output(path)}

        changed = [
            name
            for kind in ("files", "links", "revisions")
            for name, state in getattr(self, kind).items()
            if getattr(now, kind).get(name, state) != state
            and (kind == "revisions" or not both.is_output(name))
        ]
        for pattern, name in self.newest.items():
            if len(entries(str(Path(pattern).parent), f"{name}/{now.newest.get(pattern, '')}")) > 1:
                changed.append(pattern)
        for folder, names in self.folders.items():
            changed += sorted(
                entries(folder, names) ^ entries(folder, now.folders.get(folder, names))
            )
        return list(dict.fromkeys(changed))

    def on_disk(self, home: Path) -> "Reads":
        """Look at the same paths again. `home` is the adapter's folder."""

        def again(names: Iterable[str], look: Callable[[Path], str]) -> dict[str, str]:
            kept = (name for name in names if not self.is_output(name))
            return {name: look(home / os.path.expanduser(name)) for name in kept}

        return Reads(
            files=again(self.files, checksum),
            links=again(self.links, lambda path: link_target(path, home)),
            folders=again(self.folders, listing),
            newest=again(self.newest, newest_file),
        )


def name_of(path: Path, home: Path) -> str:
    """Name a file so that it is still found after the adapter's project has moved."""
    shared, user = Path(os.path.commonpath([path, home])), Path(os.path.expanduser("~"))
    if shared == home or not user.is_relative_to(shared):
        return os.path.relpath(path, home)
    return str("~" / path.relative_to(user)) if path.is_relative_to(user) else str(path)


def name_pattern(name: str) -> str:
    """Leave out the time or hash in a file's name, which a log or a cache changes each time."""
    folder, slash, file = name.rpartition("/")
    return folder + slash + re.sub(r"[0-9a-f]{8,}|\d[\d_:T-]{3,}\d", "*", file)


def checksum(path: Path) -> str:
    """Return the SHA-256, or "" if there is no file to read. An untouched one is read only once."""
    try:
        if not path.is_file():
            return ""
        status = path.stat()
        # A program can set back the time of modification, but not the time of change.
        key = f"{path.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        large = status.st_size >= _LARGE_BYTES
        if large and (known := _CHECKSUMS.read([key])):
            return known[key].decode()
        # Within one step of the file system's clock, a second change would leave the same times.
        step = _CLOCK_STEP_SECONDS if status.st_ctime_ns % 10**9 == 0 else 0.02
        settled = abs(time.time() - status.st_ctime) > step
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
    if large and settled:
        _CHECKSUMS.write({key: digest.encode()})
    return digest


def link_target(path: Path, home: Path) -> str:
    return name_of(Path(os.path.realpath(path)), home)


def children(folder: Path) -> list[Path]:
    """List a folder without hidden files, logs, notes, and imbench's own results."""
    try:
        with os.scandir(folder) as entries:
            return sorted(
                Path(entry.path)
                for entry in entries
                if not entry.name.startswith((".", "__pycache__"))
                and not entry.name.endswith((".log", ".out", ".err", ".md"))
                and not (entry.is_dir() and _holds_results(Path(entry.path)))
            )
    except OSError:
        return []


def _holds_results(folder: Path) -> bool:
    if any(os.path.lexists(folder / mark) for mark in _OUTPUT_MARKS):
        return True
    return folder.name == "runs" and any(folder.glob("*/run.json"))


def listing(folder: Path) -> str:
    return "/".join(path.name for path in children(folder))


def newest_file(pattern: Path) -> str:
    kind = pattern.name.removeprefix("*")
    files = [path for path in children(pattern.parent) if path.suffix == kind and path.is_file()]
    return max(files, key=os.path.getmtime).name if files else ""


def cached_commit(ref: Path) -> str:
    with suppress(OSError, ValueError):
        return ref.read_text("ascii").strip()
    return ""


def hub_commits() -> Callable[[str, str], str]:
    """Return a function that asks the Hub once for a revision's commit. "" means no answer."""

    @cache
    def ask(repo: str, revision: str) -> str:
        if re.fullmatch(r"[0-9a-f]{40}", revision):
            return revision
        try:
            from huggingface_hub import get_hf_file_metadata, hf_hub_url

            url = hf_hub_url(repo, "config.json", revision=revision)
            return get_hf_file_metadata(url).commit_hash or ""
        except Exception as error:  # Its HTTP library, and so its errors, differ by version.
            # The Hub names the commit also where the repository has no such file.
            headers = getattr(getattr(error, "response", None), "headers", {})
            return str(headers.get("X-Repo-Commit", ""))

    return ask
