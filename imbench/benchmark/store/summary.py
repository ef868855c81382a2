"""This is the one definition of `summary.json`. Scores in it are percentages."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NoReturn, Self, get_args

from msgspec import field

from imbench.adapters.prediction import ANSWERED, FAILED, Status
from imbench.benchmark.store.provenance import Inference, ModelRecord
from imbench.formats.typed import Count, Finite, Record
from imbench.manifests.images.perturbations import Perturbation, parse_perturbation
from imbench.metrics.catalog import METRICS
from imbench.metrics.confidence import Confidence
from imbench.metrics.intervals import Interval
from imbench.metrics.label_free import LABEL_FREE
from imbench.metrics.metric import Metric, PerSample
from imbench.plurals import counted
from imbench.scoring.scores import Signature

LISTED_IDS = 200
"""A summary lists this many of each kind, so that it stays small enough to commit."""
IMAGE_FAULT = "The data's fault, not the model's: "
"""A row's error starts like this if its image could not be read, so the model never saw it."""
SAYS_RIGHT = (
    *("tree_match", "exact_match", "graph_match", "cdm_exact"),
    *("render_exact", "image_match", "image_match_no_space"),
)
"""Other built-in verdicts, such as `compile_rate` and `within_1`, also pass wrong formulas."""


class Listing(Record, frozen=True):
    count: Count
    ids: list[str]

    @classmethod
    def of(cls, ids: Sequence[str]) -> Self:
        return cls(len(ids), list(ids[:LISTED_IDS]))


class Score(Interval, frozen=True):
    signature: str
    lower_is_better: bool = False
    ceiling: Finite | None = None
    meaning: str | None = None
    per_sample: PerSample | None = None
    """Only a user's own metric has this and `meaning`, which stand in for its file."""


class PartScores(Record, frozen=True):
    n: Count
    metrics: dict[str, Interval]


class Subsets(Record, frozen=True):
    count: Count
    scores: dict[str, PartScores]
    pooled: dict[str, Finite]
    macro: dict[str, Finite]
    macro_by_attribute: dict[str, dict[str, Finite]] | None = None
    """Each attribute cuts the same rows in its own way. `macro` is then the mean of these means."""


class TrainingSplit(Record, frozen=True):
    n: Count
    digest: str


class Training(Record, frozen=True):
    """This says what the training data shares with the test rows, and scores the other rows."""

    data: str
    splits: dict[str, TrainingSplit]
    seen: Listing
    kinds: dict[str, Count]
    notes: list[str]
    unseen: PartScores


class Candidates(Record, frozen=True):
    verdict: str
    rows: Count
    """This many rows have more than their answer. The means are over them, and `top` over all."""
    top: dict[str, Interval]
    """For each k, this is the share of rows with a right candidate among their first k."""
    listed: Finite
    distinct: Finite
    distance: Finite
    """This is the token edits between two candidates of a row over the longer one's length."""


class Corrected(Record, frozen=True):
    """These are the scores against labels that errata have corrected."""

    file: str
    rows: Listing
    outside: Count
    """This many errata are for rows that a partial run lacks."""
    gained: Count
    lost: Count
    metrics: dict[str, Score]
    unused: tuple[str, ...] = ()
    """This has the line, id and fault of each correction that is no formula, and was left out."""


class SurplusFormula(Record, frozen=True):
    page: str
    formula: str


class Pages(Record, frozen=True):
    """A run on whole pages has this. Its `statuses`, `missing` and `failed` count pages."""

    n: Count
    rules: str
    statuses: dict[str, Count]
    missing: Listing
    failed: Listing
    not_found: Listing
    """These rows have no counterpart in a page that the system did write."""
    surplus: list[SurplusFormula]
    """These are the first displays that no reference took. `pages.parquet` has them all."""


class NormalizedRows(Record, frozen=True):
    references: Count
    predictions: Count


class TextReading(Record, frozen=True, kw_only=True):
    normalizer: str
    tokens: str
    style: str | None
    references_normalized: bool
    predictions_normalized: bool
    normalized_rows: NormalizedRows | None = None
    override: str | None
    unwrapped: Count


class Answers(Record, frozen=True):
    extract: str
    found: dict[str, Count]
    rows: dict[str, Listing]


class DatasetRecord(Record, frozen=True):
    name: str
    version: str
    split: str
    digest: str
    builtin: str
    licence: str
    citation: str
    named_by_suite: bool = False


class ProtocolRecord(Record, frozen=True):
    name: str
    version: int
    description: str
    digest: str
    """It is empty for a built-in protocol."""
    headline: str


class Latency(Record, frozen=True):
    """These are the seconds that an image waits for its answer."""

    p50: Finite
    p90: Finite
    p95: Finite
    p99: Finite
    mean: Finite


class ToolchainRecord(Record, frozen=True, kw_only=True):
    tex: str
    latex: str
    rasterizer: str | None = None
    drawing: str | None = None
    """This is set only if Ghostscript had to draw every page whole."""
    sandbox: str


