"""Making a dataset from LaTeX documents: a file, a folder or a source archive."""

import gzip
import json
import re
import tarfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from imbench.benchmark.data.synthesis import SynthesisSettings, write_rows
from imbench.errors import InputError
from imbench.formats.reading import TABLE_SUFFIXES
from imbench.formats.rows import table_suffix
from imbench.latex.documents import DocumentFormula, DocumentReader
from imbench.latex.documents.source_files import (
    MAX_SOURCE_BYTES,
    decoded,
    file_inside,
    has_class,
    is_document,
    read_source,
)
from imbench.latex.tokens import tokens_of
from imbench.latex.tree import read_tree
from imbench.manifests.images.loading import BUCKETS
from imbench.manifests.sources.archives import archive_stem, is_archive, unpack_all
from imbench.plurals import counted
from imbench.progress import Progress
from imbench.storage import filling, real_path, require_empty, too_large

LEFT_OUT = "left-out.jsonl"
_SUFFIXES = (".tex", ".ltx", ".latex")
_FEWEST_INLINE_SYMBOLS = 3
_SHOWN_FOR_A_CAUSE = 8
_UNDEFINED = re.compile(r"Undefined control sequence (\\\S+)|Environment (\S+) undefined")


@dataclass
class DocumentSet:
    rows: int = 0
    repeats: int = 0
    left_out: list[DocumentFormula] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """These name the inputs that were skipped."""

    def summary(self) -> dict[str, Any]:
        left_out = [
            {"file": one.file, "line": one.line, "cause": one.cause, "macro": one.macro}
            for one in self.left_out
        ]
        return {"repeats": self.repeats, "left_out": left_out, "notes": self.notes}

    def describe(self) -> list[str]:
        """Count what was left out by cause, with the first place of each macro."""
        lines = []
        for cause, count in Counter(one.cause for one in self.left_out).most_common():
            lines.append(f"Left out {counted(count, 'formula')}: {cause}")
            same = [one for one in self.left_out if one.cause == cause]
            first = {one.macro: one for one in reversed(same)}
            for macro, times in Counter(one.macro for one in same).most_common(_SHOWN_FOR_A_CAUSE):
                place = f"{first[macro].file}, line {first[macro].line}"
                more = f", and {times - 1:,} more" if times > 1 else ""
                lines.append(f"  {macro} in {place}{more}" if macro else f"  {place}{more}")
        if lines:
            lines.append(f"{LEFT_OUT} lists them all.")
        if self.repeats:
            lines.append(f"Dropped {counted(self.repeats, 'repeat')}.")
        return lines


def holds_documents(path: Path) -> bool:
    """Tell documents from a list or a table of formulas."""
    if path.is_dir() or is_archive(path):
        return True
    # A pipe can be read only once.
    if not path.is_file() or table_suffix(path) in TABLE_SUFFIXES:
        return False
    start = _first_bytes(path)
    if _is_gzip(start) or _is_tar(path):
        return True
    text = decoded(start)
    return is_document(text) if path.suffix.lower() in _SUFFIXES else has_class(text)


def synthesize_documents(
    source: Path, out: Path, recipe: SynthesisSettings, progress: Progress, *, inline: bool
) -> DocumentSet:
    """`out` appears whole or not at all. Rows are numbered in the order of reading."""
    require_empty(out)
    made = DocumentSet()
    kept: dict[tuple[str, ...], tuple[str, DocumentFormula]] = {}
    for document, reader in _read(source, progress, inline):
        made.notes += [note for note in dict.fromkeys(reader.notes) if note not in made.notes]
        for one in reader.found:
            if one.cause:
                made.left_out.append(one)
            elif one.label and not (one.is_inline and _is_short(one.label)):
                made.repeats += (key := tuple(tokens_of(one.label))) in kept
                kept.setdefault(key, (document, one))
    numbered = dict(enumerate(kept.values(), 1))
    labels = {number: one.label for number, (_, one) in numbered.items()}
    columns = {
        number: {"subset": document, "source_file": one.file, "source_line": one.line}
        for number, (document, one) in numbered.items()
    }
    with filling(out) as scratch:
        # IM2LATEX's last size is a whole page, on which a wide display would be mostly blank.
        written = write_rows(scratch, labels, columns, recipe, progress, BUCKETS[:-1])
        made.rows = written.rows
        made.left_out += [_not_rendered(numbered[n][1], why) for n, why in written.skipped.items()]
        if not made.rows:
            hint = "" if inline or made.left_out else " --inline adds the inline ones."
            details = [line for line in made.describe() if LEFT_OUT not in line]
            problem = f"{source} has no formula that can be used.{hint}"
            raise InputError("\n".join([problem, *made.notes, *details]))
        lines = (json.dumps(one) + "\n" for one in made.summary()["left_out"])
        (scratch / LEFT_OUT).write_text("".join(lines), encoding="ascii")
    return made


