"""Write a leaderboard's folder: `index.html`, `leaderboard.json`, exports and reports."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from markupsafe import Markup

from imbench import __version__
from imbench.benchmark.store.run_folder import FORMAT, REPORT, read_json, write_json
from imbench.comparing.ranking import Standing
from imbench.errors import InputError
from imbench.formats.typed import Record, to_plain
from imbench.latex.encoding import to_bytes
from imbench.reports.leaderboard import boards, tables
from imbench.reports.leaderboard.boards import (
    Board,
    Owner,
    cost_headings,
    costs,
    listed,
    report_names,
    rounded,
    seeds_sentence,
)
from imbench.reports.leaderboard.exports import as_latex, as_markdown, board_csv, overview_csv
from imbench.reports.leaderboard.overview import Column, Overview, make_overview
from imbench.reports.leaderboard.tables import board_tables, overview_tables
from imbench.reports.run.report import write_report
from imbench.reports.writing import PLOTS, write_page
from imbench.storage import replacing, scratch_of


class _Signed(Record, frozen=True):
    signature: str


class _Seed(Record, frozen=True):
    seed: int
    report: str


class _Entry(Record, frozen=True):
    name: str
    scores: dict[str, _Signed]
    report: str
    seeds: tuple[_Seed, ...] = ()

    def reports(self) -> dict[int | None, str]:
        return {one.seed: one.report for one in self.seeds} if self.seeds else {None: self.report}


class _RecordedBoard(Record, frozen=True):
    title: str
    runs: tuple[_Entry, ...]


class EarlierRecord(Record, frozen=True):
    """Only this much is read from an earlier `leaderboard.json`."""

    files: tuple[str, ...] = ()
    tables: tuple[_RecordedBoard, ...] = ()


def name_reports(boards: Sequence[Board], earlier: EarlierRecord) -> dict[Path, str]:
    """Give the file name in the site of each run that has a report, by the run's folder."""
    before = {
        Owner.of(table.title, score.signature, entry.name, seed): report
        for table in earlier.tables
        for entry in table.runs
        for score in entry.scores.values()
        for seed, report in entry.reports().items()
        if report in earlier.files and report.startswith("report-")
    }
    owners = {
        run.folder: Owner.of(
            board.title,
            entry.scores[board.metric.name].signature,
            entry.name,
            run.summary.model.seed if len(entry.runs) > 1 else None,
        )
        for board in boards
        for entry in board.entries
        for run in entry.runs
        if (run.folder / REPORT).is_file()
    }
    return report_names(owners, before)


def figures_record(
    boards: Sequence[Board], overview: Overview, reports: Mapping[Path, str]
) -> dict[str, Any]:
    tables = [
        {"title": board.title, "ranked_by": board.metric.name}
        | ({"perturbation": board.perturbation} if board.perturbation else {})
        | {"runs": [_standing_record(standing, reports) for standing in board.standings]}
        for board in boards
    ]
    return {"tables": tables, "overview": list(overview.figures())}


def _standing_record(standing: Standing, reports: Mapping[Path, str]) -> dict[str, Any]:
    entry = standing.entry
    record = {
        "name": entry.name,
        "rank": standing.rank,
        "tied_with": standing.tied_with,
        "scores": to_plain(entry.scores),
        "extra_data": entry.extra_data,
        "unanswered": entry.unanswered,
        "milliseconds": entry.milliseconds,
        "report": reports.get(entry.runs[0].folder, ""),
    }
    if entry.by_page:
        record["by_page"] = {name: spread.mean for name, spread in entry.by_page.items()}
    if len(entry.runs) > 1:
        record["sd"] = {name: spread.sd for name, spread in entry.spreads.items()}
        record["seeds"] = [
            {
                "seed": run.summary.model.seed,
                "scores": {name: run.summary.metrics[name].value for name in entry.scores},
                "report": reports.get(run.folder, ""),
            }
            for run in entry.runs
        ]
    return record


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
        wording={f.__name__: f for f in (cost_headings, costs, listed, rounded, seeds_sentence)},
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
        for model, (_, drop) in drops.items()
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
        for _, drop in drops.values()
        if drop.model == model
    ]
    title = f"Points by which {column.boards[0].heading(column.metric.name, arrow=False)} worsens"
    return {"axis": {"title": title, "includes": [min(ends), max(ends)]}, "bars": bars}


