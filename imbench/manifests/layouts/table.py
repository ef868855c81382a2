"""This reads a dataset that is kept as a table, with a row for each sample."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from imbench.errors import InputError, SetupError
from imbench.formats.ambiguity import unambiguous
from imbench.formats.nested import plain
from imbench.formats.omnidocbench import named_values
from imbench.formats.reading import read_rows
from imbench.formats.rows import IMAGE_SUFFIX, Crop, EmbeddedImage, Row, row_unit
from imbench.latex.answers import find_answer
from imbench.manifests.dataset import Sample, number_repeats
from imbench.storage import cache_dir, replacing

_QUOTED_LIST = re.compile(r"""\[(?:(['"])(?:(?!\1)[^\\]|\\.)*+\1,? ?)++\]""")


def read_table(
    path: Path,
    unlabelled: str,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
) -> dict[str, list[Sample]]:
    """Return the samples of each split, with image paths as the table gives them.

    A table that names no splits is one split, called `unlabelled`. An embedded image becomes a
    file in the cache, with an absolute path. `columns` names the table's own column for any of
    ours, as in `{"id": "filename"}`; a name from such a column may repeat.
    """
    rows = read_rows(path, tuple((columns or {}).items()), encoding=encoding)
    return samples_by_split(rows, path, unlabelled, columns or {})


def samples_by_split(
    rows: Iterable[Row], path: Path, unlabelled: str, columns: Mapping[str, str]
) -> dict[str, list[Sample]]:
    """Make samples of a table's rows, whether they come from a file or from memory."""
    splits: dict[str, list[Sample]] = {}
    lines: dict[tuple[str, str], int] = {}
    chosen = tuple(columns.items())
    for row in unambiguous(rows, "reference"):
        row.require(chosen)
        if row.value("is surplus"):
            continue
        split = (row.optional_text("split") or "").strip().lower()
        if splits and bool(split) == ("" in splits):
            raise row.error("some rows have a `split` and some have none. Give every row one.")
        samples = splits.setdefault(split, [])
        sample = _sample(row)
        # OmniDocBench's rows are named by imbench, and two may come to one name.
        if row.has("id") and not ("id" in columns or row.has("id suffix") or sample.crop):
            first = lines.setdefault((split, sample.id), row.line)
            if first != row.line:
                earlier = f"{row_unit(path)} {first}"
                raise row.error(
                    f"the id {sample.id!r} is also on {earlier}. Give each row its own, or name "
                    "another column with --column id=NAME."
                )
        samples.append(sample)
    for samples in splits.values():
        # Blank lines at the end of a list of formulas are not rows.
        while samples and not (samples[-1].name or samples[-1].reference):
            samples.pop()
    if not any(splits.values()):
        raise InputError(f"{path} has no rows.")
    named = {split or unlabelled: _with_ids(rows) for split, rows in splits.items() if rows}
    return {split: number_repeats(rows, path) for split, rows in named.items()}


def _sample(row: Row) -> Sample:
    """Its id is left empty unless the table gives one."""
    name = row.name() or ""
    reference, *others = _references(row)
    return Sample(
        id=name if row.has("id") else "",
        name=name,
        reference=reference,
        render_reference=row.optional_text("render_reference") or reference,
        image=_image_path(row.image()),
        subset=(row.optional_text("subset") or "").strip(),
        other_references=tuple(others),
        crop=box if isinstance(box := row.value("poly"), Crop) else None,
        attributes=named_values(groups) if (groups := row.value("gt_attribute")) else (),
        tool_hints=(str(hint),) if (hint := row.value("tool hint")) else (),
    )


def _references(row: Row) -> list[str]:
    """Give every formula that the row accepts: one, or a list, or a list written as text."""
    column = row.reference_column()
    if not isinstance(listed := plain(row.value(column)), list):
        # Only quoted items make a list, so the interval `[0,1]` stays one formula.
        if _QUOTED_LIST.fullmatch(text := row.text(column)):
            raise row.error('this list of references is not JSON. Write it as ["a", "\\\\beta"].')
        if row.is_chat:
            return [_chat_formula(text)]
        if isinstance(listed, dict):
            raise row.nests(column)
        return [text]
    texts = [replace(row, cells=((column, item),)).text(column) for item in listed]
    if len(texts) == 1:
        return texts
    return list(dict.fromkeys(text for text in texts if text.strip())) or [""]


def _chat_formula(label: str) -> str:
    """Take off what no reference could be matched with: reasoning, control tokens and sentences."""
    answer = find_answer(label)
    is_plain = answer.way in ("as_written", "delimiters", "pieces")
    return label if is_plain or answer.text_left else answer.formula or label


def _with_ids(samples: Sequence[Sample]) -> Iterator[Sample]:
    paths = {sample.name for sample in samples if not sample.id}
    # A file name is the same on every machine, so the folder is kept only where it is needed.
    short = len({path.rpartition("/")[2] for path in paths}) == len(paths)
    for number, sample in enumerate(samples, 1):
        name = (sample.name.rpartition("/")[2] if short else sample.name) or f"row-{number}"
        yield sample if sample.id else replace(sample, id=name, name=name)


def _image_path(image: EmbeddedImage | str) -> Path | None:
    if isinstance(image, str):
        return Path(image) if image else None
    checksum, suffix = image.checksum, IMAGE_SUFFIX.search(image.name)
    name = checksum + (suffix[0].lower() if suffix else "")
    path = cache_dir() / "data" / "embedded" / checksum[:2] / name
    try:
        if not (path.is_file() and path.read_bytes() == image.content):
            with replacing(path) as scratch:
                scratch.write_bytes(image.content)
    except OSError as error:
        raise SetupError(
            f"Cannot write {path}: {error.strerror}. Make room, or set IMBENCH_CACHE."
        ) from error
    return path
