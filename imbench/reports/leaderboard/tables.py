"""These are a leaderboard's tables as a paper has them, before they are Markdown or LaTeX."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from imbench.comparing.standings.entries import Entry
from imbench.metrics.catalog import METRICS
from imbench.plurals import counted
from imbench.reports.leaderboard.boards import (
    Board,
    cost_headings,
    costs,
    metric_title,
    rounded,
    seeds_sentence,
)
from imbench.reports.leaderboard.overview import Column, Overview
from imbench.reports.published import Figures, Line

_PUBLISHED = "Published figures that compare, and the runs as those were computed; not ranked."


@dataclass(frozen=True)
class Cell:
    text: str = ""
    quoted: bool = False
    """If this is set, the text is a user's, and may hold anything."""
    bold: bool = False
    italic: bool = False
    metric: str = ""
    """A dataset's heading has this after its text."""


@dataclass(frozen=True)
class PaperTable:
    label: str
    title: str
    caption: str
    words: Sequence[Sequence[Cell]]
    """These columns say whose a row is, and the last has its name. Each starts with its heading."""
    figures: Sequence[Sequence[Cell]]
    extra_data: Sequence[str] = ()
    """This has what each row's model declared."""
    notes: Sequence[str] = ()


def overview_tables(overview: Overview) -> Iterator[PaperTable]:
    """Give the overview, and each dataset's drops."""
    if models := overview.models:
        figures = [_overview_column(column, models) for column in overview.columns]
        caption, extra = overview_caption(overview), [model.extra_data for model in models]
        words = [_column("Model", [model.name for model in models], quoted=True)]
        yield PaperTable("overview", "Overview", caption, words, figures + _costs(models), extra)
    for column in overview.datasets:
        if column.drops:
            yield drop_table(column)


def overview_caption(overview: Overview) -> str:
    columns = overview.columns
    sentences = ["Scores are percentages."]
    sentences.append(seeds_sentence([cell.runs for one in columns for cell in one.cells.values()]))
    if any(column.metric.lower_is_better for column in columns):
        sentences.append("↓: lower is better.")
    if any(column.best for column in columns):
        sentences.append("Bold: the best.")
    if any(column.tied for column in columns):
        sentences.append("Italic: not significantly worse (Holm-corrected p of 0.05 or more).")
    if any(column.by_page for column in columns):
        sentences.append("A figure by page is the mean over pages, and is not tested.")
    if any(model.rows_per_second for model in overview.models):
        sentences.append("Rows/s is as each run recorded it, on its own machine.")
    return " ".join(filter(None, sentences))


def column_metric(column: Column) -> str:
    title = metric_title(column.metric.name, column.metric.lower_is_better)
    return f"{title} by page" if column.by_page else title


def _overview_column(column: Column, models: Sequence[Entry]) -> list[Cell]:
    cells = (
        Cell(str(column.cells.get(name, "")), bold=name in column.best, italic=name in column.tied)
        for name in (model.name for model in models)
    )
    return [Cell(column.label, quoted=True, metric=column_metric(column)), *cells]


def drop_table(column: Column) -> PaperTable:
    drops = column.drops
    names = [name for name in column.cells if any(name in found for found in drops.values())]
    figures = [_column("Clean", [str(column.cells[name]) for name in names])]
    for perturbation, found in drops.items():
        cells = (Cell(str(found[name].spread) if name in found else "") for name in names)
        figures.append([Cell(perturbation, quoted=True, metric="Drop"), *cells])
    runs = [drop.spread.runs for found in drops.values() for drop in found.values()]
    caption = (
        f"{metric_title(column.metric.name)} on the clean images, and the points by which each "
        f"perturbation worsens it, against the clean run of the same seed. {seeds_sentence(runs)}"
    )
    label, title = f"drops:{column.boards[0].slug}", f"Robustness on {column.label}"
    return PaperTable(
        label, title, caption.strip(), [_column("Model", names, quoted=True)], figures
    )


