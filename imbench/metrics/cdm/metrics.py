"""`cdm` and `cdm_exact`."""

from imbench.metrics.cdm.score import CdmScore
from imbench.metrics.metric import Metric, verdict
from imbench.metrics.pair import Pair


def _score(pair: Pair) -> CdmScore:
    assert pair.cdm, "The evidence for CDM was not gathered"
    return pair.cdm


CDM = Metric(
    "cdm",
    "Character Detection Matching: mean F1 of the symbols found in place",
    lambda pair: (_score(pair).f1, 1),
    evidence="boxes",
)
CDM_EXACT = verdict(
    "cdm_exact",
    "Character Detection Matching gives 1",
    lambda pair: _score(pair).f1 == 1,
    lambda pair: not _score(pair).reference_fault,
    "boxes",
)
