"""New splits of a dataset, in which rows that are duplicates of any kind stay together."""

import hashlib
import json
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from imbench.errors import InputError
from imbench.manifests.dataset import Sample
from imbench.manifests.images.loading import ImageError, load_image
from imbench.manifests.overlap.groups import ComparedRow, Overlap
from imbench.plurals import counted
from imbench.progress import Progress
from imbench.storage import filling

TABLE, DROPPED = "data.jsonl", "dropped.jsonl"


@dataclass(frozen=True, slots=True)
class KeptRow:
    id: str
    """The source's id, or `ID#2` where two of its splits used the same one."""
    split: str
    group: int
    row: ComparedRow


@dataclass(frozen=True)
class SplitPlan:
    kept: list[KeptRow]
    dropped: list[tuple[ComparedRow, KeptRow]]
    """Each with the row that it repeats."""


def plan_splits(overlap: Overlap, shares: Mapping[str, float], seed: int) -> SplitPlan:
    """The same rows, shares and seed give the same plan, whatever the order of the rows."""
    rows = sorted(overlap.rows, key=lambda row: (row.part.split, row.sample.id))
    number = {id(row): i for i, row in enumerate(rows)}
    together = DisjointSet(range(len(rows)))
    for first, *others in (group.rows for group in overlap.groups if group.binds):
        for row in others:
            together.merge(number[id(first)], number[id(row)])
    firsts: dict[object, int] = {}
    original = [firsts.setdefault(_content(row), i) for i, row in enumerate(rows)]
    groups = [[i for i in sorted(same) if original[i] == i] for same in together.subsets()]
    groups = [group for group in groups if group]
    groups.sort(key=lambda group: _lot(seed, rows[group[0]]))

    ids = _distinct_ids(rows, firsts.values())
    kept: dict[int, KeptRow] = {}
    sizes: Counter[str] = Counter()
    for label, group in enumerate(groups):
        split = min(shares, key=lambda name: (sizes[name] + len(group) / 2) / shares[name])
        sizes[split] += len(group)
        kept |= {i: KeptRow(ids[i], split, label, rows[i]) for i in group}
    if empty := [name for name in shares if not sizes[name]]:
        raise InputError(
            f"Split {empty[0]!r} would be empty: the data has {counted(len(kept), 'row')}, in "
            f"{counted(len(groups), 'group')} that must stay together. Give it a larger share, "
            "or make fewer splits."
        )
    dropped = [(row, kept[original[i]]) for i, row in enumerate(rows) if i not in kept]
    return SplitPlan([kept[i] for i in sorted(kept)], dropped)


def write_splits(plan: SplitPlan, folder: Path, progress: Progress) -> None:
    """The folder appears whole or not at all, and needs nothing outside itself."""
    with filling(folder) as scratch:
        _write_lines(scratch / TABLE, _table(plan.kept, scratch, progress))
        _write_lines(scratch / DROPPED, dropped_records(plan))


def dropped_records(plan: SplitPlan) -> Iterator[dict[str, object]]:
    for row, kept in plan.dropped:
        yield {"source_split": row.part.split, "source_id": row.sample.id, "repeats": kept.id}


def _content(row: ComparedRow) -> object:
    """Rows that agree in this are one row twice. Without an image, the name stands for it."""
    sample = row.sample
    image = row.picture.pixels if row.picture else (sample.name, sample.image, sample.crop)
    return image, sample.reference, sample.other_references, sample.render_reference, sample.subset


def _lot(seed: int, row: ComparedRow) -> bytes:
    return hashlib.sha256(json.dumps([seed, row.part.split, row.sample.id]).encode()).digest()


def _distinct_ids(rows: Sequence[ComparedRow], kept: Iterable[int]) -> dict[int, str]:
    taken = {row.sample.id for row in rows}
    uses: Counter[str] = Counter()
    ids = {}
    for i in kept:
        name = new = rows[i].sample.id
        while uses[name] and new in taken:
            uses[name] += 1
            new = f"{name}#{uses[name]}"
        uses[name] = uses[name] or 1
        taken.add(new)
        ids[i] = new
    return ids


def _table(
    kept: Sequence[KeptRow], folder: Path, progress: Progress
) -> Iterator[dict[str, object]]:
    for number, entry in enumerate(kept):
        sample = entry.row.sample
        record: dict[str, object] = {"id": entry.id, "split": entry.split}
        others = sample.other_references
        record["reference"] = [sample.reference, *others] if others else sample.reference
        if sample.render_reference != sample.reference:
            record["render_reference"] = sample.render_reference
        if image := _copy_image(sample, folder, f"images/{number:07}"):
            record["image"] = image
        if sample.subset:
            record["subset"] = sample.subset
        if sample.attributes:
            record["gt_attribute"] = [{name: value} for name, value in sample.attributes]
        source = {"source_split": entry.row.part.split, "source_id": sample.id}
        yield {**record, "group": entry.group, **source}
        progress("write", number + 1, len(kept))


def _copy_image(sample: Sample, folder: Path, stem: str) -> str | None:
    """A table has no treatment and no crop, so such an image is stored as a model gets it."""
    if not (sample.image and sample.image.is_file()):
        return None
    (folder / stem).parent.mkdir(exist_ok=True)
    if sample.treatment != "none" or sample.crop:
        with suppress(ImageError):
            load_image(sample).save(folder / f"{stem}.png")
            return f"{stem}.png"
    if sample.crop:
        return None
    shutil.copyfile(sample.image, folder / (stem + sample.image.suffix))
    return stem + sample.image.suffix


def _write_lines(path: Path, records: Iterable[Mapping[str, object]]) -> None:
    with path.open("w", encoding="ascii") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