class Summary(Record, frozen=True, kw_only=True):
    """A new key needs a default, so that the summaries that users have stored still open."""

    format: int
    n: Count
    statuses: dict[str, Count]
    failures: dict[str, Listing] = field(default_factory=dict)
    """These are the commonest causes of the model's errors and timeouts, each with its rows."""
    ids: dict[str, Listing]
    headline: str
    metrics: dict[str, Score]
    surplus: Count | None = None
    """On whole pages, this is the number of displays that no reference took."""
    pages: Pages | None = None
    subsets: Subsets | None
    training: Training | None
    errata: Corrected | None = None
    confidence: Confidence | None = None
    candidates: Candidates | None = None
    original: dict[str, Finite]
    original_rows: dict[str, Count]
    missed_by: str
    error_classes: dict[str, Count]
    style_only_misses: Count | None = None
    text: TextReading
    answers: Answers | None = None
    references: dict[str, Listing]
    notes: list[str]
    background_notes: list[str] = field(default_factory=list)
    """These `notes` ask nothing of the user, so the terminal shows them only with `--verbose`."""
    dataset: DatasetRecord
    protocol: ProtocolRecord
    model: ModelRecord
    inference: Inference | None = None
    partial: bool
    unlabelled: bool = False
    """If this is set, the data has no references, and no metric says anything of accuracy."""
    perturbation: str = ""
    """This is what `--perturb` was given, such as `jpeg=30`. It is empty for clean images."""
    predicted_by: str | None = None
    command: str
    latency: Latency | None
    usage: dict[str, Finite | int]
    toolchain: ToolchainRecord | None
    imbench: str
    python: str
    system: str
    finished: str

    @property
    def inputs(self) -> int:
        """Return how many images the model had: one for each page, or else for each row."""
        return self.pages.n if self.pages else self.n

    def rows_with(self, *statuses: Status) -> int:
        return sum(self.statuses.get(status, 0) for status in statuses)

    @property
    def answered_rows(self) -> int:
        return self.rows_with(*ANSWERED)

    @property
    def failed_rows(self) -> int:
        return self.rows_with(*FAILED)

    def signature(self, name: str) -> Signature:
        return Signature.parse(self.metrics[name].signature)

    @property
    def signed_perturbation(self) -> str:
        """Return the perturbation with its strength, whether that was given or the default."""
        return dict(self.signature(self.headline).fields).get("perturb", "")

    def applied_perturbation(self) -> Perturbation:
        """Return a perturbed run's perturbation at its own strength, whatever the default is."""
        signed = parse_perturbation(self.signed_perturbation)
        return replace(signed, by_default="=" not in self.perturbation)

    def metric(self, name: str) -> Metric | None:
        """Return a metric of the run, or None if the run lacks it or a later imbench added it.

        A user's own is rebuilt without its file. It can pool the stored statistics, which are
        always a ratio, but it cannot score new rows.
        """
        score = self.metrics.get(name)
        if score is None:
            return None
        if score.per_sample is None:
            return METRICS.get(name) or LABEL_FREE.get(name)
        return Metric(
            name,
            score.meaning or "",
            _no_statistics,
            per_sample=score.per_sample,
            lower_is_better=score.lower_is_better,
            digest=self.signature(name).version,
        )

    def contradictions(self) -> Iterator[str]:
        """Yield each way in which keys that have the right types disagree with one another."""
        n, names = self.n, self.metrics.keys()
        if not n or not n == sum(self.statuses.values()) == self.rows_with(*get_args(Status)):
            yield f"`statuses` does not account for its {counted(n, 'row')}"
        if (self.pages is None) != (self.surplus is None):
            yield "it has only one of `pages` and `surplus`"
        elif self.pages and len(self.pages.surplus) != min(self.surplus or 0, LISTED_IDS):
            yield "`surplus` is not the number that `pages` lists"
        if self.headline not in names:
            yield f"`metrics` lacks its headline, {self.headline}"
        for name in names:
            if not (name.isascii() and name.isidentifier()):
                yield f"no metric can be called {name!r:.60}"
            if not self._is_signed(name):
                yield f"{name} lacks its signature"
        if self.original.keys() != self.original_rows.keys():
            yield "`original` and `original_rows` name different metrics"
        if subsets := self.subsets:
            parts = [part.metrics.keys() for part in subsets.scores.values()]
            means = subsets.pooled, subsets.macro, *(subsets.macro_by_attribute or {}).values()
            if any(part != names for part in (*parts, *(mean.keys() for mean in means))):
                yield "`subsets` and `metrics` name different metrics"
        if self.training and self.training.unseen.metrics.keys() - names:
            yield "`training` and `metrics` name different metrics"
        if self.errata and self.errata.metrics.keys() != names:
            yield "`errata` and `metrics` name different metrics"

    def _is_signed(self, name: str) -> bool:
        try:
            return self.signature(name).metric == name
        except ValueError:
            return False


def _no_statistics(_: object) -> NoReturn:
    raise TypeError("A metric that was read from a summary cannot score new rows.")
