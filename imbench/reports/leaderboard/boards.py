"""Build a leaderboard's ranked tables (boards), with their headings and file names."""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path, PurePath

from imbench.comparing import metric_names
from imbench.comparing.comparability import paired_pages, place
from imbench.comparing.entries import ModelEntry
from imbench.comparing.ranking import Ranking, rank_runs, require_scored
from imbench.metrics.catalog import METRICS, MetricChoice
from imbench.plurals import counted
from imbench.protocols.published import PublishedRow, load_published
from imbench.reports.published import Published, set_beside
from imbench.scoring.scores import Signature
from imbench.storage import real_path

_log = logging.getLogger(__name__)

_TITLES = {
    "bleu": "BLEU",
    "cer": "CER",
    "cdm": "CDM",
    "cdm_exact": "CDM exact",
    "char_distance": "Character distance",
    "image_match_no_space": "Image match, no spaces",
    "within_1": "≤1 error",
    "within_2": "≤2 errors",
    "within_3": "≤3 errors",
}


def metric_title(name: str, lower_is_better: bool = False, *, own: bool = False) -> str:
    """Name a metric as a paper's heading would. A user's `own` may have a built-in one's name."""
    known = "" if own or name not in METRICS else METRICS[name].title or _TITLES.get(name)
    title = known or name.replace("_", " ").strip().capitalize()
    return f"{title} ↓" if lower_is_better else title


def column_names(
    choices: MetricChoice | Iterable[MetricChoice], scored: Collection[str]
) -> tuple[str, ...]:
    """Name the metrics that were chosen by name or by heading, as in `ExpRate,<=1,cer`."""

    def spelling(text: str) -> str:
        return "".join(text.lower().replace("≤", "<=").split())

    headed = {spelling(metric_title(name)): name for name in METRICS}
    names = (n if n in scored else headed.get(spelling(n), n) for n in metric_names(choices))
    return tuple(dict.fromkeys(names))


def listed(names: Sequence[str], most: int = 2) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def seeds_sentence(runs: Collection[int]) -> str:
    """Say what ± means, given how many runs each figure has. With no seeds, say nothing."""
    if not (pooled := sorted({n for n in runs if n > 1})):
        return ""
    seeds = f"{pooled[0]} to {pooled[-1]}" if pooled[1:] else pooled[0]
    single = " A figure without it is one run." if 1 in runs else ""
    return f"Mean ± sample standard deviation over {seeds} seeds.{single}"


def costs(entry: ModelEntry) -> dict[str, tuple[float, str]]:
    """Give the size and the throughput, where known, as a number and a text by heading."""
    found: dict[str, tuple[float, str]] = {}
    if size := entry.parameters:
        units = (10**9, "B"), (10**6, "M"), (10**3, "K"), (1, "")
        scale, unit = next(pair for pair in units if float(f"{size:.3g}") >= pair[0])
        found["Parameters"] = size, f"{size / scale:.3g}{unit}"
    if speed := entry.rows_per_second:
        found["Pages/s" if entry.summary.pages else "Rows/s"] = speed, rounded(speed)
    return found


def cost_headings(entries: Sequence[ModelEntry]) -> list[str]:
    return sorted({heading for entry in entries for heading in costs(entry)})


def rounded(value: float | None) -> str:
    """Print a time or a speed to about three digits."""
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.3f}"


_LONGEST = 60


@dataclass(frozen=True)
class Owner:
    """A report belongs to one seed of one entry on one test set."""

    table: str
    """This is the table's title without its number, which depends on the other tables."""
    data: str
    name: str
    seed: int | None
    """An entry of one run needs none."""

    @classmethod
    def of(cls, title: str, signature: str, name: str, seed: int | None) -> "Owner":
        data = signature.partition("|data:")[2].partition("|")[0]
        return cls(re.sub(r", table \d+$", "", title), data, name, seed)


def table_slug(title: str, taken: Collection[str]) -> str:
    slug = _slug(title)
    if slug in taken or len(slug) >= _LONGEST - 1 or not title.isascii():
        return f"{slug}-{_digest(title)}"
    return slug