def _speed_plot(colours: Mapping[str, int], board: Board) -> dict[str, object] | None:
    series = []
    for entry in board.entries:
        if time := entry.milliseconds:
            score = entry.scores[board.metric.name]
            note = f"{score.value:.2f}% in {boards.rounded(time)} ms. {entry.device}".strip()
            point = {"x": time, "y": score.value, "low": score.low, "high": score.high}
            look = {"style": "points", "colour": colours.get(entry.name)}
            series.append({"name": entry.name, **look, "points": [point | {"note": note}]})
    axes = {
        "x": {"title": "Median latency, ms (log scale)", "log": True},
        "y": {"title": f"{board.heading(board.metric.name)}, %"},
    }
    return {**axes, "series": series} if series else None


RECORD = "leaderboard.json"
"""It marks the folder as a leaderboard, and lists the files that imbench may replace."""

_OURS = re.compile(r"(index|report-[a-z0-9-]+)\.html|(overview|table-[a-z0-9-]+)\.(csv|md|tex)")


def write_leaderboard(
    boards: Sequence[Board], out: Path, title: str, overview: Overview | None = None
) -> dict[str, Any]:
    """Write the site, and return what `leaderboard.json` holds."""
    earlier, overview = earlier_record(out), overview or make_overview(boards)
    reports, exports = name_reports(boards, earlier), _exports(boards, overview)
    files = [INDEX, *exports, *reports.values()]
    _require_free(out, files, earlier.files)
    stale = sorted(set(earlier.files).difference(files))
    record = {"format": FORMAT, "files": files, **figures_record(boards, overview, reports)}
    # First, so that the same command can go on after an interruption.
    write_json(out / RECORD, record | {"files": files + stale})
    for name, text in exports.items():
        with replacing(out / name) as scratch:
            # Without a BOM, Excel misreads names that are not ASCII.
            marked = name.endswith(".csv") and not text.isascii()
            scratch.write_text(text, encoding="utf-8-sig" if marked else "utf-8")
    for board in boards:
        for run in board.runs:
            if run.folder in reports:
                if run.secrets:  # The report that an earlier imbench wrote shows them.
                    write_report(run)
                copy_report(run.folder / REPORT, out / reports[run.folder], title, board)
    write_index(out, title, boards, overview, reports)
    for name in stale:
        (out / name).unlink(missing_ok=True)
        scratch_of(out / name).unlink(missing_ok=True)
    write_json(out / RECORD, record)
    return record


def _exports(boards: Sequence[Board], overview: Overview) -> dict[str, str]:
    parts = [("overview", overview_csv(overview), list(overview_tables(overview)))]
    parts += [(f"table-{b.slug}", board_csv(b), list(board_tables(b))) for b in boards]
    return {
        f"{stem}.{suffix}": text
        for stem, csv, tables in parts
        for suffix, text in (("csv", csv), ("md", as_markdown(tables)), ("tex", as_latex(tables)))
    }


def earlier_record(out: Path) -> EarlierRecord:
    """Read what an earlier leaderboard owns. A folder that is something else is refused."""
    if not (out / RECORD).is_file():
        if out.exists() and (not out.is_dir() or set(out.iterdir()) - {scratch_of(out / RECORD)}):
            raise InputError(f"{out} exists and is not a leaderboard. Choose a new or empty --out.")
        return EarlierRecord()
    record = read_json(out / RECORD, EarlierRecord)
    if INDEX not in record.files:
        raise InputError(f"{out / RECORD} was not written by imbench. Choose another --out.")
    return EarlierRecord(tuple(filter(_OURS.fullmatch, record.files)), record.tables)


def _require_free(out: Path, wanted: Collection[str], ours: Collection[str]) -> None:
    if foreign := [name for name in wanted if name not in ours and (out / name).exists()]:
        raise InputError(f"{out / foreign[0]} is not the leaderboard's own. Move it away.")
