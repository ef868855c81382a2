"""`imbench compare`."""

import sys
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING

import click

from imbench.cli import completion
from imbench.cli.options import json_option
from imbench.cli.terminal import show, show_json, table

if TYPE_CHECKING:
    from imbench.comparing.gate import Comparison

_SHOWN = 10
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("baseline", type=click.Path(path_type=Path))
@click.argument("candidate", type=click.Path(path_type=Path))
@click.option(
    "--metric",
    "metrics",
    shell_complete=completion.metrics,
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
    from imbench.reports import comparison_formats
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
        show_json(comparison_formats.comparison_record(comparison))
    else:
        show(_describe(comparison))
    sys.exit(int(not comparison.passed))


def _describe(comparison: "Comparison") -> str:
    from imbench.reports import comparison_text
    from imbench.reports.escaping import visible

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