def report_names(owners: Mapping[Path, Owner], earlier: Mapping[Owner, str]) -> dict[Path, str]:
    """Name the report of each run's folder. An owner keeps the name that it had `earlier`."""
    runs_of, alike = Counter(owner.name for owner in owners.values()), Counter(owners.values())
    names = {}
    for folder, owner in owners.items():
        slug = _slug(owner.name)
        plain = f"report-{slug}.html"
        if alike[owner] > 1:
            names[folder] = f"report-{slug}-{_digest(str(real_path(folder)))}.html"
        elif owner in earlier:
            names[folder] = earlier[owner]
        elif slug == owner.name and runs_of[slug] == 1 and plain not in earlier.values():
            names[folder] = plain
        else:
            names[folder] = f"report-{slug}-{_digest(*astuple(owner))}.html"
    return names


def _slug(text: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))[:_LONGEST].strip("-") or "unnamed"


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Board(Ranking):
    slug: str
    title: str
    dataset: str
    split: str
    facts: str
    apart: str
    """This says why these runs are not in an earlier table that looks like theirs."""
    best: dict[str, float]
    """This has the best value of each metric that is shown, the ranking one first."""
    chosen: list[str]
    """The overview shows these metrics."""
    subsets: bool
    """This says whether the overview shows the dataset's subsets too."""
    lower_is_better: set[str]
    published: Published | None

    @property
    def scope(self) -> str:
        return f"{self.facts} Ranked apart: {self.apart}." if self.apart else self.facts

    @property
    def perturbation(self) -> str:
        return self.entries[0].summary.perturbation

    @property
    def seeded(self) -> bool:
        return any(len(entry.runs) > 1 for entry in self.entries)

    @property
    def by_page(self) -> list[str]:
        """List the metrics that are shown with their mean by page too."""
        return [name for name in self.best if any(name in one.by_page for one in self.entries)]

    def heading(self, name: str, *, arrow: bool = True) -> str:
        own = any(e.scores[name].per_sample for e in self.entries if name in e.scores)
        return metric_title(name, arrow and name in self.lower_is_better, own=own)

    def is_best(self, entry: ModelEntry, name: str) -> bool:
        """Tell whether an entry leads on a metric that another has too."""
        contested = sum(name in other.scores for other in self.entries) > 1
        return contested and entry.scores[name].value == self.best[name]


def rank_boards(
    runs: Iterable[Path],
    metric: MetricChoice | None,
    columns: Sequence[MetricChoice],
    published: Sequence[Path],
    *,
    subsets: bool = False,
) -> list[Board]:
    """Rank the runs in these folders. `columns` picks the other metrics, and the default is all."""
    rankings, rows = rank_runs(runs, metric), load_published(published)
    ranked = [run for ranking in rankings for run in ranking.runs]
    scored = {name for run in ranked for name in run.summary.metrics}
    wanted = column_names(columns, scored) if columns else ()
    require_scored(wanted, ranked, "--columns")
    if subsets and not any(run.summary.subsets for run in ranked):
        _log.warning("No run's data has subsets, so only the totals are shown.")
    if wanted and metric is not None and (lead := metric_names(metric)[0]) not in wanted:
        wanted = (lead, *wanted)
    boards: list[Board] = []
    for ranking in rankings:
        boards.append(_board(ranking, boards, wanted, rows, subsets))
    return boards


def _board(
    ranking: Ranking,
    earlier: Sequence[Board],
    wanted: Sequence[str],
    rows: Sequence[PublishedRow],
    subsets: bool,
) -> Board:
    summary, placed = ranking.runs[0].summary, place(ranking.runs[0])
    dataset = _dataset_name(ranking)
    split = placed.split if placed else summary.dataset.split
    title = f"{dataset} ({split}), protocol {summary.protocol.name}"
    if summary.perturbation:
        title += f", perturbed by {summary.perturbation}"
    first = next((board for board in earlier if _looks_like(board, title)), None)
    if summary.model.reads == "strokes":
        title += ", from strokes"
    if summary.partial:
        title += ", partial"
    if repeats := sum(board.title.partition(", table ")[0] == title for board in earlier):
        title += f", table {repeats + 1}"
    scores = [pair for entry in ranking.entries for pair in entry.scores.items()]
    lower = {name for name, score in scores if score.lower_is_better}
    present = [name for name, _ in scores]
    shown = [name for name in wanted if name in present] if wanted else present
    return Board(
        ranking.metric,
        ranking.standings,
        ranking.passed_over,
        slug=table_slug(title, {board.slug for board in earlier}),
        title=title,
        dataset=dataset,
        split=split,
        facts=" ".join(_facts(ranking, dataset)),
        apart=next(_differences(ranking, first)) if first else "",
        best={
            name: (min if name in lower else max)(s.value for n, s in scores if n == name)
            for name in dict.fromkeys([ranking.metric.name, *shown])
        },
        chosen=shown if wanted and shown else [ranking.metric.name],
        subsets=subsets,
        lower_is_better=lower,
        published=None if summary.perturbation else set_beside(ranking.entries, rows),
    )


