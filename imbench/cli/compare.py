"""`imbench compare` and `published`, which set a run beside a baseline or beside papers."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, astuple, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click

from imbench.cli.options import complete_metrics, json_option, published_option
from imbench.cli.terminal import show, show_json, table
from imbench.plurals import counted

if TYPE_CHECKING:
    from imbench.benchmark.store.stored_run import StoredRun
    from imbench.comparing.gate import GateResult
    from imbench.protocols.published import PublishedRow

_SHOWN = 10
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("baseline", type=click.Path(path_type=Path))
@click.argument("candidate", type=click.Path(path_type=Path))
@click.option(
    "--metric",
    "metrics",
    shell_complete=complete_metrics,
    multiple=True,
    metavar="NAME",
    help="A metric that may not worsen. Repeat it for more.  [default: the protocol's headline]",
)
@click.option("--tolerance", type=float, metavar="POINTS", help="How far it may.  [default: 0.25]")
@click.option(
    "--significant-only/--any-drop",
    default=None,
    help="Whether a drop past the tolerance must also be significant.  [default: any drop]",
)
@click.option("--labels", type=_FILE, help="For unlabelled runs: a table of `id` and `reference`.")
@click.option(
    "--protocol", metavar="FILE", help="For unlabelled runs: their protocol, if your own."
)
@click.option(
    "--config",
    type=_FILE,
    help="A file with [tool.imbench].  [default: the nearest pyproject.toml]",
)
@click.option("--markdown", type=_FILE, help="Write Markdown, for a pull request.")
@click.option("--junit", type=_FILE, help="Write JUnit XML.")
@click.option("--html", type=_FILE, help="Write a page with the rows that changed.")
@json_option
def compare(
    baseline: Path,
    candidate: Path,
    metrics: tuple[str, ...],
    tolerance: float | None,
    significant_only: bool | None,
    labels: Path | None,
    protocol: str | None,
    config: Path | None,
    markdown: Path | None,
    junit: Path | None,
    html: Path | None,
    as_json: bool,
) -> None:
    """Gate a run on a baseline. Each is a run's folder or a summary.json.

    Exits 1 on a regression or a broken floor or limit, and 2 if the runs do not compare.
    """
    from imbench.reports import comparison_files
    from imbench.reports.comparison_files import run_gate

    files = config, markdown, junit, html
    comparison = run_gate(
        baseline,
        candidate,
        metrics,
        tolerance,
        *files,
        significant_only=significant_only,
        labels=labels,
        protocol=protocol,
    )
    if as_json:
        show_json(comparison_files.comparison_record(comparison))
    else:
        show(_describe(comparison))
    sys.exit(int(not comparison.passed))


def _describe(comparison: "GateResult") -> str:
    from imbench.reports import comparison_text
    from imbench.reports.writing import visible

    rows = [
        astuple(comparison_text.change_row(comparison, metric)) for metric in comparison.metrics
    ]
    title = (
        f"Candidate {comparison.names[1]} against baseline {comparison.names[0]} "
        f"on {comparison_text.scope(comparison)}"
    )
    lines = [visible(title), "", table([comparison_text.HEADER, *rows]), ""]
    lines += filter(None, [comparison_text.significance(comparison)])
    if pairing := comparison.pairing:
        changed = zip(
            comparison_text.change_words(pairing), comparison_text.changed_ids(pairing), strict=True
        )
        for word, (_, ids) in changed:
            hidden = len(ids[_SHOWN:])
            more = f" and {hidden:,} more, which --json lists" if hidden else ""
            label = word if pairing.by_verdict else f"{word} most"
            if ids:
                lines.append(visible(f"  {label}: {', '.join(ids[:_SHOWN])}{more}"))
    lines += [*map(visible, comparison_text.remarks(comparison)), ""]
    for check in comparison.checks:
        lines.append(
            f"{'pass' if check.passed else 'FAIL'}  {comparison_text.check_sentence(check)}"
        )
    return "\n".join([*lines, comparison_text.verdict(comparison)])


@click.command()
@click.argument("named", metavar="[RUN]", required=False, type=click.Path(path_type=Path))
@click.option("--dataset", default="", metavar="TEXT", help="Only datasets with this in the name.")
@click.option("--system", default="", metavar="TEXT", help="Only systems with this in the name.")
@click.option(
    "--metric", shell_complete=complete_metrics, metavar="A,B", help="Only these metrics."
)
@click.option("--primary", is_flag=True, help="Leave out figures quoted from elsewhere.")
@click.option(
    "--run",
    "folder",
    type=click.Path(path_type=Path),
    metavar="RUN",
    help="The same as giving RUN.",
)
@click.option("--verbose", is_flag=True, help="With a RUN, also list figures that do not compare.")
@published_option
@json_option
def published(
    named: Path | None,
    dataset: str,
    system: str,
    metric: str | None,
    primary: bool,
    folder: Path | None,
    verbose: bool,
    published_files: tuple[Path, ...],
    as_json: bool,
) -> None:
    """List published figures, with their test sets, recipes and sources.

    With a RUN, list those that compare with it, and say why the others do not.
    """
    from imbench.benchmark.store.stored_run import load_run
    from imbench.comparing.comparability import judge, matching_caveat, own_figures
    from imbench.metrics.catalog import METRICS, find_metrics
    from imbench.protocols.published import load_published

    names = METRICS if metric is None else [m.name for m in find_metrics(metric.split(","))]

    def kept(row: "PublishedRow") -> "PublishedRow | None":
        figures = {name: value for name, value in row.figures.items() if name in names}
        named = dataset.lower() in row.dataset and system.lower() in row.system.lower()
        wanted = figures and named and (row.primary or not primary)
        return replace(row, figures=figures) if wanted else None

    every = load_published(published_files)
    if not (folder := folder or named):
        rows = list(filter(None, map(kept, every)))
        if as_json:
            show_json([asdict(row) for row in rows])
        else:
            show(_listing(rows) or "No published figure matches.")
        return
    run = load_run(folder)
    own, caveat = own_figures(run.summary), matching_caveat(run.summary)
    # Judged before they are filtered, so that a filter changes no verdict.
    judged = [(row, v.reasons) for v in judge(run, every) if (row := kept(v.row))]
    if as_json:
        noted = {"caveat": caveat} if caveat else {}
        show_json([asdict(r) | {"verdicts": _verdicts(r, why, own)} | noted for r, why in judged])
    elif text := _beside(run, own, judged, verbose=verbose):
        show(f"{text}\n\n{caveat}".rstrip())
    else:
        show("No published figure on this run's data matches.")


def _verdicts(
    row: "PublishedRow", reasons: Mapping[str, tuple[str, ...]], own: Mapping[str, float]
) -> dict[str, object]:
    return {
        name: {"comparable": not reasons[name], "reasons": reasons[name], "run": own.get(name)}
        for name in row.figures
    }


def _listing(rows: Iterable["PublishedRow"]) -> str:
    def test_set(row: "PublishedRow") -> str:
        size = counted(row.rows, "row") if row.rows else "size not stated"
        facts = (row.dataset or "dataset not stated", row.split or "split not stated", size)
        return ", ".join(facts) + (f", {row.labels} labels" if row.labels else "")

    ordered = sorted(rows, key=lambda row: (row.dataset, not row.rows, test_set(row)))
    return "\n\n".join(_block(title, list(group)) for title, group in groupby(ordered, test_set))


def _beside(
    run: "StoredRun",
    own: Mapping[str, float],
    judged: Iterable[tuple["PublishedRow", Mapping[str, tuple[str, ...]]]],
    *,
    verbose: bool,
) -> str:
    groups: dict[tuple[str, ...], list[PublishedRow]] = {}
    for row, reasons in judged:
        for why in dict.fromkeys(reasons[name] for name in row.figures):
            figures = {name: value for name, value in row.figures.items() if reasons[name] == why}
            groups.setdefault(why, []).append(replace(row, figures=figures))
    ours = f"{run.summary.model.name} (this run)", own
    if not groups:
        return ""
    comparable = groups.pop((), [])
    blocks = [
        _block("Comparable", comparable, ours)
        if comparable
        else "No published figure compares with this run."
    ]
    if verbose:
        for why in sorted(groups, key=len):
            blocks.append(_block(f"Not comparable. {' '.join(why)}", groups[why], ours))
    elif groups:
        blocks.append(_reasons(groups))
    return "\n\n".join(blocks)


def _reasons(groups: Mapping[tuple[str, ...], list["PublishedRow"]]) -> str:
    """Give each reason once, with the number of figures that it rules out."""
    sizes = {why: sum(len(row.figures) for row in rows) for why, rows in groups.items()}
    counts: Counter[str] = Counter()
    for why, size in sizes.items():
        counts.update(dict.fromkeys(why, size))
    total = counted(sum(sizes.values()), "figure")
    title = f"Not comparable: {total}. A figure can have several reasons. --verbose lists them."
    lines = (f"  {reason} ({counted(n, 'figure')})" for reason, n in counts.most_common())
    return "\n".join([title, *lines])


def _block(title: str, rows: list["PublishedRow"], *ours: tuple[str, Mapping[str, float]]) -> str:
    metrics = list(dict.fromkeys(name for row in rows for name in row.figures))

    def values(figures: Mapping[str, float]) -> list[str]:
        return [f"{figures[name]:.2f}%" if name in figures else "" for name in metrics]

    origins = [
        ". ".join(
            filter(None, (row.source, row.extra_data and f"Extra data: {row.extra_data}", row.note))
        )
        or "No source is given"
        for row in rows
    ]
    numbers = {origin: i for i, origin in enumerate(dict.fromkeys(origins), 1)}
    cells = [["system", "recipe", "source", *metrics]]
    cells += [[name, "", "", *values(figures)] for name, figures in ours]
    for row, origin in zip(rows, origins, strict=True):
        name = f"{row.system} [strokes]" if row.input == "strokes" else row.system
        source = f"[{numbers[origin]}] {'primary' if row.primary else 'quoted'}"
        cells.append([name, row.recipe or "not stated", source, *values(row.figures)])
    notes = (f"[{number}] {origin}" for origin, number in numbers.items())
    return "\n".join([title, table(cells, left=3), *notes])
