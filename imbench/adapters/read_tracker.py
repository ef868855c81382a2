"""Turn the paths that a worker saw its model use into a record of what the model read.

Python reports each file that it opens. Native loaders, such as onnxruntime's, report nothing, so
their files are inferred from the paths in options, in the adapter's code and in its settings.
"""

# Any text may be tried as a path here, and pathlib raises on one that is too long.
# ruff: noqa: PTH112, PTH113, PTH114

import ast
import os
import re
import tempfile
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from imbench.adapters import reads
from imbench.adapters.messages import LoadRequest, Touched
from imbench.adapters.reads import HUB_REF, Reads
from imbench.adapters.redaction import is_secret

SERVER = "a server"
MAX_FILES = 5_000
_MAX_FOLDER_FILES = 1_000
_MAX_SETTINGS_BYTES = 100_000
_WEIGHTS = (".pt", ".pth", ".ckpt", ".safetensors", ".onnx", ".bin", ".h5", ".npz", ".pkl", ".gguf")
_NOT_WEIGHTS = re.compile(
    r"\.(png|jpe?g|gif|bmp|tiff?|webp|pdf|parquet|arrow|xlsx|docx|pptx|zip|tgz|gz|pyc)", re.I
)
_NOT_OF_A_MODEL = re.compile(
    r"^/(proc|sys|dev(?!/shm/)|etc|run(?!/media/)|s?bin|lib\w*|System|usr/(s?bin|lib\w*|share))/"
    r"(?!.*-packages/)|\.(dist|egg)-info(/|$)|/(models|datasets)--[^/]+(/|$)"
    r"|/(\.env[\w.]*|\.netrc|token|stored_tokens)$|\.(pem|crt|lock)$"
)
_PATH_IN_TEXT = re.compile(r"[\w.~/+@-]+")


class ReadTracker:
    """This follows one worker, on the worker's machine."""

    def __init__(self, request: LoadRequest) -> None:
        self._request, self._home = request, Path(request.adapter).parent
        self._cwd = Path(request.folder or "").absolute()
        self._started = time.time()
        self._known: set[Path] = set()
        self._written: set[str] = set()
        self._inferred: set[Path] = set()
        self._calls = 0

    def after_load(self, touched: list[Touched]) -> Reads:
        if not self._request.watch:
            return Reads()
        opened = {Path(path) for how, path in touched if how == "read"}
        opened = {path for path in opened if _counts(path) and os.path.isfile(path)}
        found = Reads()
        given = [path for path in self._given(found) if _counts(path)]
        guessed = {Path(path) for how, path in touched if how == "looked"}
        guessed.update(self._mentioned(opened, found), filter(_is_weights, _files_in(self._home)))
        # If Python opens one checkpoint, the others of its kind are not read by native code.
        kinds = {path.suffix for path in opened if _is_weights(path)} - {""}
        named = {self._cwd / value for value in self._request.options.values()}
        files = {
            path
            for path in {*given, *guessed}
            if _counts(path)
            and (path in named or path.suffix not in kinds or not os.path.lexists(path))
        }
        files |= {part for path in files | opened for part in _other_parts(path)}
        self._inferred = files - opened
        return self._record([*touched, *(("read", str(path)) for path in sorted(files))], found)

    def after_predict(self, touched: Sequence[Touched]) -> Reads | None:
        self._calls += 1
        # Native code writes unseen too. Looking for that after every call would cost too much.
        if touched or self._calls.bit_count() == 1:
            found = self._record(touched, Reads())
            return None if found == Reads() else found
        return None

    def _record(self, touched: Sequence[Touched], found: Reads) -> Reads:
        """Add to `found` what is not on record yet."""
        written = [Path(path) for how, path in touched if how == "wrote"]
        written += filter(self._is_native_output, self._inferred)
        temporary = {path for path in written if not os.path.lexists(path)}
        for path in set(written) - temporary:
            pattern = reads.name_pattern(self._name(path))
            if pattern not in self._written and len(self._written) < MAX_FILES and _counts(path):
                found.written[pattern] = ""
                self._written.add(pattern)
        for how, text in touched:
            path = Path(text)
            if how == "unseen":
                found.unseen[text] = ""
            elif HUB_REF.search(text):
                if commit := reads.cached_commit(path):
                    found.revisions[self._name(path)] = commit
            elif path in temporary or not _counts(path):
                continue
            elif how == "link":
                found.links[self._name(path)] = reads.link_target(path, self._home)
            elif how == "listed":
                found.folders[self._name(path)] = reads.listing(path)
            elif how == "read":
                self._add_file(path, found)
        for path in (Path(text) for how, text in touched if how == "read"):
            pattern_path = path.parent / f"*{path.suffix}"
            chosen = path not in self._inferred and self._name(path.parent) in found.folders
            if chosen and path.suffix != ".py" and reads.newest_file(pattern_path) == path.name:
                found.newest[self._name(pattern_path)] = path.name
        return found

    def _add_file(self, path: Path, found: Reads) -> None:
        name = self._name(path)
        if path in self._known or os.path.isdir(path) or reads.name_pattern(name) in self._written:
            return
        if len(self._known) >= MAX_FILES:
            found.unseen[f"over {MAX_FILES:,} files"] = ""
            return
        self._known.add(path)
        found.files[name] = reads.checksum(path)

    def _is_native_output(self, path: Path) -> bool:
        """Weights that change while the model is running are a training's output, not its own."""
        try:
            changed = self._started <= path.stat().st_mtime <= time.time() and path.is_file()
        except OSError:
            return False
        return changed and (
            not self._calls or not _is_weights(path) or _head(path).startswith(b"SQLite")
        )

    def _given(self, found: Reads) -> Iterator[Path]:
        """Yield the files that options name, and those in the folders that they name."""
        for value in self._request.options.values():
            for text in {value, *_PATH_IN_TEXT.findall(value)}:
                path = self._place(self._cwd, text, found)
                if os.path.isfile(path):
                    yield path
                elif os.path.isdir(path) and not self._is_general(path):
                    if text == value or "/" in text:
                        found.folders[self._name(path)] = reads.listing(path)
                        yield from _files_under(path, found)
                elif "/" in text:
                    yield from _other_parts(path)

    def _mentioned(self, opened: set[Path], found: Reads) -> Iterator[Path]:
        """Yield the files whose names are in the adapter's code or in its settings files."""
        own = [path for path in opened if "-packages/" not in str(path)]
        texts = {text for path in own for text in _strings_in(path)}
        texts |= {text.lstrip("/") for text in texts} | {*self._request.options.values()}
        names = {name for text in texts for name in text.split("/")}
        folders = {self._home, self._cwd, *(path.parent for path in own)}
        if "parent" in names or ".." in names:
            folders.add(self._home.parent)
        paths = [self._place(folder, t, found) for folder in folders for t in texts if "/" in t]
        paths += [part for path in paths for part in _other_parts(path) if _is_weights(part)]
        while folders or paths:
            for child in reads.children(folders.pop()) if folders else ():
                if child.name in names or (child.stem in names and _is_weights(child)):
                    paths.append(self._place(child.parent, child.name, found))
            while paths:
                path = paths.pop()
                if os.path.isfile(path):
                    # An empty file, or text without a suffix, is a marker and no model.
                    if _head(path) and (path.suffix or _is_weights(path)):
                        yield path
                elif os.path.isdir(path) and _counts(path) and not self._is_general(path):
                    real = Path(os.path.realpath(path))
                    if real not in self._known:
                        self._known.add(real)
                        folders.add(path)
                        yield from filter(_is_weights, _files_under(path, Reads()))

    def _place(self, folder: Path, text: str, found: Reads) -> Path:
        """Return the path that `text` would name, and record it if it is a link."""
        path = Path(os.path.normpath(folder / os.path.expanduser(text.replace("\0", ""))))
        if os.path.islink(path) and _counts(path):
            found.links[self._name(path)] = reads.link_target(path, self._home)
        return path

    def _is_general(self, folder: Path) -> bool:
        """Tell whether a folder holds much more than a model, as the project's own does."""
        general = self._home, self._cwd, Path(os.path.expanduser("~")), Path(tempfile.gettempdir())
        return any(path.is_relative_to(folder) for path in general)

    def _name(self, path: Path) -> str:
        return reads.name_of(path, self._home)


