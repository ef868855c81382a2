"""`imbench suite` and `leaderboard`, which rank many runs."""

import shlex
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from imbench.cli.options import (
    complete_metrics,
    folder_option,
    jobs_option,
    json_option,
    published_option,
    scheduler_option,
)
from imbench.cli.terminal import progress_bars, say, say_above_bars, show, show_json, table
from imbench.errors import SetupError
from imbench.plurals import counted
from imbench.progress import Progress

if TYPE_CHECKING:
    from imbench.benchmark.suites.planning import PlannedRun
    from imbench.benchmark.suites.running import Event, RunOutcome
    from imbench.reports.leaderboard.boards import Board


_LOG_SECONDS = 30


@click.command()
@click.argument("path", metavar="SUITE.toml", type=click.Path(path_type=Path))
@folder_option("It gets the runs in runs/, and their leaderboard in site/.")
@click.option(
    "--device", metavar="DEV", help="For the models that name none.  [default: every GPU, else cpu]"
)
@jobs_option
@scheduler_option
@click.option("--retry-failed", is_flag=True, help="Predict each run's failed rows again.")
@click.option("--check", "only_check", is_flag=True, help="Check the file, list its runs and stop.")
@json_option
def suite(only_check: bool, as_json: bool, **given: Any) -> None:
    """Run or score every model of a suite on every dataset, seed and perturbation."""
    from imbench.api.suites import check, complete
    from imbench.benchmark.suites.running import SuiteJob, describe_failures
    from imbench.reports.leaderboard.site import INDEX

    command = shlex.join(["imbench", *sys.argv[1:]])
    with progress_bars() as progress, ExitStack() as stack:
        job = SuiteJob(
            command=command, progress=_fit_for_stderr(progress), notify=_announce, **given
        )
        if only_check:
            return _list(check(job, stack).runs, as_json)
        outcomes, board = complete(job)
    page = board and board.folder and str(board.folder / INDEX)
    if as_json:
        show_json({"runs": list(map(_outcome_record, outcomes)), "leaderboard": page})
    elif board:
        show(f"{_describe_overview(board.overview)}\n\nLeaderboard: {page}")
    if failures := describe_failures(outcomes):
        raise SetupError(failures)
    return None


def _announce(event: "Event") -> None:
    from imbench.benchmark.suites.running import Ended, KeptUnchecked, SetAside, Started

    match event:
        case Started(runs, finished):
            text = f"Runs: {len(runs):,}. Already finished: {finished:,}."
            files = ", ".join({run.model: None for run in runs if isinstance(run.source, Path)})
            if files and any(run.perturbation for run in runs):
                text += f"\nFiles of predictions cannot be perturbed. Only clean runs: {files}."
        case SetAside(run, changed, place, keeps_predictions):
            what = "is scored again" if keeps_predictions else "starts again"
            saved = "Copied" if keeps_predictions else "Moved"
            text = f"{run.label} {what}. Changed: {', '.join(changed)}. {saved} to {place}."
        case KeptUnchecked(run, stored, causes):
            text = (
                f"{run.label}: already finished on {stored.summary.finished[:10]}. "
                "imbench cannot know whether the model has changed since, because it "
                f"depends on {' and '.join(causes)}. To run it again, delete {stored.folder}."
            )
        case Ended(outcome, number, total):
            text = f"[{number}/{total}] {outcome.run.label}: {_in_short(outcome)}"
    say_above_bars(text)


def _in_short(outcome: "RunOutcome") -> str:
    if not outcome.stored:
        return f"failed. {outcome.error.splitlines()[0].removesuffix(':')}"
    summary = outcome.stored.summary
    failed = summary.n - summary.answered_rows
    note = f" (no answer for {failed:,} of {counted(summary.n, 'row')})" if failed else ""
    return f"{summary.headline} {summary.metrics[summary.headline].value:.2f}%{note}"


