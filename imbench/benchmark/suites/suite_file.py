"""Read a suite's file, and find the models, predictions, datasets and Scorers that it names."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from imbench.adapters.model import MAX_SEED, Model, require_known_options, resolve_model
from imbench.benchmark.job import Job, limited, model_inputs
from imbench.benchmark.predictions.predicting import require_an_image, warn_of_gaps
from imbench.benchmark.store.stored_run import StoredRun
from imbench.errors import InputError
from imbench.formats.typed import FilledText, Text, TomlTable, checked, read_toml
from imbench.latex.text_rules import Choice
from imbench.manifests.describing import TableOptions, is_named
from imbench.manifests.errata import load_errata
from imbench.metrics.catalog import find_metrics
from imbench.progress import Progress
from imbench.scoring.scorer import Scorer
from imbench.user_code import is_address

FORMAT = 1

_Seeds = Annotated[tuple[Annotated[int, Meta(ge=0, le=MAX_SEED)], ...], Meta(min_length=1)]
_Positive = Annotated[int, Meta(ge=1)]
_ONLY_FOR_MODELS = ("options", "device", "batch_size", "timeout", "python")
_ONLY_FOR_FILES = ("input", "columns", "encoding")


class ModelTable(TomlTable, frozen=True):
    """Each key means what the option of `run` or `score` of that name does."""

    name: FilledText
    model: FilledText | None = None
    predictions: FilledText | None = None
    seeds: _Seeds | None = None
    """These take the place of the suite's."""
    extra_data: Text | None = None
    options: dict[str, Text | int | float | bool] = msgspec.field(default_factory=dict)
    device: FilledText | None = None
    batch_size: _Positive | None = None
    timeout: float | None = None
    python: FilledText | None = None
    input: Literal["images", "strokes"] | None = None
    columns: dict[str, FilledText] = msgspec.field(default_factory=dict)
    encoding: FilledText | None = None

    def __post_init__(self) -> None:
        if (self.model is None) == (self.predictions is None):
            raise ValueError("give either `model`, to run it, or `predictions`, to score files.")
        if self.predictions and "{seed}" not in self.predictions and len(self.seeds or ()) > 1:
            raise ValueError("several `seeds` need a file each. Put {seed} in `predictions`.")
        other = "predictions" if self.model else "model"
        for key in _ONLY_FOR_FILES if self.model else _ONLY_FOR_MODELS:
            if getattr(self, key) not in (None, {}):
                raise ValueError(f"`{key}` goes only with `{other}`. Remove it.")


class DatasetTable(TomlTable, frozen=True):
    """Each key means what the option of `run` of that name does."""

    name: FilledText
    protocol: FilledText
    data: FilledText | None = None
    images: FilledText | None = None
    split: FilledText | None = None
    limit: _Positive | None = None
    pages: bool = False
    columns: dict[str, FilledText] = msgspec.field(default_factory=dict)
    encoding: FilledText | None = None
    errata: FilledText | None = None
    metrics: FilledText | tuple[FilledText, ...] | None = None
    extract: FilledText = "auto"
    normalize: Choice = "auto"
    normalizer: FilledText | None = None
    rasterizer: Literal["ghostscript", "imagemagick", "poppler"] = "ghostscript"


class SuiteFile(TomlTable, frozen=True):
    format: int
    models: Annotated[tuple[ModelTable, ...], Meta(min_length=1)]
    datasets: Annotated[tuple[DatasetTable, ...], Meta(min_length=1)]
    seeds: _Seeds = (0,)
    perturbations: tuple[FilledText, ...] = ()
    title: FilledText = "Leaderboard"
    columns: FilledText | tuple[FilledText, ...] = ()
    subsets: bool = False


def read_suite(path: Path) -> SuiteFile:
    return checked(read_toml(path, FORMAT), SuiteFile, path)