def board_tables(board: Board) -> Iterator[PaperTable]:
    """Give a board's ranking, and the published figures that compare with it."""
    entries = board.entries
    figures = [
        [Cell(metric_title(name, name in board.lower_is_better))]
        + [_score(board, entry, name) for entry in entries]
        for name in board.best
    ]
    figures.insert(1, _column("95% interval", [e.scores[board.metric.name].span for e in entries]))
    for name in board.by_page:
        heading = f"{metric_title(name, name in board.lower_is_better)} by page"
        figures.append(_column(heading, [str(entry.by_page.get(name, "")) for entry in entries]))
    unanswered = [f"{sum(e.unanswered.values()):,}" if e.unanswered else "" for e in entries]
    times = [rounded(entry.milliseconds) for entry in entries]
    figures += [_column("Unanswered", unanswered), *_costs(entries), _column("Latency (ms)", times)]
    words = [
        _column("Rank", [standing.place for standing in board.standings]),
        _column("Model", [entry.name for entry in entries], quoted=True),
    ]
    filled = [column for column in figures if any(cell.text for cell in column[1:])]
    extra = [entry.extra_data for entry in entries]
    yield PaperTable(board.slug, board.title, _board_caption(board), words, filled, extra)
    if (published := board.published) and published.comparable:
        yield _published_table(board, published.comparable, published.left_out)


def _board_caption(board: Board) -> str:
    lower = ", where lower is better" if board.metric.lower_is_better else ""
    sentences = [
        f"Percentages of {counted(board.entries[0].summary.n, 'row')}, ranked by "
        f"{metric_title(board.metric.name)}{lower}.",
        seeds_sentence([len(entry.runs) for entry in board.entries]),
    ]
    if (wanted := board.passed_over) and any(wanted not in e.scores for e in board.entries):
        sentences.append(f"Not every run here was scored on {metric_title(wanted)}.")
    if len(board.entries) > 1:
        sentences.append(
            "A rank is one more than the number of models that are significantly better "
            "(Holm-corrected p below 0.05), and = marks a tie."
        )
    return " ".join(filter(None, sentences))


def _score(board: Board, entry: Entry, name: str) -> Cell:
    if name not in entry.scores:
        return Cell()
    return Cell(str(entry.spreads[name]), bold=board.is_best(entry, name))


def _published_table(board: Board, part: Figures, left_out: Mapping[str, str]) -> PaperTable:
    def source(line: Line) -> str:
        if not line.row:
            return "imbench"
        return f"[{part.origins[line.origin]}]" + ("" if line.row.primary else " quoted")

    words = [
        _column("Source", list(map(source, part.lines))),
        _column("System", [line.name for line in part.lines], quoted=True),
    ]
    figures = [
        _column(
            metric_title(metric, METRICS[metric].lower_is_better),
            [f"{x.figures[metric]:.2f}" if metric in x.figures else "" for x in part.lines],
        )
        for metric in part.metrics
    ]
    notes = [f"{name} is not listed. {reason}" for name, reason in left_out.items()]
    notes += [f"[{n}] {origin}".replace(" · ", "; ") for origin, n in part.origins.items()]
    extra = [line.extra_data for line in part.lines]
    return PaperTable(
        f"published:{board.slug}", board.title, _PUBLISHED, words, figures, extra, notes
    )


def _costs(entries: Sequence[Entry]) -> list[list[Cell]]:
    known = list(map(costs, entries))
    return [
        _column(heading, [one[heading][1] if heading in one else "" for one in known])
        for heading in cost_headings(entries)
    ]


def _column(heading: str, texts: Sequence[str], *, quoted: bool = False) -> list[Cell]:
    return [Cell(heading), *(Cell(text, quoted) for text in texts)]


def standing_rows(board: Board) -> list[list[str]]:
    """Give the short table that a terminal and a notebook show, with its header first."""
    lead = board.metric.name
    heads = [lead, "95% interval", *(f"{name} by page" for name in board.by_page)]
    if board.seeded:
        heads.append("seeds")
    rows = [["rank", "model", "extra data", *heads, "latency (ms)"]]
    for standing in board.standings:
        entry = standing.entry
        row = [standing.place, entry.name, entry.extra_data]
        row += [str(entry.spreads[lead]), entry.scores[lead].span]
        row += [str(entry.by_page.get(name, "")) for name in board.by_page]
        if board.seeded:
            row.append(str(len(entry.runs)))
        rows.append([*row, rounded(entry.milliseconds)])
    return rows
