"""The Scorer is the one way from texts to scores. It checks its tools once, and keeps them."""

import logging
import os
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self, Unpack

from imbench.errors import InputError
from imbench.formats.memory_tables import has_columns
from imbench.formats.pages import Page, formulas_in
from imbench.manifests.dataset import Sample
from imbench.manifests.layouts.pages import page_rows
from imbench.manifests.official_graphs import official_graph, truth_fields
from imbench.metrics.catalog import EVIDENCE, MetricChoice, find_metrics
from imbench.metrics.evidence import SettingOptions, Settings, Tools, Workspace
from imbench.metrics.label_graphs import GRAPHS
from imbench.metrics.metric import Metric
from imbench.metrics.text import TOKENS
from imbench.plurals import counted
from imbench.progress import Progress
from imbench.protocols.protocol import Protocol, load_protocol
from imbench.renderers.sandbox.programs import INSTALL_TEX
from imbench.scoring.pages import MatchedPages, PageScores, match_pages, matching_signature
from imbench.scoring.pairing import ExtractChoice, as_matched, load_extractor, make_pairs, rows_of
from imbench.scoring.scores import Scores, Totals, pickled_by_value
from imbench.scoring.shard import Recipe, ScoredRows
from imbench.scoring.spreading import Cluster, score_rows

References = Iterable[str | Iterable[str]]
"""A row has one reference, or a list of accepted ones."""


def as_texts(items: Iterable[object], what: str) -> list[str]:
    texts = []
    for i, item in enumerate(_as_list(items, what)):
        if not isinstance(item, str):
            raise InputError(f"Item {i} of the {what} is {type(item).__name__}, not a string.")
        texts.append(str(item))
    return texts


def as_samples(references: References) -> list[Sample]:
    """Make a row of each reference, whose id is its place in the list."""
    samples = []
    for i, item in enumerate(_as_list(references, "references")):
        if not isinstance(item, Iterable):
            raise InputError(f"Item {i} of the references is {type(item).__name__}, not a string.")
        texts = [str(item)] if isinstance(item, str) else as_texts(item, f"references of row {i}")
        if not texts:
            raise InputError(f"There are no references of row {i}.")
        first, *others = texts
        samples.append(Sample(str(i), str(i), first, first, other_references=tuple(others)))
    return samples


def _as_list(items: object, what: str) -> list[object]:
    # A set has no order to pair by, and a DataFrame would give the names of its columns.
    misleading = isinstance(items, str | bytes | Mapping | Set) or has_columns(items)
    if misleading or not isinstance(items, Iterable):
        raise InputError(f"Give the {what} as a list of strings, not as {type(items).__name__}.")
    return list(items)


@dataclass
class _InOneProcess:
    """None of this survives pickling or a fork."""

    lock: threading.RLock = field(default_factory=threading.RLock)
    tools: Tools | None = None


