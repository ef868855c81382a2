"""`imbench.run` and `imbench.score` do the jobs of the commands of those names."""

import os
from collections.abc import Callable, Iterable, Mapping, Set
from functools import lru_cache
from pathlib import Path
from typing import Any, Unpack

from imbench.adapters.model import MAX_SEED, resolve_model
from imbench.api.runs import Run
from imbench.benchmark import in_memory, pipeline
from imbench.benchmark.job import Job, JobOptions, PathLike, make_job
from imbench.benchmark.predictions.predicting import Predicting
from imbench.benchmark.store.stored_run import StoredRun
from imbench.errors import InputError, require_count
from imbench.formats.memory_tables import Records, has_columns
from imbench.protocols.catalog import builtin_protocols
from imbench.renderers.sandbox.launcher import environment
from imbench.scoring.scorer import References, Scorer
from imbench.user_code import is_address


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
