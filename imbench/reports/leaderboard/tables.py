"""These are a leaderboard's tables as a paper has them, before they are Markdown or LaTeX."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from imbench.comparing.entries import ModelEntry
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
from imbench.reports.leaderboard.overview import Column, Overview, subset_title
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
    subset: str = ""

    @property
    def scope(self) -> str:
        return f"{self.text}, {self.subset}" if self.subset else self.text


def two_level_headings(heads: Sequence[Cell]) -> list[tuple[str, list[str]]]:
    """Give each upper heading with those under it, or nothing if no columns share a heading."""
    groups: list[tuple[str, list[str]]] = []
    for (text, has_metric), same in groupby(heads, lambda head: (head.text, bool(head.metric))):
        cells = list(same)
        if not has_metric:
            groups += [("", [text]) for _ in cells]
        elif cells[0].subset and len({cell.metric for cell in cells}) == 1:
            groups.append((f"{text}, {cells[0].metric}", [cell.subset for cell in cells]))
        else:
            for scope, part in groupby(cells, lambda cell: cell.scope):
                groups.append((scope, [cell.metric for cell in part]))
    return groups if len(groups) < len(heads) else []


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
        figures = [cells for column in overview.columns for cells in _figures(column, models)]
        caption, extra = overview_caption(overview), [model.extra_data for model in models]
        words = [_column("Model", [model.name for model in models], quoted=True)]
        yield PaperTable("overview", "Overview", caption, words, figures + _costs(models), extra)
    for column in overview.datasets:
        if column.drops:
            yield drop_table(column)


def overview_caption(overview: Overview) -> str:
    columns = [series for column in overview.columns for series in column.series]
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


def dataset_headings(column: Column) -> list[Cell]:
    """Give the heading of each of a dataset's series."""
    parted = any(series.subset for series in column.series)
    return [
        Cell(
            column.label,
            quoted=True,
            metric=one.title,
            subset=subset_title(one.subset) if parted else "",
        )
        for one in column.series
    ]


def _figures(column: Column, models: Sequence[ModelEntry]) -> Iterator[list[Cell]]:
    for head, series in zip(dataset_headings(column), column.series, strict=True):
        best, tied = series.best, series.tied
        cells = (
            Cell(str(series.cells.get(name, "")), bold=name in best, italic=name in tied)
            for name in (model.name for model in models)
        )
        yield [head, *cells]


def drop_table(column: Column) -> PaperTable:
    drops, metric = column.drops, column.metric.name
    names = [name for name in column.cells if any(name in found for found in drops.values())]
    clean = {entry.name: entry.spreads[metric] for entry in column.entries[""]}
    figures = [_column("Clean", [str(clean[name]) for name in names])]
    for perturbation, found in drops.items():
        scores = {name: entry.spreads[metric] for name, (entry, _) in found.items()}
        losses = {name: drop.spread for name, (_, drop) in found.items()}
        for heading, values in ("Score", scores), ("Drop", losses):
            cells = (Cell(str(values.get(name, ""))) for name in names)
            figures.append([Cell(perturbation, quoted=True, metric=heading), *cells])
    runs = [drop.spread.runs for found in drops.values() for _, drop in found.values()]
    caption = (
        f"{column.boards[0].heading(metric, arrow=False)} on clean and on perturbed images. "
        "A drop is the points by which "
        f"it worsens, against the clean run of the same seed. {seeds_sentence(runs)}"
    )
    label, title = f"drops:{column.boards[0].slug}", f"Robustness on {column.label}"
    return PaperTable(
        label, title, caption.strip(), [_column("Model", names, quoted=True)], figures
    )


def board_tables(board: Board) -> Iterator[PaperTable]:
    """Give a board's ranking, and the published figures that compare with it."""
    entries = board.entries
    figures = [
        [Cell(board.heading(name))] + [_score(board, entry, name) for entry in entries]
        for name in board.best
    ]
    figures.insert(1, _column("95% interval", [e.scores[board.metric.name].span for e in entries]))
    for name in board.by_page:
        heading = f"{board.heading(name)} by page"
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
        f"{board.heading(board.metric.name, arrow=False)}{lower}.",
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


def _score(board: Board, entry: ModelEntry, name: str) -> Cell:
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


def _costs(entries: Sequence[ModelEntry]) -> list[list[Cell]]:
    known = list(map(costs, entries))
    return [
        _column(heading, [one[heading][1] if heading in one else "" for one in known])
        for heading in cost_headings(entries)
    ]


def _column(heading: str, texts: Sequence[str], *, quoted: bool = False) -> list[Cell]:
    return [Cell(heading), *(Cell(text, quoted) for text in texts)]


def overview_rows(overview: Overview) -> Iterator[list[list[str]]]:
    """Give the terminal a table for each of the overview's upper headings, with its header."""
    for column in overview.columns:
        models = [model for model in overview.models if model.name in column.cells]
        figures = list(_figures(column, models))
        texts = iter([_with_sign(cell.text) for cell in cells[1:]] for cells in figures)
        for upper, lower in two_level_headings([cells[0] for cells in figures]):
            rows = zip((m.name for m in models), *(next(texts) for _ in lower), strict=True)
            yield [[upper, *lower], *map(list, rows)]


def _with_sign(figure: object) -> str:
    """Write `82.00% ± 0.50`. A terminal has no caption to say that these are percentages."""
    mean, space, deviation = str(figure).partition(" ")
    return mean and f"{mean}%{space}{deviation}"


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
        row += [_with_sign(entry.spreads[lead]), entry.scores[lead].span]
        row += [_with_sign(entry.by_page.get(name, "")) for name in board.by_page]
        if board.seeded:
            row.append(str(len(entry.runs)))
        rows.append([*row, rounded(entry.milliseconds)])
    return rows
