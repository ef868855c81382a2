"""A leaderboard's folder holds a page, its tables' exports, and a copy of each run's report."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from imbench.benchmark.store.run_folder import FORMAT, REPORT, read_json, write_json
from imbench.errors import InputError
from imbench.reports.leaderboard.boards import Board
from imbench.reports.leaderboard.latex import as_latex
from imbench.reports.leaderboard.markdown import as_markdown
from imbench.reports.leaderboard.overview import Overview, make_overview
from imbench.reports.leaderboard.page import INDEX, copy_report, write_index
from imbench.reports.leaderboard.record import EarlierRecord, figures_record, name_reports
from imbench.reports.leaderboard.spreadsheets import board_csv, overview_csv
from imbench.reports.leaderboard.tables import board_tables, overview_tables
from imbench.reports.run.page import write_report
from imbench.storage import replacing, scratch_of

RECORD = "leaderboard.json"
"""It marks the folder as a leaderboard, and lists the files that imbench may replace."""

_OURS = re.compile(r"(index|report-[a-z0-9-]+)\.html|(overview|table-[a-z0-9-]+)\.(csv|md|tex)")


def write_leaderboard(boards: Sequence[Board], out: Path, title: str) -> dict[str, Any]:
    """Write the site, and return what `leaderboard.json` holds."""
    earlier, overview = earlier_record(out), make_overview(boards)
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
