"""List the images that `imbench predict` is given, and write its answers as a table."""

import csv
import io
import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from imbench.adapters.prediction import Prediction
from imbench.benchmark.store.tables import write_table
from imbench.errors import InputError
from imbench.latex.encoding import readable
from imbench.manifests.dataset import Sample
from imbench.manifests.images.loading import load_image
from imbench.manifests.unlabelled import folder_images
from imbench.storage import replacing

Rows = list[dict[str, Any]]
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = (*_DELIMITERS, ".jsonl", ".parquet")


def listed_images(paths: Sequence[Path]) -> list[Sample]:
    """Give a sample for each image, whose id is its place. One folder's are named as in a run."""
    samples = []
    for path in paths:
        if not path.is_dir():
            samples.append(Sample(str(path), path.as_posix(), "", "", path))
            load_image(samples[-1])  # Before the model takes its time to load.
            continue
        if not (inside := folder_images(path)):
            raise InputError(f"{path} has no images.")
        for row in inside:
            name = row.name if len(paths) == 1 else (path / row.name).as_posix()
            samples.append(replace(row, name=name, image=path / row.name))
    return [replace(sample, id=str(i)) for i, sample in enumerate(samples)]


def require_writable(path: Path) -> None:
    """Refuse before the model runs. A file that is there may be the user's labels."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"--out is {path}. Give it one of the endings {', '.join(_SUFFIXES)}.")
    if path.exists():
        raise InputError(f"{path} exists already, and is kept. Choose a new --out.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write in {path.parent}. Choose another --out.")


def table_rows(
    samples: Sequence[Sample], answers: Sequence[Prediction], folder: Path, n_best: int | None
) -> Rows:
    """`folder` is where the table will be. Paths start there, so it can serve as `--data` too."""
    return [
        {
            "id": readable(sample.name),
            "image": readable(Path(os.path.relpath(str(sample.image), folder)).as_posix()),
            "prediction": readable(answer.text),
            "status": answer.status,
            "confidence": answer.confidence,
            "seconds": answer.seconds,
            "error": readable(answer.error),
            **(
                {"candidates": json.dumps(list(answer.candidates or ())[:n_best])} if n_best else {}
            ),
        }
        for sample, answer in zip(samples, answers, strict=True)
    ]


def write_rows(path: Path, rows: Rows) -> None:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        write_table(path, {name: [row[name] for row in rows] for name in rows[0]})
        return
    if suffix == ".jsonl":
        text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    else:
        text = delimited(rows, _DELIMITERS[suffix])
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8", newline="")


def delimited(rows: Rows, delimiter: str) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerows([rows[0], *(map(_as_text, row.values()) for row in rows)])
    return text.getvalue()


def _as_text(cell: object) -> object:
    """A space stops a spreadsheet from calculating a cell, and changes no formula."""
    return f" {cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@")) else cell
