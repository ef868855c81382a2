"""The Scorer is the one way from texts to scores. It checks its tools once, and keeps them."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self, get_args

from imbench.errors import InputError
from imbench.latex.reading import Choice
from imbench.manifests.dataset import Sample
from imbench.metrics.catalog import EVIDENCE, MetricChoice, evidence_for, find_metrics
from imbench.metrics.metric import Metric
from imbench.metrics.tokens import TOKENS
from imbench.metrics.tools import Tools
from imbench.plurals import counted
from imbench.progress import Progress
from imbench.protocols.protocol import Protocol, load_protocol
from imbench.renderers.renderer import RemoteRenderer
from imbench.scoring.extraction import ExtractChoice, load_extractor
from imbench.scoring.gathering import gathering, pair_rows, score_rows
from imbench.scoring.scores import ScoredRows, Scores, version_of
from imbench.scoring.texts import References, as_samples, as_texts, require_count
from imbench.scoring.totals import Totals, pickled_by_value


@dataclass
class _InOneProcess:
    """None of this survives pickling or a fork."""

    lock: threading.RLock = field(default_factory=threading.RLock)
    tools: Tools | None = None
    remote: RemoteRenderer | None = None


class Scorer:
    """A Scorer scores predictions against references, in memory.

    It may be pickled, forked and shared between threads. TeX is checked when it is first needed,
    which a `with` block does at once.
    """

    def __init__(
        self,
        protocol: str | os.PathLike[str] | Protocol = "standard",
        metrics: MetricChoice | Iterable[MetricChoice] | None = None,
        *,
        extract: ExtractChoice = "auto",
        normalize: Choice = "auto",
        normalizer: str | Callable[[str], str] | None = None,
        rasterizer: str = "ghostscript",
        jobs: int | None = None,
    ) -> None:
        if normalize not in get_args(Choice):
            raise InputError(f"normalize is {normalize!r}. Choose auto, always or never.")
        jobs = require_count("jobs", jobs, 1, 1024)
        if not isinstance(protocol, Protocol):
            protocol = load_protocol(os.fspath(protocol))
        if protocol.digest:
            reading = replace(protocol.reading, text_commands=protocol.macros.text_commands)
            protocol = replace(protocol, reading=reading)
        if normalizer is not None:
            protocol = replace(protocol, reading=protocol.reading.with_normalizer(normalizer))
        self.protocol, self.extractor = protocol, load_extractor(extract)
        self.metrics: tuple[Metric, ...] = (
            protocol.metrics if metrics is None else find_metrics(metrics)
        )
        self.normalize, self.rasterizer, self.jobs = normalize, rasterizer, jobs
        own = protocol.reading.own_normalizer
        recipe = [
            *(f"{metric.name}@{version_of(metric)}" for metric in self.metrics),
            *(protocol.signature, self.extractor.signature, own.label if own else ""),
            *(normalize, rasterizer),
        ]
        self.recipe = " ".join(filter(None, recipe))
        """Two Scorers that agree in this give the same scores."""
        self._totals = Totals(self.metrics, self.recipe, 0, {})

    def score(self, predictions: Iterable[str], references: References) -> Scores:
        """Score each prediction against its reference, or against the best of a list of them."""
        texts, samples = as_texts(predictions, "predictions"), as_samples(references)
        if len(texts) != len(samples):
            raise InputError(
                f"Got {counted(len(texts), 'prediction')} for {counted(len(samples), 'reference')}."
            )
        return self.score_samples(texts, samples)

    def update(self, predictions: Iterable[str], references: References) -> Scores:
        """Score a batch and add it to the sums, which take the same memory however many rows."""
        scores = self.score(predictions, references)
        self.merge(scores)
        return scores

    def merge(self, *others: "Totals | Scorer") -> None:
        """Add the sums of other Scorers, such as those of other processes."""
        totals = [other.compute() if isinstance(other, Scorer) else other for other in others]
        with self._here.lock:
            self._totals = sum(totals, self._totals)

    def compute(self) -> Totals:
        """Return what one pass over all the rows since the last `reset` would give."""
        return self._totals

    def reset(self) -> None:
        """Forget the sums, and keep the tools."""
        with self._here.lock:
            self._totals = Totals(self.metrics, self.recipe, 0, {})

    def score_samples(
        self,
        predictions: Sequence[str],
        samples: Sequence[Sample],
        also: Iterable[str] = (),
        progress: Progress | None = None,
    ) -> Scores:
        """Score a dataset's rows. `also` names evidence to gather that no metric asks for."""
        kinds = evidence_for(self.metrics, also)

        def advance(done: int) -> None:
            if progress:
                progress("score", done, len(samples))

        with self._using_tools() as tools:
            details = score_rows(
                predictions, samples, self.metrics, kinds, self.extractor, tools, advance
            )
            return self._signed(details, tools)

    def _signed(self, details: ScoredRows, tools: Tools) -> Scores:
        raised = {name for name, rows in details.flags.items() if rows.any()}
        common = {"protocol": self.protocol.signature}
        if self.extractor.signature:
            common["extract"] = self.extractor.signature
        fields = {}
        for metric in self.metrics:
            # A user's own metric may read the tokens, whatever else it asks for.
            signed = (
                [TOKENS, EVIDENCE[metric.evidence]]
                if metric.digest
                else [EVIDENCE[metric.evidence]]
            )
            fields[metric.name] = dict(common)
            for kind in signed:
                fields[metric.name].update(kind.signature(tools, raised))
        return Scores(self.metrics, self.recipe, details, fields)

    def examine(
        self,
        predictions: Sequence[str],
        samples: Sequence[Sample],
        metrics: Sequence[Metric],
        also: Iterable[str] = (),
    ) -> ScoredRows:
        """Score further rows on just these metrics, with no totals and no signatures."""
        kinds = evidence_for(metrics, also)
        with self._using_tools() as tools:
            return score_rows(
                predictions, samples, metrics, kinds, self.extractor, tools, lambda _: None
            )

    def start_on(
        self, predictions: Sequence[str], samples: Sequence[Sample], also: Iterable[str] = ()
    ) -> None:
        """Have TeX start on rows that will be scored later."""
        pairs = [pair for _, row in pair_rows(predictions, samples, self.extractor) for pair in row]
        with gathering(evidence_for(self.metrics, also), pairs, self.tools):
            pass

    def check_references(self, samples: Sequence[Sample]) -> None:
        """Raise SetupError if one of these references needs something that this machine lacks."""
        references = [text for row in samples for text in (row.reference, row.render_reference)]
        for kind in evidence_for(self.metrics):
            kind.check_texts(references, self.tools)

    @property
    def tools(self) -> Tools:
        """Return this process's tools. The first call proves that they work, or raises."""
        here = self._here
        with here.lock:
            if not here.tools:
                settings = self.normalize, self.rasterizer, self.jobs, here.remote
                tools = Tools(self.protocol, self.protocol.reading, *settings)
                try:
                    for kind in evidence_for(self.metrics):
                        kind.check(tools)
                except BaseException:
                    tools.close()
                    raise
                here.tools = tools
            return here.tools

    @contextmanager
    def _using_tools(self) -> Iterator[Tools]:
        """Yield the tools. If another thread closes them, they stay open until the block ends."""
        with ExitStack() as stack:
            with self._here.lock:
                tools = self.tools
                stack.enter_context(tools.in_use())
            yield tools

    def render_on(self, remote: RemoteRenderer | None) -> None:
        """Hand TeX's work to other machines from now on, or take it back."""
        self.close()
        self._here.remote = remote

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
