"""`imbench run`, `score` and `report`."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from imbench.cli.options import (
    PROTOCOL_CHOICES,
    SEED,
    complete_datasets,
    complete_metrics,
    complete_protocols,
    jobs_option,
    json_option,
    model_from,
    model_options,
    published_option,
    scheduler_option,
    single_option,
    table_options,
    together,
    verbose_option,
)
from imbench.cli.terminal import progress_bars, say, show, show_json

if TYPE_CHECKING:
    from imbench.benchmark.job import Job
    from imbench.benchmark.store.stored_run import StoredRun

OWN_PROCESS = "own process"
"""`main` gives this to Click. A program that calls a command itself goes on after it."""

_job_options = together(
    click.option(
        "--protocol",
        metavar="P",
        shell_complete=complete_protocols,
        help=f"{PROTOCOL_CHOICES}.  [default: standard, or a built-in dataset's own]",
    ),
    click.option(
        "--data",
        shell_complete=complete_datasets,
        metavar="D",
        help="A built-in name, manifest, folder or table, with or without labels.  "
        "[default: the protocol's dataset]",
    ),
    click.option(
        "--images",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="Where the data's images are.  [default: beside the table]",
    ),
    click.option("--split", metavar="S", help="[default: test]"),
    click.option(
        "--pages",
        is_flag=True,
        help="The model reads whole pages and writes Markdown. Score the formulas in it.",
    ),
    table_options,
    click.option(
        "--out",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="The run's folder.  [default: a new one under runs/]",
    ),
    click.option(
        "--metrics",
        shell_complete=complete_metrics,
        metavar="A,B",
        help="Names, or your own as FILE.py:NAME.  [default: the protocol's]",
    ),
    click.option("--name", metavar="TEXT", help="What reports and leaderboards call the model."),
    click.option(
        "--extra-data", metavar="TEXT", help="What it learnt from besides the dataset's own rows."
    ),
    click.option(
        "--train-data",
        shell_complete=complete_datasets,
        metavar="D",
        help="The model's training data: also score the unseen rows.",
    ),
    click.option("--train-split", metavar="A,B", help="[default: its only split, or train]"),
    single_option(
        "--errata", "FILE", "Corrected labels: also score against those.", "Join the files."
    ),
    click.option(
        "--extract",
        default="auto",
        show_default=True,
        metavar="auto|none|FILE.py:NAME",
        help="How the answer is taken from the model's text.",
    ),
    click.option(
        "--normalize",
        type=click.Choice(["auto", "always", "never"], case_sensitive=False),
        default="auto",
        show_default=True,
        help="Whether predictions are normalised for the text metrics.",
    ),
    click.option(
        "--normalizer", metavar="FILE.py:NAME", help="Your own, in place of the protocol's."
    ),
    click.option(
        "--rasterizer",
        type=click.Choice(["ghostscript", "imagemagick", "poppler"], case_sensitive=False),
        default="ghostscript",
        show_default=True,
    ),
    jobs_option,
    scheduler_option,
    verbose_option,
    json_option,
)


@click.command()
@model_options
@_job_options
@click.option(
    "--limit", type=click.IntRange(1), metavar="N", help="Use only the first N rows, or pages."
)
@single_option(
    "--perturb",
    "NAME[=STRENGTH]",
    "Degrade images: blur, jpeg, noise, downscale, rotate, contrast, invert, tight, loose.",
    "`imbench suite` makes a run for each.",
)
@click.option("--retry-failed", is_flag=True, help="Predict this run's failed rows again.")
@click.option(
    "--repeat-check",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Predict N rows again, to see whether the model is deterministic.",
)
@click.option("--attention", is_flag=True, help="Keep the model's attention maps, for the report.")
def run(attention: bool, verbose: bool, as_json: bool, **given: Any) -> None:
    """Run a model on a dataset, and score it."""
    from imbench.benchmark.pipeline import run_model
    from imbench.benchmark.predictions.predicting import Predicting

    resolved = model_from(given).asked_for(attention=attention, pages=given["pages"])
    how = Predicting(resolved, *map(given.pop, ("limit", "retry_failed", "repeat_check")))
    with _job(_command_line(dict(resolved.options)), None, **given) as job:
        stored = run_model(job, how)
    _present(stored, as_json, verbose)


@click.command()
@click.option(
    "--predictions",
    required=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A table, captions, one formula a line, im2markup results, a folder of files, or a run.",
)
@_job_options
@click.option(
    "--input",
    type=click.Choice(["images", "strokes"], case_sensitive=False),
    help="What the model read.  [default: images]",
)
@click.option(
    "--seed", type=SEED, metavar="N", help="The seed that the predictions were made with."
)
def score(predictions: Path, verbose: bool, as_json: bool, **given: Any) -> None:
    """Score a file of predictions, or a stored run again."""
    from imbench.benchmark.pipeline import score_path

    with _job(_command_line({}), predictions, **given) as job:
        stored = score_path(job, predictions)
    _present(cast("StoredRun", stored), as_json, verbose)


@click.command()
@click.argument("folder", metavar="RUN", type=click.Path(path_type=Path))
@click.option(
    "--row",
    "ids",
    multiple=True,
    metavar="ID",
    help="Put this row and its input image on the page, if they were left out. Repeatable.",
)
@published_option
@verbose_option
@json_option
def report(
    folder: Path,
    ids: tuple[str, ...],
    published_files: tuple[Path, ...],
    verbose: bool,
    as_json: bool,
) -> None:
    """Print a stored run's scores, and write its report again."""
    from imbench.benchmark.store.stored_run import load_run
    from imbench.reports.run.report import write_report

    write_report(stored := load_run(folder), published_files, ids)
    _present(stored, as_json, verbose)


