"""The metrics `cdm` and `cdm_exact`, and the scorer that renders the boxes which they compare."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial

from imbench.errors import SetupError
from imbench.latex.omnidocbench import cdm_texts
from imbench.latex.text_rules import Rules
from imbench.metrics.cdm.colouring import Coloured, colour
from imbench.metrics.cdm.documents import (
    CHINESE_FILES,
    INSTALL_CHINESE,
    Kind,
    document,
    kind_of,
    papers_for,
)
from imbench.metrics.cdm.matching import CdmScore, Layout, Ransac, compare, locate
from imbench.metrics.cdm.words import NoBoxesError
from imbench.metrics.evidence import Evidence, Tools, Workspace
from imbench.metrics.metric import Floats, Metric, verdict
from imbench.metrics.pair import Pair
from imbench.renderers.picture import Render
from imbench.renderers.renderer import Renderer, Tested, open_renderer
from imbench.renderers.tex.engine import has_files
from imbench.renderers.tex.toolchain import KNOWN_GOOD


@dataclass(frozen=True)
class Variant:
    """Two tools compute CDM. A variant holds all in which they differ."""

    texts: Callable[[Pair], tuple[str, str]]
    """This gives the reference and the prediction that the tool is handed."""
    formulas: Callable[[str, str], tuple[str, list[str]]]
    """This takes from those the reference's formula, and candidates of which the best counts."""
    ransac: Ransac
    tolerant: bool = False
    """If true, formulas go through OmniDocBench's tokeniser."""
    grows_paper: bool = False
    """If true, a formula that does not fit is set again on larger paper, and is never cropped
    beyond that paper's edge."""


VARIANTS: dict[Rules, Variant] = {
    "unimernet": Variant(
        lambda pair: (pair.printed_formula, pair.prediction_formula),
        lambda reference, prediction: (reference, [prediction]),
        Ransac(pixels=20, trials=50, seed=42),
    ),
    "omnidocbench": Variant(
        lambda pair: pair.written,
        cdm_texts,
        Ransac(pixels=30, trials=500, seed=2026, exhaustive=True),
        tolerant=True,
        grows_paper=True,
    ),
}


NO_CHINESE = f"Chinese text needs TeX's CJK package and its gkai font. {INSTALL_CHINESE}"
KNOWN_GOOD_CHINESE = KNOWN_GOOD + r"\mbox{面积}"

TextPair = tuple[str, str]
"""This is a reference and a prediction."""


class CdmScorer:
    """Get one from `open_cdm`. Threads may share it."""

    def __init__(
        self, stack: ExitStack, variant: Variant, jobs: int | None, tested: Tested | None
    ) -> None:
        self.variant, self._stack, self._lock = variant, stack, threading.Lock()
        self._open = partial(open_renderer, jobs=jobs, tested=tested)
        plain = stack.enter_context(self._open(document(endless=variant.grows_paper)))
        self._renderers: dict[Kind, Renderer] = {"plain": plain}
        self.describe, self.signature = plain.describe, plain.picture_signature()
        self.warm_up = plain.warm_up

    def typesets_alone(self) -> bool:
        return any(renderer.typesets_alone() for renderer in list(self._renderers.values()))

    @property
    def has_chinese(self) -> bool:
        return has_files(self._renderers["plain"].toolchain.tex, CHINESE_FILES)

    def renderer(self, kind: Kind) -> Renderer:
        """Return the renderer of one kind of formula, or raise SetupError if TeX lacks a file."""
        with self._lock:
            if kind not in self._renderers:
                if kind == "chinese" and not self.has_chinese:
                    raise SetupError(NO_CHINESE)
                template = document(kind, endless=self.variant.grows_paper)
                known_good = KNOWN_GOOD_CHINESE if kind == "chinese" else KNOWN_GOOD
                opened = self._open(template, known_good=known_good)
                self._renderers[kind] = self._stack.enter_context(opened)
            return self._renderers[kind]

    def submit(self, pairs: Iterable[TextPair]) -> Callable[[TextPair], CdmScore]:
        """Start on these pairs, and return a function that waits for the score of one."""
        formulas = {pair: self.variant.formulas(*pair) for pair in pairs}
        layouts = _Layouts(self, (f for one, others in formulas.values() for f in (one, *others)))

        def against(reference: Layout | str, prediction: Layout | str) -> CdmScore:
            if isinstance(reference, Layout) and isinstance(prediction, Layout):
                found = compare(reference, prediction, self.variant.ransac)
                cropped = reference.cropped or prediction.cropped
                return replace(found, cropped=True) if cropped else found
            first, second = (x if isinstance(x, str) else "" for x in (reference, prediction))
            return CdmScore(reference_fault=first, prediction_fault=second)

        def score(pair: TextPair) -> CdmScore:
            formula, candidates = formulas[pair]
            reference = layouts.get(formula)
            scores = (against(reference, layouts.get(candidate)) for candidate in candidates)
            return max(scores, key=lambda found: found.f1)

        return score

    def score(self, pairs: Sequence[TextPair]) -> list[CdmScore]:
        return list(map(self.submit(pairs), pairs))