class Scorer:
    """Score predictions against references, in memory. Use it for training loops and rewards.

    It may be pickled, forked and shared between threads. A large call uses every core. TeX is
    checked when it is first needed, which a `with` block does at once.

    Args:
        protocol: The name of a built-in protocol, or the path of your own.
        metrics: Names, `Metric` objects, functions or `FILE.py:NAME`. By default, the protocol's.
        pages: If set, predictions and references are whole pages of Markdown.
        extract: How the formula is taken from a model's text: "auto", "none" or a function.
        normalizer: A function that replaces the protocol's normaliser for the text metrics.
        normalize: Whether predictions are normalised: "auto", "always" or "never".
        rasterizer: "ghostscript", "imagemagick" or "poppler".
        jobs: The most cores to use. By default, all.

    Example:
        >>> with Scorer(metrics=["tree_score", "exact_match"]) as scorer:
        ...     scorer.score(["$x^2$", "a-b"], ["x^{2}", "a+b"]).rows["exact_match"]
        [True, False]
    """

    def __init__(
        self,
        protocol: str | os.PathLike[str] | Protocol = "standard",
        metrics: MetricChoice | Iterable[MetricChoice] | None = None,
        *,
        pages: bool = False,
        extract: ExtractChoice = "auto",
        normalizer: str | Callable[[str], str] | None = None,
        **settings: Unpack[SettingOptions],
    ) -> None:
        if not isinstance(protocol, Protocol):
            protocol = load_protocol(os.fspath(protocol))
        if normalizer is not None:
            protocol = replace(protocol, reading=protocol.reading.with_normalizer(normalizer))
        self.protocol, self.pages = protocol, pages
        chosen = protocol.metrics if metrics is None else find_metrics(metrics)
        left_out = (
            protocol.only_with_tex if metrics is None and not shutil.which("pdflatex") else ()
        )
        self.metrics: tuple[Metric, ...] = tuple(m for m in chosen if m.name not in left_out)
        self.notes = [
            f"{name} was left out, because it needs TeX. {INSTALL_TEX}" for name in left_out
        ]
        for note in self.notes:
            logging.getLogger("imbench").warning(note)
        self.recipe = Recipe(protocol, self.metrics, load_extractor(extract), Settings(**settings))
        self._label = self.recipe.label
        if pages:
            self._label += f" pages:{matching_signature(protocol.page_rules)}"
        self._totals = Totals(self.metrics, self._label, 0, {})

    def score(self, predictions: Iterable[str], references: References) -> Scores:
        """Score a batch, and leave the sums as they are.

        Args:
            predictions: The texts as the model wrote them.
            references: A formula for each prediction, or a list of accepted formulas.

        Returns:
            `scores` has each metric in percent, and `rows` its value for each pair. For pages,
            `rows` has a value for each formula of the truth, and `rewards` one for each page.
        """
        texts, samples = as_texts(predictions, "predictions"), as_samples(references)
        if len(texts) != len(samples):
            raise InputError(
                f"Got {counted(len(texts), 'prediction')} for {counted(len(samples), 'reference')}."
            )
        return (
            self._score_pages(texts, samples) if self.pages else self.score_samples(texts, samples)
        )

    def _score_pages(self, markdowns: list[str], truths: list[Sample]) -> PageScores:
        if any(truth.other_references for truth in truths):
            raise InputError("Give the truth of each page as one string of Markdown.")
        rules = self.protocol.page_rules
        rows = [
            row
            for truth in truths
            for row in page_rows(Page(truth.id, formulas_in(truth.reference)), rules)
        ]
        by_page = {truth.id: text for truth, text in zip(truths, markdowns, strict=True)}
        found = self.match_pages(by_page, rows)
        scores = self.score_samples(found.answers, found.samples)
        return PageScores(scores, self._label, found.pages, [truth.reference for truth in truths])

    def match_pages(self, texts: dict[str, str], samples: Sequence[Sample]) -> MatchedPages:
        """Give each row its answer. A user's extractor first takes each page from its text."""
        if (extractor := self.recipe.extractor).signature:
            texts = {page: extractor.find(text).formula for page, text in texts.items()}
        return match_pages(texts, samples, self.protocol.page_rules, self.recipe.settings.jobs)

    def update(self, predictions: Iterable[str], references: References) -> Scores:
        """Do what `score` does, and add the batch to the sums. Their memory does not grow.

        Example:
            >>> scorer = Scorer(metrics=["exact_match"])
            >>> for batch in (["x"], ["x"]), (["y"], ["z"]):
            ...     _ = scorer.update(*batch)
            >>> scorer.compute().scores
            {'exact_match': 50.0}
        """
        scores = self.score(predictions, references)
        self.merge(scores)
        return scores

    def merge(self, *others: "Totals | Scorer") -> None:
        """Add the sums of other Scorers or Totals, such as those of other processes."""
        totals = [other.compute() if isinstance(other, Scorer) else other for other in others]
        with self._here.lock:
            self._totals = sum(totals, self._totals)

    def compute(self) -> Totals:
        """Return what one pass over all the rows since the last `reset` would give."""
        return self._totals

    def reset(self) -> None:
        """Forget the sums, and keep the tools."""
        with self._here.lock:
            self._totals = Totals(self.metrics, self._label, 0, {})

    def score_samples(
        self,
        predictions: Sequence[str],
        samples: Sequence[Sample],
        recipe: Recipe | None = None,
        *,
        submitted: Sequence[object] = (),
        progress: Progress = lambda *_: None,
        cluster: Cluster | None = None,
    ) -> Scores:
        """Score a dataset's rows. `recipe` is this Scorer's, changed to ask for more."""
        recipe = recipe or self.recipe
        if samples and samples[0].page:
            recipe = replace(recipe, extractor=replace(recipe.extractor, find=as_matched))
        graphs = list(map(official_graph, samples)) if GRAPHS in recipe.evidence else []
        rows = rows_of(predictions, samples, submitted, graphs)
        with self._tools_in_use() as tools:
            scored = score_rows(
                recipe, rows, tools, cluster, lambda done: progress("score", done, len(rows))
            )
            fields = _signature_fields(recipe, scored, tools)
        if on_graphs := [m.name for m in recipe.metrics if m.evidence == GRAPHS.name]:
            truth = truth_fields(samples, graphs)
            for name in on_graphs:
                fields[name] |= truth
        if samples and samples[0].page:
            for own in fields.values():
                own["pages"] = matching_signature(self.protocol.page_rules)
            ways = scored.columns["answer_found"]
            ways[:] = [
                way if row.text else "not_found" for row, way in zip(rows, ways, strict=True)
            ]
        return Scores(recipe, predictions, samples, scored, fields)

    def score_extra(
        self,
        predictions: Sequence[str],
        samples: Sequence[Sample],
        metrics: Sequence[Metric],
        also: Iterable[str] = (),
    ) -> ScoredRows:
        """Score further rows on just these metrics, with this further evidence."""
        recipe = replace(self.recipe, metrics=tuple(metrics), also=frozenset(also))
        return self.score_samples(predictions, samples, recipe).details

    def render_ahead(
        self, predictions: Sequence[str], samples: Sequence[Sample], recipe: Recipe
    ) -> None:
        """Have TeX start, in the background, on rows that will be scored later."""
        rows = rows_of(predictions, samples)
        pairs = [pair for row in rows for pair in make_pairs(row, recipe.extractor)[1]]
        work = Workspace(self.tools)
        for kind in recipe.evidence:
            kind.gather(pairs, work)

    def check_references(self, samples: Sequence[Sample]) -> None:
        """Raise SetupError if one of these references needs something that this machine lacks."""
        references = [text for row in samples for text in (row.reference, row.render_reference)]
        for kind in self.recipe.evidence:
            kind.check_texts(references, self.tools)

    @property
    def tools(self) -> Tools:
        """Return this process's tools. The first call proves that they work, or raises."""
        here = self._here
        with here.lock:
            here.tools = here.tools or self.recipe.open_tools()
            return here.tools

    def close(self) -> None:
        """End the programs. The sums stay, and a later call starts the programs again."""
        here = self._here
        with here.lock:
            if here.tools:
                here.tools.close()
            here.tools = None

    def open(self) -> Self:
        """Prove that the tools work, or raise an `ImbenchError` that says how to mend them."""
        self.tools  # noqa: B018
        return self

    __enter__ = open

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _tools_in_use(self) -> Iterator[Tools]:
        with ExitStack() as stack:
            with self._here.lock:
                stack.enter_context((tools := self.tools).in_use())
            yield tools

    @property
    def _here(self) -> _InOneProcess:
        process = os.getpid()
        states: dict[int, _InOneProcess] = vars(self).setdefault("_by_process", {})
        # A forked child leaves its parent's entry as it is, locked or not.
        return states.get(process) or states.setdefault(process, _InOneProcess())

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_by_process"}

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return pickled_by_value(self)


def _signature_fields(
    recipe: Recipe, scored: ScoredRows, tools: Tools
) -> dict[str, dict[str, str]]:
    """Give the fields of each metric's signature, other than those of the data."""
    raised = {name for name, rows in scored.flags.items() if rows.any()}
    fields = {}
    for metric in recipe.metrics:
        own = fields[metric.name] = {"protocol": recipe.protocol.signature}
        if recipe.extractor.signature:
            own["extract"] = recipe.extractor.signature
        # A user's own metric may read the tokens, whatever else it asks for.
        for kind in [TOKENS] * bool(metric.digest) + [EVIDENCE[metric.evidence]]:
            own.update(kind.signature(tools, raised))
    return fields