def _fit_for_stderr(bars: Progress) -> Progress:
    """In a log, a bar would be drawn again round each run's line, so it gets lines of its own."""
    if sys.stderr.isatty():
        return bars
    last = time.monotonic()

    def advance(stage: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last > _LOG_SECONDS:
            last = time.monotonic()
            say(f"{stage}: {done / total:.0%}" if total else f"{stage}: {done:,}")

    return advance


def _describe_overview(overview: list[dict[str, Any]]) -> str:
    """Give each model's figures on the metric that ranks a dataset, which is the first."""
    from imbench.reports.writing import visible

    leads: dict[str, str] = {}
    rows = [["dataset", "perturbation", "model", "metric", "mean", "sd", "runs"]]
    for row in overview:
        lead = leads.setdefault(row["dataset"], row["metric"])
        if row["metric"] == lead and not row.get("subset"):
            figures = [f"{row['mean']:.2f}%", "" if row["sd"] is None else f"{row['sd']:.2f}"]
            rows.append([*(visible(row[key]) for key in rows[0][:4]), *figures, str(row["runs"])])
    return table(rows, left=4)


def _list(runs: "list[PlannedRun]", as_json: bool) -> None:
    if as_json:
        show_json({"runs": list(map(_run_record, runs))})
    else:
        show("\n".join(run.label for run in runs))
    say(f"The file is sound. Runs: {len(runs):,}.")


def _run_record(run: "PlannedRun") -> dict[str, object]:
    perturbation = str(run.perturbation or "")
    return {
        "model": run.model,
        "dataset": run.dataset,
        "seed": run.seed,
        "perturbation": perturbation,
    }


def _outcome_record(outcome: "RunOutcome") -> dict[str, object]:
    record = _run_record(outcome.run) | {"folder": str(outcome.folder)}
    if not outcome.stored:
        return record | {"error": outcome.error}
    metrics = outcome.stored.summary.metrics
    return record | {"scores": {name: score.value for name, score in metrics.items()}}


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, type=click.Path(path_type=Path))
@folder_option("A new or empty folder, or an earlier leaderboard.")
@click.option(
    "--metric",
    shell_complete=complete_metrics,
    metavar="NAME",
    help="Rank by this.  [default: the runs' headline]",
)
@click.option(
    "--columns",
    shell_complete=complete_metrics,
    metavar="A,B",
    help="The metrics under each dataset, such as 'ExpRate,<=1,<=2,StruRate'.",
)
@click.option("--subsets", is_flag=True, help="Show each dataset's subsets beside its total.")
@click.option("--title", default="Leaderboard", metavar="TEXT", help="The page's heading.")
@published_option
@json_option
def leaderboard(
    runs: tuple[Path, ...],
    out: Path,
    metric: str | None,
    columns: str | None,
    subsets: bool,
    title: str,
    published_files: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Rank runs, and write a static site with CSV, Markdown and LaTeX tables."""
    from imbench.reports.leaderboard.boards import rank_boards
    from imbench.reports.leaderboard.overview import make_overview
    from imbench.reports.leaderboard.site import INDEX, write_leaderboard
    from imbench.reports.leaderboard.tables import overview_rows
    from imbench.reports.writing import visible

    chosen = [] if columns is None else [columns]
    with progress_bars():
        boards = rank_boards(runs, metric, chosen, published_files, subsets=subsets)
    overview = make_overview(boards)
    record = write_leaderboard(boards, out, title, overview)
    if as_json:
        show_json(record)
        say(f"Leaderboard: {out / INDEX}")
    else:
        parts = (
            table([list(map(visible, row)) for row in rows], left=1)
            for rows in overview_rows(overview)
        )
        show("\n\n".join([*map(_describe_board, boards), *parts, f"Leaderboard: {out / INDEX}"]))


def _describe_board(board: "Board") -> str:
    from imbench.reports.leaderboard.tables import standing_rows
    from imbench.reports.writing import visible

    rows = [list(map(visible, row)) for row in standing_rows(board)]
    return f"{visible(board.title)}\n{visible(board.scope)}\n{table(rows, left=3)}"
