"""A run's tables are written and read here.

`samples.parquet` has each row's texts and scores. `pictures.parquet` has what a report shows of
each row, so that a report needs neither TeX nor the dataset. `pages.parquet` is for whole pages.
"""

import sys
import warnings
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from PIL import Image

from imbench.adapters.prediction import Prediction
from imbench.benchmark.store.run_folder import PAGES, damaged
from imbench.errors import InputError
from imbench.latex.encoding import readable
from imbench.manifests.dataset import Sample
from imbench.manifests.images.loading import FORMATS
from imbench.metrics.intervals import formula_unit, units_of
from imbench.metrics.metric import Floats, Metric, ratio
from imbench.plurals import counted
from imbench.renderers.drawing.layouts import Glyph
from imbench.scoring.scores import Scores
from imbench.storage import replacing

Columns = dict[str, Any]
"""Each is a list. Until it is stored, a column of statistics is an array."""

_GROUP_ROWS = 1000
_UNIT = "resampling_unit"
"""A run has this column only if the unit of some row is not its formula."""


def sample_columns(
    samples: Sequence[Sample], predictions: Sequence[Prediction], scores: Scores
) -> Columns:
    details = scores.details
    texts: Columns = {
        "id": [sample.id for sample in samples],
        "subset": [sample.subset for sample in samples],
        "status": [prediction.status for prediction in predictions],
        "error": [prediction.error for prediction in predictions],
        "reference": [sample.reference for sample in samples],
        "render_reference": [sample.render_reference for sample in samples],
        "prediction": [prediction.text for prediction in predictions],
        **details.columns,
    }
    if any(sample.page for sample in samples):
        texts["page"] = [sample.page for sample in samples]
    if (units := units_of(samples)) != _units(texts):
        texts[_UNIT] = units
    if any(sample.attributes for sample in samples):
        texts["attributes"] = [list(map(": ".join, sample.attributes)) for sample in samples]
    if any(prediction.candidates for prediction in predictions):
        texts["candidates"] = [list(prediction.candidates or ()) for prediction in predictions]
    if any(prediction.confidence is not None for prediction in predictions):
        texts["confidence"] = [prediction.confidence for prediction in predictions]
    columns: Columns = {name: _readable(values) for name, values in texts.items()}
    columns["seconds"] = [prediction.seconds for prediction in predictions]
    sizes = [p.image_size or _stored_size(s) for s, p in zip(samples, predictions, strict=True)]
    columns["image_width"], columns["image_height"] = map(list, zip(*sizes, strict=True))
    for metric, rows in scores.statistics.items():
        if metric.name in scores.rows:
            columns[metric.name] = scores.rows[metric.name]
        if metric.per_sample != "verdict" or metric.digest:
            # With these, any slice or resample of the rows can be scored again.
            portable = (
                _as_mean(metric, rows) if metric.digest and metric.value is not ratio else rows
            )
            columns[f"{metric.name}_statistics"] = portable
    return columns


def _units(columns: Columns) -> list[str]:
    return list(columns.get(_UNIT) or map(formula_unit, columns["id"], columns["reference"]))


def _readable(value: Any) -> Any:
    if isinstance(value, list):
        with suppress(TypeError):  # This only saves time, since most lists hold plain texts.
            if all(map(str.isascii, value)):
                return value
        mended = list(map(_readable, value))
        return value if mended == value else mended
    if isinstance(value, dict):
        return {key: _readable(part) for key, part in value.items()}
    return readable(value) if isinstance(value, str) else value


def _as_mean(metric: Metric, rows: Floats) -> Floats:
    """Restate a user's metric as a mean of rows, so that it needs no code to be resampled.

    These are the jackknife's pseudo-values, whose mean is the metric's value.
    """
    without = metric.value(rows.sum(axis=0) - rows) if len(rows) > 1 else np.zeros(1)
    values = metric.percent(rows) / 100 + (len(rows) - 1) * (without.mean() - without)
    return np.column_stack([values, np.ones(len(rows))])


def _stored_size(sample: Sample) -> tuple[int | None, int | None]:
    """Read it from the file's header, where the file is what a model would be given."""
    if crop := sample.crop:
        return crop.right - crop.left, crop.bottom - crop.top
    if sample.image and sample.treatment != "im2markup":
        with (
            suppress(OSError, ValueError, Image.DecompressionBombError),
            warnings.catch_warnings(action="ignore"),
            Image.open(sample.image, formats=FORMATS) as image,
        ):
            return image.size
    return None, None


class _NoPandas:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def hide_pandas() -> None:
    """Make pandas absent for the rest of this process, unless it is loaded already.

    Arrow imports it only to ask whether a list is a Series, which takes a third of a second.
    """
    sys.meta_path.insert(0, _NoPandas())


