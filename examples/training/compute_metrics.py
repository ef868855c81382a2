"""This `compute_metrics` has a transformers trainer report imbench's scores.

This is for an encoder-decoder. For a decoder-only model, such as Qwen-VL, add decoder_only.py.

Seq2SeqTrainer(
    model,
    Seq2SeqTrainingArguments(predict_with_generate=True, generation_max_length=512),
    eval_dataset=validation,
    compute_metrics=formula_metrics(tokenizer),
)
"""

from collections.abc import Callable, Sequence

import numpy as np
from transformers import EvalPrediction, PreTrainedTokenizerBase

import imbench

IGNORED = -100
"""The trainer pads both the labels and the generated tokens with this."""


def formula_metrics(
    tokenizer: PreTrainedTokenizerBase, metrics: Sequence[str] = ("tree_match", "tree_score")
) -> Callable[[EvalPrediction], dict[str, float]]:
    # Opened now, so that a missing TeX shows before the first epoch and not after it.
    scorer = imbench.Scorer(metrics=metrics).open()

    def decode(rows: np.ndarray) -> list[str]:
        tokens = [row[row != IGNORED] for row in rows]
        return tokenizer.batch_decode(
            tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )

    def compute_metrics(output: EvalPrediction) -> dict[str, float]:
        predictions, labels = output.predictions, output.label_ids
        if isinstance(predictions, tuple) or predictions.ndim != 2:
            raise ValueError(
                "The predictions are logits, not generated tokens. Use a Seq2SeqTrainer with "
                "predict_with_generate=True or, for a decoder-only model, decoder_only.py."
            )
        if repeats_input(predictions, labels, tokenizer):
            raise ValueError(
                "The model was given the labels in its input, and its output repeats them, so any "
                "model would score 100%. For a decoder-only model, use decoder_only.py."
            )
        return scorer.score(decode(predictions), decode(labels)).flat()

    return compute_metrics


def repeats_input(
    predictions: np.ndarray, labels: np.ndarray, tokenizer: PreTrainedTokenizerBase
) -> bool:
    """A decoder-only model's output starts with its input, so it has each label in its own place.

    An encoder-decoder's output has a start token first, which moves even a right answer one place.
    """
    rows, places = np.nonzero(~np.isin(labels, [IGNORED, tokenizer.pad_token_id]))
    if not len(places) or places.max() >= predictions.shape[1]:
        return False
    return bool((predictions[rows, places] == labels[rows, places]).all())
