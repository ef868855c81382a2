"""This TRL reward function scores each completion against the dataset's `reference` column.

The metric `reward` falls when a model pads or repeats its answer, and needs no TeX.

GRPOTrainer(
    model,
    reward_funcs=[formula_reward()],
    train_dataset=rows,  # with the columns prompt and reference
)
"""

from collections.abc import Callable

import imbench


def formula_reward(metric: str = "reward") -> Callable[..., list[float]]:
    scorer = imbench.Scorer(metrics=[metric]).open()

    def reward(completions: list, reference: list[str], **_) -> list[float]:
        rows = scorer.score(list(map(text_of, completions)), reference).rows
        return list(map(float, rows[metric]))

    reward.__name__ = metric  # TRL logs each reward under its function's name.
    return reward


def text_of(completion: str | list[dict]) -> str:
    """A completion is a string or, where the prompts are chats, a list of messages."""
    if isinstance(completion, str):
        return completion
    content = completion[-1].get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
