"""A suite's file becomes a list of runs here. All that can be checked without a model is."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from imbench.adapters.model import Model
from imbench.benchmark.job import Job, declared_facts, limited
from imbench.benchmark.suites.suite_file import (
    DatasetTable,
    ModelTable,
    Resolver,
    SuiteFile,
    column_pairs,
)
from imbench.errors import ImbenchError, InputError
from imbench.manifests.dataset import Dataset
from imbench.manifests.images.perturbations import Perturbation, parse_perturbation

MAX_RUNS = 10_000
_MOST_FAULTS = 20
_NAME_BYTES = 80


@dataclass(frozen=True)
class PlannedRun:
    model: str
    dataset: str
    seed: int | None
    """It is None for a file of predictions that stands for no seed in particular."""
    perturbation: Perturbation | None
    source: Model | Path
    """This is the model to run, or the predictions to score."""
    job: Job
    limit: int | None

    @property
    def label(self) -> str:
        return ", ".join([f"{self.model} on {self.dataset}", *self._variant])

    @property
    def folder_name(self) -> str:
        return "--".join(map(_slug, [self.model, self.dataset, *self._variant]))

    @property
    def rows(self) -> Dataset:
        """Return the rows that are scored, before any perturbation."""
        assert self.job.loaded, "Planning loads every dataset."
        return limited(self.job.loaded, self.limit)

    @property
    def _variant(self) -> list[str]:
        seed = [] if self.seed is None else [f"seed {self.seed}"]
        return [*seed, str(self.perturbation)] if self.perturbation else seed


class _Faults:
    """This gathers what is wrong with a file, so that one attempt shows all of it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._found: dict[str, None] = {}

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        try:
            yield
        except ImbenchError as error:
            self.add(place, str(error))
        except OSError as error:
            self.add(place, f"{error.filename}: {error.strerror}.")

    def add(self, place: str, fault: str) -> None:
        self._found[f"{self._path}, {place}: {fault}"] = None

    def require_none(self) -> None:
        if found := list(self._found):
            more = [f"And {len(found) - _MOST_FAULTS:,} more."] if found[_MOST_FAULTS:] else []
            raise InputError("\n".join([*found[:_MOST_FAULTS], *more]))


def plan_runs(path: Path, suite: SuiteFile, resolver: Resolver) -> list[PlannedRun]:
    """List the runs, with each model's together, or raise an InputError with every fault."""
    _require_few_runs(path, suite)
    faults = _Faults(path)
    for key, tables in ("models", suite.models), ("datasets", suite.datasets):
        _check_names(key, [table.name for table in tables], faults)
    _check_seeds("`seeds`", suite.seeds, faults)
    perturbations = _perturbations(suite.perturbations, faults)
    sources = []
    for number, model in enumerate(suite.models, 1):
        place = f"[models.{number}] ({model.name})"
        _check_seeds(place, model.seeds or (), faults)
        for seed, dataset in _in_order_of_loading(model, suite):
            with faults.at(place):
                if dataset.limit and model.predictions:
                    raise InputError(f"files are scored whole, and {dataset.name} has a limit.")
                source = resolver.source(model, dataset.name, seed)
                if dataset.pages and isinstance(source, Model):
                    source = source.asked_for(pages=True)
                sources.append((model, seed, dataset, source))
    jobs, need_images = {}, any(model.model for model in suite.models)
    for number, dataset in enumerate(suite.datasets, 1):
        with faults.at(f"[datasets.{number}] ({dataset.name})"):
            jobs[dataset.name] = resolver.job(dataset, need_images=need_images)
    faults.require_none()
    return [
        PlannedRun(
            *(model.name, dataset.name, seed, perturbation, source),
            _job(jobs[dataset.name], model, seed, perturbation),
            dataset.limit,
        )
        for model, seed, dataset, source in sources
        # Stored predictions were not made from the images that imbench degrades.
        for perturbation in (perturbations if model.model else [None])
    ]


def _job(job: Job, model: ModelTable, seed: int | None, perturbation: Perturbation | None) -> Job:
    declared = declared_facts(model.name, model.extra_data, model.input)
    columns = (*job.tables.columns, *column_pairs(model.columns))
    tables = replace(job.tables, columns=columns, encoding=model.encoding or job.tables.encoding)
    return replace(job, declared=declared, tables=tables, seed=seed, perturbation=perturbation)


def _seeds(model: ModelTable, suite: SuiteFile) -> Sequence[int | None]:
    """One file is one run. Scored once for each seed, it would claim that seeds change nothing."""
    if model.predictions and "{seed}" not in model.predictions:
        return model.seeds or [None]
    return model.seeds or suite.seeds


def _in_order_of_loading(
    model: ModelTable, suite: SuiteFile
) -> list[tuple[int | None, DatasetTable]]:
    """Pair seeds with datasets so that runs which can share a loaded model follow each other."""
    seeds = _seeds(model, suite)
    if "{data}" in (model.model or ""):
        return [(seed, dataset) for dataset in suite.datasets for seed in seeds]
    return [(seed, dataset) for seed in seeds for dataset in suite.datasets]


def _require_few_runs(path: Path, suite: SuiteFile) -> None:
    count = len(suite.datasets) * sum(
        len(_seeds(model, suite)) * (1 + len(suite.perturbations) if model.model else 1)
        for model in suite.models
    )
    if count > MAX_RUNS:
        raise InputError(f"{path} has {count:,} runs, and the limit is {MAX_RUNS:,}. Split it.")


def _check_names(key: str, names: Sequence[str], faults: _Faults) -> None:
    firsts: dict[str, int] = {}
    for number, name in enumerate(names, 1):
        # Some file systems ignore case.
        first = firsts.setdefault(_slug(name).casefold(), number)
        place, earlier = f"[{key}.{number}]", names[first - 1]
        if not _slug(name):
            faults.add(place, f"the name {name!r} needs a letter or a digit.")
        elif first != number:
            clash = "is also that of" if name == earlier else f"gives the folders of {earlier!r} in"
            faults.add(place, f"the name {name!r} {clash} [{key}.{first}]. Rename one.")


def _check_seeds(place: str, seeds: Sequence[int], faults: _Faults) -> None:
    for seed, count in Counter(seeds).items():
        if count > 1:
            faults.add(place, f"the seed {seed} is there twice.")


def _perturbations(texts: Sequence[str], faults: _Faults) -> list[Perturbation | None]:
    """The clean run comes first."""
    found: list[Perturbation | None] = [None]
    for number, text in enumerate(texts, 1):
        with faults.at(f"item {number} of `perturbations`"):
            if (perturbation := parse_perturbation(text)) in found:
                raise InputError(f"{perturbation.signature} is there twice.")
            found.append(perturbation)
    return found


def _slug(name: str) -> str:
    """Make a part of a folder's name. It has no two hyphens running, since those join the parts."""
    words = re.findall(r"[\w.+]+", unicodedata.normalize("NFC", name))
    return "-".join(words).encode()[:_NAME_BYTES].decode(errors="ignore").strip(".-")
