"""`imbench run`, `score` and `report`."""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from imbench.cli.terminal import progress_bars, say, show, show_json

if TYPE_CHECKING:
    from imbench.benchmark.jobs import Job
    from imbench.protocols.reading import Choice

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the result as JSON on standard output."
)
protocol_option = click.option(
    "--protocol",
    required=True,
    metavar="P",
    help="standard, icml2017, unimer, crohme, mathwriting, latex-ocr, or a .toml file.",
)
jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="TeX runs at once.  [default: one a core]",
)
_JOB_OPTIONS = (
    protocol_option,
    click.option(
        "--data",
        metavar="D",
        help="A built-in name, manifest, folder or table.  [default: the protocol's dataset]",
    ),
    click.option("--split", metavar="S", help="[default: test]"),
    click.option(
        "--out",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="The run's folder.  [default: a new one under runs/]",
    ),
    click.option("--metrics", metavar="A,B", help="[default: the protocol's]"),
    click.option(
        "--train-data", metavar="D", help="The model's training data: also score the unseen rows."
    ),
    click.option("--train-split", metavar="A,B", help="[default: its only split, or train]"),
    click.option(
        "--normalize",
        type=click.Choice(["auto", "always", "never"], case_sensitive=False),
        default="auto",
        show_default=True,
        help="Whether predictions are normalised for the text metrics.",
    ),
    click.option(
        "--rasterizer",
        type=click.Choice(["ghostscript", "imagemagick", "poppler"], case_sensitive=False),
        default="ghostscript",
        show_default=True,
    ),
    jobs_option,
    click.option(
        "--scheduler", metavar="ADDRESS", help="A Dask scheduler to spread the work over."
    ),
    json_option,
)


def _job_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_JOB_OPTIONS):
        command = option(command)
    return command


def parse_pairs(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    options: dict[str, str] = {}
    for item in given:
        key, equals, value = item.partition("=")
        if not (key and equals):
            raise click.BadParameter("write each as key=value.")
        if options.setdefault(key, value) != value:
            raise click.BadParameter(f"{key} is given twice.")
    return options


@click.command()
@click.option(
    "--model",
    required=True,
    metavar="M",
    help="An adapter's .py file, `small`, hf:REPO[@REVISION], a transformers folder, openai:MODEL.",
)
@_job_options
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Use only the first N rows.")
@click.option(
    "--device", metavar="DEV", help="Or several: cuda:0,cuda:1.  [default: every GPU, else cpu]"
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    metavar="N",
    help="For the model's random numbers.  [default: 0]",
)
@click.option("--retry-failed", is_flag=True, help="Predict this run's failed rows again.")
@click.option(
    "--repeat-check",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Predict N rows again, to see whether the model is deterministic.",
)
@click.option("--batch-size", type=int, metavar="N", help="Images a call.  [default: 16]")
@click.option("--timeout", type=float, metavar="SECONDS", help="For one call.  [default: 600]")
@click.option("--python", metavar="EXE", help="The interpreter of the adapter's environment.")
@click.option(
    "-o",
    "--option",
    "options",
    multiple=True,
    callback=parse_pairs,
    metavar="KEY=VALUE",
    help="Passed to the adapter's load().",
)
def run(model: str, as_json: bool, **given: Any) -> None:
    """Run a model on a dataset, and score it."""
    from imbench.adapters.model import resolve_model
    from imbench.benchmark.jobs import run_model
    from imbench.benchmark.predicting import Predicting

    names = ("options", "device", "batch_size", "timeout", "python", "seed")
    resolved = resolve_model(model, **{name: given.pop(name) for name in names})
    how = Predicting(resolved, *map(given.pop, ("limit", "retry_failed", "repeat_check")))
    with _job(_command_line(dict(resolved.options)), **given) as job:
        folder = run_model(job, how)
    _present(folder, as_json)


@click.command()
@click.option(
    "--predictions",
    required=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A table, captions, one formula a line, an im2markup results file, or a run.",
)
@_job_options
def score(predictions: Path, as_json: bool, **given: Any) -> None:
    """Score a file of predictions, or a stored run again."""
    from imbench.benchmark.jobs import score_file, score_run

    with _job(_command_line({}), **given) as job:
        folder = (score_run if predictions.is_dir() else score_file)(job, predictions)
    _present(folder, as_json)


@click.command()
@click.argument("folder", metavar="RUN", type=click.Path(path_type=Path))
@json_option
def report(folder: Path, as_json: bool) -> None:
    """Print a stored run's scores, and write its report again."""
    from imbench.benchmark.stored_run import load_run
    from imbench.reports.run_report import write_report

    write_report(load_run(folder))
    _present(folder, as_json)


@contextmanager
def _job(
    command: str,
    protocol: str,
    metrics: str | None,
    rasterizer: str,
    jobs: int | None,
    normalize: "Choice",
    scheduler: str | None,
    **place: Any,
) -> Iterator["Job"]:
    from imbench.benchmark.instruments import Scoring
    from imbench.benchmark.jobs import Job
    from imbench.metrics.catalog import find_metrics
    from imbench.protocols.protocol import load_protocol
    from imbench.reports.run_report import write_report

    recipe = load_protocol(protocol)
    chosen = recipe.metrics if metrics is None else find_metrics(metrics.split(","))
    scoring = Scoring(recipe, chosen, rasterizer, jobs, normalize, scheduler)
    with progress_bars() as progress:
        yield Job(scoring, progress, write_report, command=command, **place)


def _command_line(options: dict[str, str]) -> str:
    from imbench.adapters.redaction import redact_text

    return shlex.join(["imbench", *(redact_text(word, options) for word in sys.argv[1:])])


def _present(folder: Path, as_json: bool) -> None:
    from imbench.benchmark.run_folder import REPORT
    from imbench.benchmark.stored_run import load_run
    from imbench.cli.scores import describe_scores

    stored, page = load_run(folder), folder / REPORT
    if as_json:
        show_json(stored.summary)
        say(f"Report: {page}")
    else:
        show(f"{describe_scores(stored.summary)}\n\nReport: {page}")