def _is_short(label: str) -> bool:
    return sum(piece.symbol for piece in read_tree(label, lenient=True)) < _FEWEST_INLINE_SYMBOLS


def _not_rendered(formula: DocumentFormula, error: str) -> DocumentFormula:
    if not (undefined := _UNDEFINED.search(error)):
        return replace(formula, cause=error)
    macro = undefined[1] or rf"\begin{{{undefined[2]}}}"
    line = dict(formula.command_lines).get(macro, formula.line)
    return replace(formula, cause="unknown command", macro=macro, line=line)


def _read(source: Path, progress: Progress, inline: bool) -> Iterator[tuple[str, DocumentReader]]:
    """Read each document of the source, and give it with its name."""
    if source.is_dir():
        yield from _read_folder(real_path(source), source, inline)
    # arXiv's downloads often have no ending, or the wrong one.
    elif source.suffix.lower() == ".zip" or _is_tar(source):
        name = archive_stem(source).removesuffix(".gz")
        found = _read_folder(real_path(unpack_all(source, progress)), source, inline)
        for document, reader in found:
            yield (name if len(found) == 1 else document), reader
    else:
        path = real_path(source)
        reader = DocumentReader(path.parent, inline=inline)
        reader.read(path, _unzipped(source) if _is_gzip(_first_bytes(source)) else None)
        yield re.sub(r"(?i)(\.tex|\.ltx|\.latex|\.tar|\.tgz|\.gz)+$", "", source.name), reader


def _read_folder(root: Path, given: Path, inline: bool) -> list[tuple[str, DocumentReader]]:
    paths = (
        file_inside(root, path)
        for path in sorted(root.rglob("*"))
        if path.suffix.lower() in _SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(root).parts)
    )
    files = list(dict.fromkeys(filter(None, paths)))
    if not files:
        raise InputError(f"{given} has no .tex file.")
    readers: dict[Path, DocumentReader] = {}
    for path in [path for path in files if has_class(read_source(path))] or files:
        if not any(path in reader.files for reader in readers.values()):
            reader = DocumentReader(root, inline=inline)
            reader.read(path)
            # A file that another one reads is a part of it, even if it has a class of its own.
            readers = {one: r for one, r in readers.items() if one not in reader.files}
            readers[path] = reader
    return [(path.relative_to(root).with_suffix("").as_posix(), r) for path, r in readers.items()]


def _first_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(1 << 20)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _is_gzip(start: bytes) -> bool:
    return start.startswith(b"\x1f\x8b")


def _is_tar(path: Path) -> bool:
    try:
        with tarfile.open(path) as archive:
            return archive.next() is not None
    except (tarfile.TarError, OSError, EOFError, zlib.error):
        # For a damaged archive, unpacking it gives the right message.
        return is_archive(path) and not _is_gzip(_first_bytes(path))


def _unzipped(path: Path) -> str:
    try:
        with gzip.open(path) as file:
            content = file.read(MAX_SOURCE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged. Delete it, and get it again.") from error
    if len(content) > MAX_SOURCE_BYTES:
        raise too_large(path, MAX_SOURCE_BYTES)
    return decoded(content)
