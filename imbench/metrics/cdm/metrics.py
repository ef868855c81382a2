"""The boxes of a formula's symbols are the evidence for `cdm` and `cdm_exact`."""

from collections.abc import Callable, Mapping, Sequence

from imbench.metrics.cdm.documents import kind_of
from imbench.metrics.cdm.matching import CdmScore
from imbench.metrics.cdm.scorer import VARIANTS, CdmScorer, open_cdm
from imbench.metrics.evidence import Evidence, Tools, Workspace
from imbench.metrics.metric import Floats, Metric, verdict
from imbench.metrics.pair import Pair


def cdm_scorer(tools: Tools) -> CdmScorer:
    variant = VARIANTS[tools.reading.rules]
    return tools.keep("cdm", lambda: open_cdm(tools.settings.jobs, variant))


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
