"""A job is what a command or a Python function was asked to do. Both build it here."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from imbench.benchmark.data.demo import load_data
from imbench.benchmark.predictions.files import require_columns
from imbench.benchmark.store.stored_run import StoredRun
from imbench.errors import InputError
from imbench.formats.memory_tables import MemoryTable, Records, memory_table
from imbench.manifests.dataset import Dataset
from imbench.manifests.describing import NO_OPTIONS, Data, TableOptions
from imbench.manifests.digests import content_digest
from imbench.manifests.errata import Errata, load_errata
from imbench.manifests.images.perturbations import Perturbation, parse_perturbation
from imbench.manifests.layouts.pages import load_pages
from imbench.manifests.loading import first_rows
from imbench.manifests.manifest import DEMO
from imbench.metrics.catalog import MetricChoice
from imbench.metrics.evidence import SettingOptions
from imbench.metrics.label_free import LABEL_FREE
from imbench.metrics.renders import COMPILE_RATE
from imbench.plurals import counted
from imbench.progress import Progress
from imbench.scoring.pairing import ExtractChoice
from imbench.scoring.scorer import Scorer

if TYPE_CHECKING:
    from imbench.benchmark.cluster.client import Cluster

PathLike = str | os.PathLike[str]
ColumnNames = Mapping[str, str | Sequence[str]] | Sequence[tuple[str, str]]


class ScorerOptions(SettingOptions, total=False):
    protocol: PathLike
    metrics: MetricChoice | Iterable[MetricChoice] | None
    extract: ExtractChoice
    normalizer: str | Callable[[str], str] | None


class JobOptions(ScorerOptions, total=False):
    """Each of these means what the command's option of that name does."""

    data: PathLike | Records | None
    images: PathLike | None
    split: str | None
    columns: ColumnNames | None
    encoding: str | None
    out: PathLike | None
    name: str | None
    extra_data: str | None
    input: str | None
    train_data: PathLike | Records | None
    train_split: str | None
    errata: PathLike | Records | None
    scheduler: str | None
    perturb: str | None
    pages: bool


@dataclass(frozen=True)
class Job:
    scorer: Scorer
    progress: Progress
    write_report: Callable[[StoredRun], object] | None
    """Without this, the job's result stays in memory and no folder is made."""
    command: str = ""
    data: str | None = None
    """None stands for the protocol's own dataset."""
    split: str | None = None
    out: Path | None = None
    train_data: Data | None = None
    train_split: str | None = None
    declared: Mapping[str, str] | None = None
    """This is what the user declares of the model: its `name`, `extra_data` and `input`."""
    tables: TableOptions = NO_OPTIONS
    scheduler: str | None = None
    records: MemoryTable | None = None
    """These are the rows of a dataset in memory. `data` is then only its name."""
    errata: Errata | None = None
    seed: int | None = None
    """This is the seed that the user declares of stored predictions."""
    loaded: Dataset | None = None
    """A suite reads `data` once, and gives it to each of its jobs."""
    perturbation: Perturbation | None = None
    cluster: "Cluster | None" = None
    pages: bool = False
    """If this is set, the model reads whole pages, and each prediction is a page's Markdown."""
    metrics_named: bool = False
    """If this is set, the user chose the metrics, and not the protocol."""
    ends_process: bool = False
    """If this is set, no other code runs in this process once the run is stored."""

    @property
    def source(self) -> str:
        """Return what `--data` is, or stands for where it was left out."""
        protocol = self.scorer.protocol
        if self.data is None and not protocol.dataset:
            raise InputError(
                f"The protocol {protocol.name} has no dataset of its own. Give --data."
            )
        return protocol.dataset if self.data is None else self.data

    def load(self, *, need_images: bool) -> Dataset:
        """Load the data of a job that reads no other table."""
        dataset = self.load_with(self.tables, need_images=need_images)
        require_columns(self.tables, dataset.columns, self.source)
        return dataset

    def load_with(self, tables: TableOptions, *, need_images: bool) -> Dataset:
        data = self.records or self.source
        if self.pages and data == DEMO:
            raise InputError("The demo set has single formulas, and no pages. Leave out --pages.")
        load = (
            partial(load_pages, rules=self.scorer.protocol.page_rules)
            if self.pages
            else partial(load_data, need_labels=False)
        )
        dataset = self.loaded or load(
            data, self.split, need_images=need_images, progress=self.progress, options=tables
        )
        return self.checked(dataset).perturbed(self.perturbation)

    def checked(self, dataset: Dataset) -> Dataset:
        """Refuse options that do not fit, before any model runs and whatever the limit."""
        if dataset.names_only:
            self._refuse_what_needs_labels(dataset)
        if self.errata:
            self.errata.require_fit(dataset)
        return dataset

    def _refuse_what_needs_labels(self, dataset: Dataset) -> None:
        if self.errata:
            raise InputError(f"{dataset.name} has no labels to correct. Leave out --errata.")
        named = self.scorer.metrics if self.metrics_named else ()
        label_free = (COMPILE_RATE.name, *LABEL_FREE)
        if needing := [m.name for m in named if not m.digest and m.name not in label_free]:
            raise InputError(
                f"{dataset.name} has no labels, which {needing[0]} needs. Give --data with a "
                "`reference` for each image, or leave out --metrics for the figures that need none."
            )

    @contextmanager
    def started(self) -> Iterator["Job"]:
        """Prove the Scorer's tools before a row is touched, and yield the job with its cluster."""
        self.scorer.open()
        with reach_cluster(self.scheduler) as cluster:
            if cluster:
                cluster.start_trials(self.scorer)
            elif self.scorer.recipe.settings.jobs != 1:
                self.scorer.tools.warm_up()  # On a second core, while the data loads.
            yield replace(self, scheduler=None, cluster=cluster) if cluster else self