def write_table(
    path: Path,
    columns: Columns,
    notes: Mapping[str, bytes] | None = None,
    compression: str = "zstd",
) -> None:
    """Write a group of rows at a time, so that Arrow never holds a copy of them all.

    `notes` belong to the whole table, and go in the file's metadata.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema(
        (name, pa.list_(pa.float64()) if isinstance(values, np.ndarray) else pa.infer_type(values))
        for name, values in columns.items()
    ).with_metadata(dict(notes or {}))
    options = {"compression": compression, "use_dictionary": False, "write_statistics": False}
    with (
        replacing(path) as scratch,
        scratch.open("wb") as file,
        pq.ParquetWriter(file, schema, **options) as writer,
    ):
        for start in range(0, len(next(iter(columns.values()))), _GROUP_ROWS):
            group = {name: values[start : start + _GROUP_ROWS] for name, values in columns.items()}
            writer.write_table(pa.table(as_lists(group), schema))


def as_lists(columns: Columns) -> Columns:
    return {
        name: values.tolist() if isinstance(values, np.ndarray) else values
        for name, values in columns.items()
    }


def read_table(path: Path, rows: Sequence[int] | None = None) -> Columns:
    """Read the whole table, or only these rows, which are in order."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as file:
            # Each of Arrow's threads would keep the memory that it has used.
            table = pq.ParquetFile(file, pre_buffer=False)
            columns: Columns = {name: [] for name in table.schema_arrow.names}
            start = 0
            for batch in table.iter_batches(_GROUP_ROWS, use_threads=False):
                first, start = start, start + len(batch)
                if rows is not None:
                    own = rows[bisect_left(rows, first) : bisect_left(rows, start)]
                    # `pa.array` would import pandas, which takes longer than the reading.
                    places = pa.py_buffer(np.array(own, np.int64) - first)
                    batch = batch.take(pa.Array.from_buffers(pa.int64(), len(own), [None, places]))
                for name, values in batch.to_pydict().items():
                    columns[name] += values
            return columns
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {path}: {error}. Score the run again.") from None


@dataclass(frozen=True)
class RowStatistics:
    """The rows are in the order of the ids, so that two runs of one dataset line up."""

    order: list[int]
    """This says where each row is in the run's tables."""
    ids: list[str]
    units: list[str]
    statistics: dict[Metric, Floats]


def row_statistics(columns: Columns, metrics: Iterable[Metric]) -> RowStatistics:
    order = sorted(range(len(columns["id"])), key=columns["id"].__getitem__)
    statistics = {}
    for metric in metrics:
        # A user's own verdict may weigh its rows, so its statistics are stored as well.
        if metric.per_sample == "verdict" and not metric.digest:
            rows = np.column_stack([np.array(columns[metric.name], float), np.ones(len(order))])
        else:
            rows = np.array(columns[f"{metric.name}_statistics"], float)
        statistics[metric] = rows[order]
    ids = [columns["id"][i] for i in order]
    units = _units(columns)
    return RowStatistics(order, ids, [units[i] for i in order], statistics)


RENDERS = ("reference", "prediction")
_GLYPHS = "glyphs"


@dataclass(frozen=True)
class Pictures:
    columns: Columns
    """These are `input`, `input_left_out`, `attention`, and RENDERS, each with its `_layout`."""
    glyphs: list[Glyph]
    """The layouts give these by number."""

    def cell(self, column: str, row: int) -> Any:
        """Return None if the run is from before there was such a column."""
        return self.columns[column][row] if column in self.columns else None


NO_PICTURES = Pictures({}, [])


def write_pictures(path: Path, pictures: Pictures) -> None:
    # Most bytes are in PNGs, which zstd takes longer over and hardly shrinks.
    write_table(path, pictures.columns, {_GLYPHS: msgspec.json.encode(pictures.glyphs)}, "lz4")


def read_pictures(path: Path, n: int, rows: Sequence[int] | None = None) -> Pictures:
    """Read the pictures of a run of `n` rows, or only of these, which are in order."""
    import pyarrow.parquet as pq

    columns = read_table(path, rows)
    with path.open("rb") as file:
        metadata = pq.read_metadata(file)
    if metadata.num_rows != n or not columns.keys() >= set(RENDERS):
        raise damaged(path, f"it has no renders of {counted(n, 'row')}")
    try:
        stored = (metadata.metadata or {}).get(_GLYPHS.encode(), b"[]")
        return Pictures(columns, msgspec.json.decode(stored, type=list[Glyph]))
    except msgspec.DecodeError as error:
        raise damaged(path, f"its glyphs cannot be read ({error})") from None


_PAGE_COLUMNS = (
    *("page", "status", "error", "markdown"),
    *("rows", "spans", "surplus", "image", "image_left_out"),
)


def read_pages_table(folder: Path) -> Columns:
    """Read the table that has a row for each page.

    `rows` are places in `samples.parquet`. `spans` has a list of `[start, end]` in the Markdown for
    each of those rows, and `surplus` is such a list too. `image` is a small WEBP, or null.
    """
    columns = read_table(folder / PAGES)
    for name in _PAGE_COLUMNS:
        if name not in columns:
            raise damaged(folder / PAGES, f"it has no column {name!r}")
    return columns
