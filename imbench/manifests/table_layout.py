"""A dataset kept as a table, one row a sample."""

from pathlib import Path

from imbench.errors import InputError
from imbench.manifests.dataset import Sample
from imbench.manifests.tables import Row, read_rows, row_unit


def read_table(path: Path, unlabelled: str) -> dict[str, list[Sample]]:
    """The samples of each split, with image paths as the table gives them.

    A table that names no splits is one split, called `unlabelled`.
    """
    splits: dict[str, list[Sample]] = {}
    lines: dict[tuple[str, str], int] = {}
    for row in read_rows(path):
        sample = _sample(row)
        split = (row.optional_text("split") or "").strip().lower()
        if splits and bool(split) == ("" in splits):
            raise row.error("some rows have a `split` and some have none. Give every row one.")
        first = lines.setdefault((split, sample.id), row.line)
        if first != row.line:
            earlier = f"{row_unit(path)} {first}"
            raise row.error(f"the id {sample.id!r} is also on {earlier}. Give each row its own.")
        splits.setdefault(split, []).append(sample)
    if not splits:
        raise InputError(f"{path} has no rows.")
    return {split or unlabelled: samples for split, samples in splits.items()}


def _sample(row: Row) -> Sample:
    name = row.text("id")
    if not name.strip():
        raise row.error("`id` is empty. Give each row its own.")
    reference = row.text("reference")
    image = (row.optional_text("image") or "").strip()
    return Sample(
        id=name,
        name=name,
        reference=reference,
        render_reference=row.optional_text("render_reference") or reference,
        # A table written on Windows has backslashes in its paths.
        image=Path(image.replace("\\", "/")) if image else None,
        subset=(row.optional_text("subset") or "").strip(),
    )
