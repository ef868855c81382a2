"""`imbench.run`, `imbench.score` and `imbench.load`, and the `Run` that they return."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from imbench.adapters.model import MAX_SEED, resolve_model
from imbench.benchmark import in_memory, pipeline
from imbench.benchmark.evaluating.evaluation import Evaluation
from imbench.benchmark.job import Job, JobOptions, PathLike, make_job
from imbench.benchmark.predictions.predicting import Predicting
from imbench.benchmark.store import run_folder
from imbench.benchmark.store.stored_run import StoredRun, load_run
from imbench.benchmark.store.tables import as_lists
from imbench.errors import InputError, require_count
from imbench.formats.memory_tables import Records, has_columns
from imbench.formats.typed import to_plain
from imbench.plurals import counted
from imbench.protocols import builtin_protocols
from imbench.renderers.sandbox.launcher import environment
from imbench.scoring.display import Displayed, Table, interval_table
from imbench.scoring.scorer import References, Scorer
from imbench.user_code import is_address

if TYPE_CHECKING:
    import pandas as pd


class Run(Displayed):
    """A model's scores on a dataset. `imbench.run`, `score` and `load` return one.

    Attributes:
        scores: Each metric's value, in percent.
        corrected: The same against the corrected labels, or None without errata.
        samples: A pandas DataFrame with a row for each row of the dataset.
        summary: The content of `summary.json`.
        folder: Where the run is stored, or None.

    Example:
        >>> run = imbench.score(["x", "y"], ["x", "z"], metrics=["exact_match"])
        >>> run.summary["n"], run.samples["exact_match"].tolist()
        (2, [True, False])
    """

    def __init__(self, source: StoredRun | Evaluation) -> None:
        self._source = source
        self.folder = source.folder if isinstance(source, StoredRun) else None

    @cached_property
    def scores(self) -> dict[str, float]:
        """Return each metric's value, in percent."""
        if isinstance(self._source, Evaluation):
            return self._source.scores.scores
        return {name: metric.value for name, metric in self._source.summary.metrics.items()}

    @cached_property
    def corrected(self) -> dict[str, float] | None:
        """Return each metric's value against the corrected labels, if there were errata."""
        errata = self._source.summary.errata
        return {name: metric.value for name, metric in errata.metrics.items()} if errata else None

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Return all of `summary.json`."""
        return dict(to_plain(self._source.summary))

    @cached_property
    def samples(self) -> "pd.DataFrame":
        """Return a row for each row of the dataset."""
        import pandas as pd

        source = self._source
        return pd.DataFrame(
            as_lists(source.columns) if isinstance(source, Evaluation) else source.columns()
        )

    def _numbers(self) -> dict[str, float]:
        source = self._source
        n = source.scores.n if isinstance(source, Evaluation) else source.summary.n
        return {**self.scores, "n": n}

    def _tables(self) -> Iterator[Table]:
        summary = self._source.summary
        title = f"{summary.model.name} on {summary.dataset.name}, {counted(summary.n, 'row')}"
        yield interval_table(title, summary.metrics)
        if errata := summary.errata:
            yield interval_table(
                f"With {counted(errata.rows.count, 'label')} corrected", errata.metrics
            )

    def __repr__(self) -> str:
        return f"Run(scores={self.scores}, folder={self.folder!r})"


def run(
    model: PathLike | Callable[[Any], Any],
    *,
    limit: int | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    options: Mapping[str, object] | None = None,
    timeout: float | None = None,
    python: PathLike | None = None,
    retry_failed: bool = False,
    repeat_check: int = 0,
    attention: bool = False,
    **given: Unpack[JobOptions],
) -> Run:
    """Run a model on a dataset, and score it.

    Args:
        model: What `--model` takes, or a function from a PIL image to LaTeX. A function runs in
            this process, and leaves a folder only if `out` is given.
        limit: Use only this many rows, or pages, from the start.
        batch_size: Images for each call. With it, a function takes and returns lists.
        seed: The seed that the model is given.
        device: Such as "cpu" or "cuda:0". This and the next six are not for a function.
        options: The adapter's own options.
        timeout: The seconds that one call of the model may take.
        python: The interpreter that runs the model.
        retry_failed: Predict the failed rows of the run in `out` again.
        repeat_check: Predict this many rows again, to see whether the model is deterministic.
        attention: Keep the model's attention maps, for the report.
        **given: Other options of `imbench run`, such as `data`, `protocol`, `metrics` and `out`.

    Returns:
        The run, with its `scores`, `samples` and `summary`.

    Example:
        >>> from PIL import Image
        >>> data = [{"id": "a", "image": Image.new("L", (8, 8)), "reference": "x^2"}]
        >>> imbench.run(lambda image: "x^{2}", data=data, metrics=["exact_match"]).scores
        {'exact_match': 100.0}
    """
    limit = require_count("limit", limit, 1)
    batch_size = require_count("batch_size", batch_size, 1)
    repeat_check = require_count("repeat_check", repeat_check, 0) or 0
    if given.get("input") is not None:
        raise InputError("A model that imbench runs reads images, so `run` takes no `input`.")
    job = _job("run", given, seed, stored=not callable(model))
    if callable(model):
        if any((device, options, timeout, python, retry_failed, repeat_check, attention)):
            raise InputError(
                "A callable runs as it is: device, options, timeout, python, retry_failed, "
                "repeat_check and attention are unused. For those, give an adapter's file."
            )
        return Run(in_memory.run_callable(job, model, limit, batch_size))
    resolved = resolve_model(
        os.fspath(model),
        options={key: str(value) for key, value in (options or {}).items()},
        device=device and str(device),
        batch_size=batch_size,
        timeout=timeout,
        python=None if python is None else os.fspath(python),
        seed=job.seed or 0,
    )
    resolved = resolved.asked_for(attention=attention, pages=job.pages)
    how = Predicting(resolved, limit, retry_failed, repeat_check)
    return Run(pipeline.run_model(job, how))


def score(
    predictions: PathLike | Iterable[str] | Mapping[str, str] | Records,
    references: References | None = None,
    *,
    seed: int | None = None,
    **given: Unpack[JobOptions],
) -> Run:
    """Score predictions against `references`, or against the dataset in `data`.

    Args:
        predictions: A list in the order of the rows, a dict by id, a table in memory, or the path
            of a file, a folder or a run.
        references: A formula for each prediction, or a list of accepted formulas.
        seed: The seed that the predictions were made with.
        **given: Other options of `imbench score`, such as `data`, `protocol` and `metrics`. A
            folder with a report is written only if `out` is given.

    Returns:
        The run, with its `scores`, `samples` and `summary`.

    Example:
        >>> imbench.score(["$x^2$", "a-b"], ["x^{2}", "a+b"], metrics=["exact_match"]).scores
        {'exact_match': 50.0}
    """
    if given.get("perturb") is not None:
        raise InputError("`perturb` degrades the images that a model is given. Use `run`.")
    if references is not None:
        is_path = isinstance(predictions, str | os.PathLike)
        if given.get("data") is not None or is_path or isinstance(references, str):
            raise InputError(
                "Give `references` as a list beside a list of predictions, or give `data`."
            )
        given["data"] = "(a list of references)"
    job = _job("score", given, seed, stored=False)
    if isinstance(predictions, str | os.PathLike):
        return Run(pipeline.score_path(job, Path(predictions)))
    if has_columns(predictions):
        return Run(in_memory.score_table(job, predictions, references))
    if isinstance(predictions, Iterable) and not isinstance(predictions, Mapping | Set):
        predictions = list(predictions)
        if predictions and isinstance(predictions[0], Mapping):
            return Run(in_memory.score_table(job, predictions, references))
    return Run(in_memory.score_texts(job, predictions, references))


def load(folder: PathLike) -> Run:
    """Open a finished run.

    Args:
        folder: The run's folder, which has its `summary.json`.

    Returns:
        The run, with its `scores`, `samples` and `summary`.

    Example:
        >>> _ = imbench.score(["x"], ["x"], metrics=["exact_match"], out="runs/first")
        >>> imbench.load("runs/first").scores
        {'exact_match': 100.0}
    """
    return Run(load_run(Path(folder)))


def folder_of(run: Run, spare: Path) -> Path:
    """Return the run's own folder. If it has none, write its summary and tables to `spare`."""
    source = run._source
    if isinstance(source, StoredRun):
        return source.folder
    spare.mkdir()
    source.write_tables(spare)
    run_folder.write_json(spare / run_folder.SUMMARY, source.summary)
    return spare


