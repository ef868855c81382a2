"""Read the validation rows, score the answers with imbench's metrics, and calibrate on them."""

from collections.abc import Sequence

from msgspec.structs import replace

from imbench.baselines.calibration import Calibration, fit_calibration
from imbench.baselines.checkpoint import Checkpoint
from imbench.baselines.reading import read
from imbench.baselines.search import Hypothesis
from imbench.baselines.torch_backend import TorchBackend
from imbench.baselines.training.corpus import Example
from imbench.latex.repair import repair
from imbench.scoring.scorer import Scorer
from imbench.scoring.scores import Scores

VALIDATED = ("token_edit", "bleu", "exact_match", "cer")
_BATCH = 32


def read_examples(
    model: Checkpoint, examples: Sequence[Example], beams: int = 1
) -> list[Hypothesis]:
    """Return the best answer to each example."""
    model.network.eval()
    backend, decoding = TorchBackend(model.network), model.settings.decoding
    order = sorted(range(len(examples)), key=lambda i: examples[i].pixels.size)
    answers: dict[int, Hypothesis] = {}
    for start in range(0, len(order), _BATCH):
        batch = order[start : start + _BATCH]
        # An untrained network loops, and would take most of the training's time doing so.
        enough = 2 * max(len(examples[i].tokens) for i in batch) + 10
        short = replace(decoding, beams=beams, max_tokens=min(decoding.max_tokens, enough))
        found = read(backend, [examples[i].pixels for i in batch], short)
        answers.update(zip(batch, (best for best, *_ in found), strict=True))
    return [answers[i] for i in range(len(examples))]


def validate(
    model: Checkpoint, examples: Sequence[Example], answers: Sequence[Hypothesis]
) -> dict[str, float]:
    """Return percentages. A reference keeps its own tokens, whether or not the model knows them."""
    texts = [" ".join(_words(model, answer)) for answer in answers]
    return _score(texts, examples, VALIDATED).scores


def calibrate(
    model: Checkpoint, examples: Sequence[Example], answers: Sequence[Hypothesis], beams: int
) -> Calibration:
    """An answer is right if, once repaired as in a run, it is the reference's formula."""
    texts = [" ".join(word.text for word in repair(_words(model, a), None)) for a in answers]
    right = _score(texts, examples, ["tree_match"]).rows["tree_match"]
    return fit_calibration(answers, right, beams)


def _words(model: Checkpoint, answer: Hypothesis) -> list[str]:
    return [model.vocabulary[token] for token in answer.tokens]


def _score(texts: list[str], examples: Sequence[Example], metrics: Sequence[str]) -> Scores:
    references = [" ".join(example.tokens) for example in examples]
    return Scorer("crohme", metrics, extract="none", normalize="never").score(texts, references)