def _dataset_name(ranking: Ranking) -> str:
    """Prefer a name that someone gave the data, then a published test set's, then a file's."""
    datasets = [run.summary.dataset for run in ranking.runs]
    if named := [dataset.name for dataset in datasets if dataset.named_by_suite]:
        return named[0]
    if given := [dataset.name for dataset in datasets if dataset.builtin or dataset.version]:
        return given[0]
    if placed := place(ranking.runs[0]):
        return placed.dataset
    return min((one.name for one in datasets), key=is_file_name)


def is_file_name(name: str) -> bool:
    return PurePath(name).suffix[1:].isalpha()


def _looks_like(board: Board, title: str) -> bool:
    return board.title.removesuffix(", partial").removesuffix(", from strokes") == title


def _facts(ranking: Ranking, dataset: str) -> Iterator[str]:
    summary = ranking.runs[0].summary
    yield (
        f"{'The first ' if summary.partial else ''}{counted(summary.n, 'row')} of "
        f"{dataset}, digest {summary.dataset.digest[:8]}."
    )
    if summary.unlabelled:
        yield "The images have no labels, so this ranking says nothing of accuracy."
    if wanted := ranking.passed_over:
        yield _why_not_by(wanted, ranking)
    seeds = [(run.summary.model.name, run.summary.model.seed) for run in ranking.runs]
    repeated = (pair for pair in seeds if pair[1] is not None and seeds.count(pair) > 1)
    for name, seed in dict(repeated).items():
        if len({other for model, other in seeds if model == name}) > 1:
            yield f"Seed {seed} of {name} is here more than once, so its runs are not one entry."


def _why_not_by(wanted: str, ranking: Ranking) -> str:
    names = [entry.name for entry in ranking.entries if wanted not in entry.scores]
    if wanted == ranking.runs[0].summary.protocol.headline:
        wanted += ", the protocol's headline"
    if not names:
        return f"With --metrics, {ranking.metric.name} was put before {wanted}."
    if len(names) == len(ranking.entries):
        return f"These runs were not scored on {wanted}."
    return f"{listed(names)} {'were' if names[1:] else 'was'} not scored on {wanted}."


def _differences(ranking: Ranking, first: Ranking) -> Iterator[str]:
    run, other = ranking.runs[0], first.runs[0]
    if run.summary.partial:
        yield "These runs were cut short by --limit"
    if run.summary.model.reads != other.summary.model.reads:
        yield f"These models read {run.summary.model.reads}, not {other.summary.model.reads}"
    if run.summary.dataset.digest != other.summary.dataset.digest:
        if paired_pages(run) and paired_pages(other):
            yield "Matching gave these systems other pairs, so there is no paired test"
        what = "ids, references or images" if run.summary.n == other.summary.n else "rows"
        yield f"This copy of the data has other {what}. One --data would rank the runs together"
    theirs = _signatures(first)
    for name, signature in _signatures(ranking).items():
        if parts := list(signature.differences(theirs.get(name, signature))):
            mine, others = (
                ", ".join(sorted(filter(None, side))) for side in zip(*parts, strict=True)
            )
            yield f"The signature of {name} has {mine or 'nothing'} for {others or 'nothing'}"
    yield "These runs were scored on other metrics"


def _signatures(ranking: Ranking) -> dict[str, Signature]:
    summaries = (run.summary for run in ranking.runs)
    return {name: summary.signature(name) for summary in summaries for name in summary.metrics}