def _job(function: str, given: JobOptions, seed: int | None, *, stored: bool) -> Job:
    seed = require_count("seed", seed, 0, MAX_SEED)
    report = _write_report if stored or given.get("out") is not None else None
    return make_job(
        f"imbench.{function}(...)", lambda *_: None, report, _scorer, seed=seed, **given
    )


def _write_report(stored: StoredRun) -> None:
    # Scoring in memory does without the templates and their engine.
    from imbench.reports.run.report import write_report

    write_report(stored)


def _scorer(**options: Any) -> Scorer:
    """Keep the last Scorer warm for a loop of calls, unless it reads a file that may change."""
    metrics = options.get("metrics")
    if isinstance(metrics, list | tuple) and all(isinstance(name, str) for name in metrics):
        options["metrics"] = ",".join(metrics)
    plain = all(
        isinstance(v, str | int | None) and not is_address(str(v)) for v in options.values()
    )
    if not plain or options.get("protocol", "standard") not in builtin_protocols():
        return Scorer(**options)
    setup = (*environment().items(), *map(os.environ.get, ("IMBENCH_CACHE", "IMBENCH_SANDBOX")))
    return _warm_scorer(setup, **options)


@lru_cache(maxsize=1)
def _warm_scorer(_: tuple[object, ...], **options: Any) -> Scorer:
    return Scorer(**options)