@contextmanager
def _job(command: str, predictions: Path | None, **given: Any) -> Iterator["Job"]:
    from imbench.benchmark.job import make_job
    from imbench.cli.suggestions import what_to_try
    from imbench.errors import InputError
    from imbench.formats.rows import ColumnError
    from imbench.manifests.images.finding import NoImagesError
    from imbench.reports.run.report import write_report

    if given["protocol"] is None:
        given["protocol"] = _default_protocol(given["data"], predictions)
    with progress_bars() as progress:
        job = make_job(command, progress, write_report, **given)
        job = replace(job, ends_process=click.get_current_context().obj == OWN_PROCESS)
        try:
            with closing(job.scorer):
                yield job
        except (ColumnError, NoImagesError) as error:
            raise InputError(f"{error} {what_to_try(job, error, predictions)}") from error


def _default_protocol(data: str | None, predictions: Path | None) -> str:
    from imbench.benchmark.predictions.files import is_run
    from imbench.benchmark.store.stored_run import load_run
    from imbench.errors import InputError
    from imbench.manifests.manifest import DEMO, builtin_manifests
    from imbench.manifests.sources.archives import is_archive
    from imbench.protocols import own_protocol

    datasets = builtin_manifests()
    if data is not None:
        return own_protocol(data) if data in datasets else "standard"
    if predictions and (is_run(predictions) or is_archive(predictions)):
        before = load_run(predictions).summary.protocol
        if not before.digest:
            return before.name
        raise InputError(
            f"That run has a protocol of its own, {before.name}. Give --protocol FILE."
        )
    raise InputError(
        "Say what to score on, with --data or --protocol.\n"
        f"  --data: your own table or folder, or {', '.join([DEMO, *datasets])}.\n"
        f"  --protocol: {PROTOCOL_CHOICES}. Some have a dataset of their own."
    )


def _command_line(options: dict[str, str]) -> str:
    from imbench.adapters.redaction import redact_argument, secrets_of

    secrets = secrets_of(options)
    return shlex.join(["imbench", *(redact_argument(word, secrets) for word in sys.argv[1:])])


def _present(stored: "StoredRun", as_json: bool, verbose: bool) -> None:
    from imbench.benchmark.store.run_folder import REPORT
    from imbench.cli.scores import describe_run
    from imbench.formats.typed import to_plain

    if as_json:
        show_json(to_plain(stored.summary))
        say(f"Report: {stored.folder / REPORT}")
    else:
        show(describe_run(stored, verbose=verbose))
