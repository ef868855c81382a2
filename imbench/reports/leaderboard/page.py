"""`index.html` is a leaderboard's page, and each copy of a report links back to it."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from markupsafe import Markup

from imbench import __version__
from imbench.latex.text import to_bytes
from imbench.reports.leaderboard import tables, wording
from imbench.reports.leaderboard.boards import Board
from imbench.reports.leaderboard.overview import Column, Overview
from imbench.reports.page import PLOTS, write_page
from imbench.storage import replacing

INDEX = "index.html"

_COLOURS = 8
_LOOKS = 24
"""A point has one of eight colours and one of three shapes."""
_BACK = Markup('<main><nav aria-label="Leaderboard"><a href="{}#table={}">← {}: {}</a></nav>')


def write_index(
    out: Path, title: str, boards: Sequence[Board], overview: Overview, reports: Mapping[Path, str]
) -> None:
    dropped = [m for column in overview.datasets for drops in column.drops.values() for m in drops]
    timed = [entry.name for board in boards for entry in board.entries if entry.milliseconds]
    # A model has one colour on the whole page. Bars have no shapes, so their models choose first.
    colours = {name: n for n, name in enumerate(dict.fromkeys([*sorted(dropped), *sorted(timed)]))}
    write_page(
        out / INDEX,
        "leaderboard.html",
        (*PLOTS, "address.js", "leaderboard.js", "leaderboard.css"),
        title=title,
        boards=boards,
        overview=overview,
        reports=reports,
        tables=tables,
        wording=wording,
        drop_plot=partial(_drop_plot, overview, colours),
        speed_plot=partial(_speed_plot, colours if len(colours) <= _LOOKS else {}),
        version=__version__,
    )


def copy_report(source: Path, target: Path, title: str, board: Board) -> None:
    link = to_bytes(_BACK.format(INDEX, board.slug, title, board.title))
    with replacing(target) as scratch:
        scratch.write_bytes(source.read_bytes().replace(b"<main>", link, 1))


def _drop_plot(overview: Overview, colours: Mapping[str, int], column: Column) -> dict[str, object]:
    every = [
        (model, drop.interval)
        for dataset in overview.datasets
        for drops in dataset.drops.values()
        for model, drop in drops.items()
    ]
    ends = [end for _, interval in every for end in (interval.low, interval.value, interval.high)]
    # With more models than colours, a legend could not tell them apart.
    coloured = len({model for model, _ in every}) <= _COLOURS
    bars = [
        {
            "label": perturbation if coloured else f"{perturbation}: {model}",
            "series": model if coloured else "",
            "colour": colours[model] if coloured else 0,
            "value": drop.interval.value,
            "low": drop.interval.low,
            "high": drop.interval.high,
            "text": f"{drop.interval.value:.2f}",
        }
        for perturbation, drops in column.drops.items()
        for model in column.cells
        if (drop := drops.get(model))
    ]
    title = f"Points by which {column.metric.name} worsens"
    return {"axis": {"title": title, "includes": [min(ends), max(ends)]}, "bars": bars}


def _speed_plot(colours: Mapping[str, int], board: Board) -> dict[str, object] | None:
    series = []
    for entry in board.entries:
        if time := entry.milliseconds:
            score = entry.scores[board.metric.name]
            note = f"{score.value:.2f}% in {wording.rounded(time)} ms. {entry.device}".strip()
            point = {"x": time, "y": score.value, "low": score.low, "high": score.high}
            look = {"style": "points", "colour": colours.get(entry.name)}
            series.append({"name": entry.name, **look, "points": [point | {"note": note}]})
    axes = {
        "x": {"title": "Median latency, ms (log scale)", "log": True},
        "y": {"title": f"{board.metric.name}, %"},
    }
    return {**axes, "series": series} if series else None