@contextmanager
def open_cdm(
    jobs: int | None = None,
    variant: Variant = VARIANTS["unimernet"],
    tested: Tested | None = None,
) -> Iterator[CdmScorer]:
    """Open a scorer, or raise SetupError if TeX, a package or Ghostscript is missing or broken."""
    with ExitStack() as stack:
        yield CdmScorer(stack, variant, jobs, tested)


class _Layouts:
    """These are the layouts of one batch of formulas, which render in the background."""

    def __init__(self, scorer: CdmScorer, formulas: Iterable[str]) -> None:
        self._scorer = scorer
        self._coloured: dict[str, Coloured] = {}
        self._faults: dict[str, str] = {}
        for formula in dict.fromkeys(formulas):
            try:
                self._coloured[formula] = colour(formula, tolerant=scorer.variant.tolerant)
            except NoBoxesError as error:
                self._faults[formula] = str(error)
        self._papers = {f: papers_for(len(found.tokens)) for f, found in self._coloured.items()}
        """Each formula is being set on the first of its papers."""
        self._renders: dict[str, Callable[[], Render]] = {}
        self._submit(self._coloured)

    def get(self, formula: str) -> Layout | str:
        """Return the layout, or why there is none."""
        if not (coloured := self._coloured.get(formula)):
            return self._faults[formula]
        if self._needs_larger_paper(formula):
            self._grow()
        page = self._papers[formula][0].pixels if self._scorer.variant.grows_paper else None
        try:
            return locate(coloured.tokens, self._renders[formula](), page)
        except NoBoxesError as error:
            return str(error)

    def _grow(self) -> None:
        """Set again all that do not fit, together, since each TeX run has a cost of its own."""
        formulas: Iterable[str] = self._papers
        while formulas := list(filter(self._needs_larger_paper, formulas)):
            self._papers |= {formula: self._papers[formula][1:] for formula in formulas}
            self._submit(formulas)

    def _needs_larger_paper(self, formula: str) -> bool:
        paper, *larger = self._papers[formula]
        if not (self._scorer.variant.grows_paper and larger):
            return False
        render = self._renders[formula]()
        return render.boxes is not None and (bool(render.uncropped) or not paper.fits(render.boxes))

    def _submit(self, formulas: Iterable[str]) -> None:
        sources: defaultdict[Kind, dict[str, str]] = defaultdict(dict)
        for formula in formulas:
            source = self._papers[formula][0].holding(self._coloured[formula].source)
            sources[kind_of(formula)][formula] = source
        # A missing font stops the batch before any of it has started.
        for kind, renderer in [(kind, self._scorer.renderer(kind)) for kind in sources]:
            pending = renderer.submit(sources[kind].values())
            self._renders |= {f: partial(pending.wait, text) for f, text in sources[kind].items()}


def cdm_scorer(tools: Tools) -> CdmScorer:
    variant = VARIANTS[tools.reading.rules]
    return tools.keep("cdm", lambda: open_cdm(tools.settings.jobs, variant, tools.tested))


def _gather(pairs: Sequence[Pair], work: Workspace) -> Callable[[Pair], CdmScore]:
    scorer = cdm_scorer(work.tools)
    score = scorer.submit(map(scorer.variant.texts, pairs))
    return lambda pair: score(scorer.variant.texts(pair))


def _check_texts(texts: Sequence[str], tools: Tools) -> None:
    for kind in set(map(kind_of, texts)):
        cdm_scorer(tools).renderer(kind)


def _disagreement(statistics: Mapping[str, Floats]) -> str:
    if "tree_match" not in statistics:
        return ""
    scores = statistics["cdm" if "cdm" in statistics else "cdm_exact"][:, 0]
    rows = int(((scores == 1) & (statistics["tree_match"][:, 0] == 0)).sum())
    return f"Rows that CDM scores 1 and tree_match misses: {rows:,}." if rows else ""


BOXES: Evidence[CdmScore] = Evidence(
    "boxes",
    _gather,
    seconds=0.005,
    check=lambda tools: cdm_scorer(tools).renderer("plain").identity(pictures=True),
    check_texts=_check_texts,
    columns={"cdm_fault": lambda score: score.reference_fault or score.prediction_fault},
    flags={
        "no_boxes": lambda pair: bool(BOXES.of(pair).reference_fault),
        "cdm_cropped": lambda pair: BOXES.of(pair).cropped,
    },
    faults={
        "no_boxes": "References that give CDM no boxes, scored 0",
        "cdm_cropped": "Rows with a formula past the edge of CDM's page, scored on what is left",
    },
    error_labels={"cdm_fault": "CDM"},
    signature=lambda tools, _: cdm_scorer(tools).signature,
)
CDM = Metric(
    "cdm",
    "Character Detection Matching: mean F1 of the symbols found in place",
    lambda pair: (BOXES.of(pair).f1, 1),
    evidence=BOXES.name,
    version=3,
    note=_disagreement,
)
CDM_EXACT = verdict(
    "cdm_exact",
    "Character Detection Matching gives 1",
    lambda pair: BOXES.of(pair).f1 == 1,
    lambda pair: not BOXES.of(pair).reference_fault,
    BOXES.name,
    version=3,
    note=_disagreement,
)