def _counts(path: Path) -> bool:
    """Leave out the system's files, the Hub's cache (its commit stands for it) and key files."""
    key_file = is_secret(path.stem) and not _is_weights(path) and path.suffix != ".py"
    return not _NOT_OF_A_MODEL.search(str(path)) and not key_file


def _head(path: Path, size: int = 4096) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(size)
    return b""


def _is_weights(path: Path) -> bool:
    """Take any binary file for weights, unless it is a picture, a document or an archive."""
    if path.suffix in _WEIGHTS:
        return True
    return not _NOT_WEIGHTS.fullmatch(path.suffix) and bool(re.search(b"[\0-\x06]", _head(path)))


def _files_in(folder: Path) -> Iterable[Path]:
    return filter(os.path.isfile, reads.children(folder))


def _files_under(folder: Path, found: Reads) -> list[Path]:
    """List a tree's files, nearest first. A large tree is data, so only its top is taken."""
    paths = reads.children(folder)
    for path in paths:
        if len(paths) > _MAX_FOLDER_FILES:
            found.unseen[f"a folder of over {_MAX_FOLDER_FILES:,} files"] = ""
            return list(filter(_is_weights, paths[:_MAX_FOLDER_FILES]))
        paths += reads.children(path)
    return list(filter(os.path.isfile, paths))


def _other_parts(path: Path) -> list[Path]:
    """Find `m.onnx.data` for `m.onnx`, and `m.pdiparams` for `m.pdmodel` or for a prefix `m`."""
    if os.path.lexists(path) and not _is_weights(path):
        return []
    with suppress(OSError, ValueError):
        parts = (part for part in path.parent.iterdir() if part.name.startswith(f"{path.stem}."))
        return [part for part in parts if not path.suffix or _is_weights(part)]
    return []


def _strings_in(path: Path) -> set[str]:
    """Return what could be a path in a module or in a small settings file."""
    if path.suffix == ".py":
        with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            nodes = list(ast.walk(ast.parse(_head(path, -1))))
            texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
            texts |= {node.attr for node in nodes if isinstance(node, ast.Attribute)} & {"parent"}
            return {text for text in texts if isinstance(text, str) and "\n" not in text}
    content = _head(path, _MAX_SETTINGS_BYTES)
    if len(content) == _MAX_SETTINGS_BYTES or _is_weights(path):
        return set()
    return set(_PATH_IN_TEXT.findall(os.fsdecode(content)))