@dataclass
class Resolver:
    """Each model is hashed once, and datasets that are scored alike share a Scorer."""

    folder: Path
    """The suite's paths start here."""
    command: str
    progress: Progress
    write_report: Callable[[StoredRun], object]
    open_scorer: Callable[[Scorer], object]
    device: str | None
    jobs: int | None
    _models: dict[tuple[object, ...], Model] = field(default_factory=dict)
    _scorers: dict[str, Scorer] = field(default_factory=dict)

    def source(self, table: ModelTable, dataset: str, seed: int | None) -> Model | Path:
        """Return the model of one run, or the path of its predictions."""
        values = {"{data}": dataset, "{seed}": str(seed)}
        text = table.model or table.predictions or ""
        text = re.sub(r"\{(data|seed)\}", lambda found: values[found[0]], text)
        if table.model:
            return replace(self._model(table, text, seed), seed=seed or 0)
        if not os.access(path := Path(self._path(text)), os.R_OK):
            hint = " Only {data} and {seed} are filled in." if "{" in text else ""
            raise InputError(f"there are no predictions to read at {path}.{hint}")
        return path

    def job(self, table: DatasetTable, *, need_images: bool) -> Job:
        """Load a dataset, and return the job that all its runs start from."""
        data = table.data
        if data and not is_named(data):
            data = self._path(data)
        images = Path(self._path(table.images)) if table.images else None
        job = Job(
            self._scorer(table),
            self.progress,
            self.write_report,
            self.command,
            data,
            table.split,
            tables=TableOptions(column_pairs(table.columns), table.encoding, images),
            errata=load_errata(Path(self._path(table.errata)), table.encoding)
            if table.errata
            else None,
            pages=table.pages,
        )
        dataset = job.load(need_images=need_images)
        used = limited(dataset, table.limit)
        if need_images:
            require_an_image(model_inputs(used).samples)
            warn_of_gaps(used)
        job.scorer.check_references(used.samples)
        return replace(
            job, data=job.source, loaded=replace(dataset, name=table.name, named_by_suite=True)
        )

    def _model(self, table: ModelTable, text: str, seed: int | None) -> Model:
        # A prompt may well hold `\text{data}`, so only the seed is filled in.
        options = {
            key: value.replace("{seed}", str(seed))
            if isinstance(value, str)
            else str(value).lower()
            for key, value in table.options.items()
        }
        key = table.name, text, *options.values()
        if key not in self._models:
            python, served = table.python, text.lower().startswith("openai:")
            model = resolve_model(
                text if served else self._model_address(text),
                options=options,
                device=table.device or (None if served else self.device),
                batch_size=table.batch_size,
                timeout=table.timeout,
                python=self._path(python) if python and "/" in python else python,
                folder=self.folder.absolute(),
            )
            require_known_options(model)
            self._models[key] = replace(model, name=table.name)
        return self._models[key]

    def _model_address(self, text: str) -> str:
        if text.lower().startswith("hf:"):
            folder = self._path(text[3:].strip())
            return f"hf:{folder}" if Path(folder).is_dir() else text
        return text if text == "small" else self._path(text)

    def _scorer(self, table: DatasetTable) -> Scorer:
        protocol, extract, normalizer = table.protocol, table.extract, table.normalizer
        scorer = Scorer(
            self._path(protocol) if protocol.lower().endswith(".toml") else protocol,
            None if table.metrics is None else find_metrics(table.metrics, self.folder),
            extract=self._path(extract) if is_address(extract) else extract,
            normalize=table.normalize,
            normalizer=normalizer and self._path(normalizer),
            rasterizer=table.rasterizer,
            jobs=self.jobs,
        )
        key = f"{protocol} {scorer.recipe.label}"
        if key not in self._scorers:
            self.open_scorer(scorer)
        return self._scorers.setdefault(key, scorer)

    def _path(self, text: str) -> str:
        """Place a path of the file. The leading `./` keeps it from passing for a built-in name."""
        return os.path.join(self.folder, os.path.expanduser(text))  # noqa: PTH118


def column_pairs(columns: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple((key.strip().lower(), name) for key, name in columns.items())