def model_inputs(dataset: Dataset) -> Dataset:
    """Return the dataset as a model sees it: with its pages as the rows, if it has pages."""
    if not dataset.pages:
        return dataset
    pages = tuple(replace(page, perturbation=dataset.perturbation) for page in dataset.pages)
    return replace(dataset, samples=pages, pages=())


def limited(dataset: Dataset, limit: int | None) -> Dataset:
    """Keep the first pages, or else the first rows. With no more than those, return `dataset`."""
    if limit is None or limit >= len(dataset.pages or dataset.samples):
        return dataset
    if not dataset.pages:
        return first_rows(dataset, limit)
    pages = dataset.pages[:limit]
    ids = {page.id for page in pages}
    if not (samples := tuple(row for row in dataset.samples if row.page in ids)):
        raise InputError(
            f"{dataset.name} has no formula in its first {counted(limit, 'page')}. Raise the limit."
        )
    note = f"Only the first {limit:,} of {len(dataset.pages):,} pages are used."
    digest = content_digest((dataset.digest, page.id) for page in pages)
    return replace(
        dataset, samples=samples, pages=pages, digest=digest, notes=(note, *dataset.notes)
    )


def reach_cluster(scheduler: str | None) -> AbstractContextManager["Cluster | None"]:
    if not scheduler:
        return nullcontext()
    from imbench.benchmark.cluster.client import connect

    return connect(scheduler)


def make_job(
    command: str,
    progress: Progress,
    write_report: Callable[[StoredRun], object] | None,
    make_scorer: Callable[..., Scorer] = Scorer,
    *,
    seed: int | None = None,
    **options: Unpack[JobOptions],
) -> Job:
    if unknown := sorted(options.keys() - JobOptions.__optional_keys__):
        raise InputError(f"There is no option {unknown[0]!r}.")
    if options.get("input") not in (None, "images", "strokes"):
        raise InputError(f"input is {options['input']!r}. Choose images or strokes.")
    scoring = {
        key: value for key, value in options.items() if key in ScorerOptions.__optional_keys__
    }
    out, perturb = options.get("out"), options.get("perturb")
    perturbation = None if perturb is None else parse_perturbation(perturb)
    columns, images = _column_pairs(options.get("columns") or ()), options.get("images")
    tables = TableOptions(columns, options.get("encoding"), Path(images) if images else None)
    data = _data("data", options.get("data"), tables)
    return Job(
        make_scorer(**scoring),
        progress,
        write_report,
        command,
        data.path.name if isinstance(data, MemoryTable) else data,
        options.get("split"),
        None if out is None else Path(out),
        _data("train_data", options.get("train_data"), tables),
        options.get("train_split"),
        declared_facts(options.get("name"), options.get("extra_data"), options.get("input")),
        tables,
        options.get("scheduler"),
        data if isinstance(data, MemoryTable) else None,
        errata=load_errata(options.get("errata"), tables.encoding),
        seed=seed,
        perturbation=perturbation,
        pages=bool(options.get("pages")),
        metrics_named=options.get("metrics") is not None,
    )


def declared_facts(name: object, extra_data: object, reads: object) -> dict[str, str]:
    """Give `Job.declared`, in which each fact is on one line and none is empty."""
    said = {"name": name, "extra_data": extra_data, "input": reads}
    return {key: line for key, text in said.items() if (line := " ".join(str(text or "").split()))}


def _data(option: str, given: PathLike | Records | None, tables: TableOptions) -> Data | None:
    if isinstance(given, str | os.PathLike):
        return os.fspath(given)
    return None if given is None else memory_table(option, given, tables.columns)


def _column_pairs(columns: ColumnNames) -> tuple[tuple[str, str], ...]:
    """A key may have several names, one for the data and one for the predictions."""
    if not isinstance(columns, Mapping):
        return tuple(columns)
    listed = ((key, [names] if isinstance(names, str) else names) for key, names in columns.items())
    return tuple((key.strip().lower(), name) for key, names in listed for name in names)
