"""Match whole pages, so that each reference formula gets an answer, and reward each page."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from imbench.errors import InputError
from imbench.latex.pages.docling import docling_to_markdown
from imbench.latex.pages.markdown import Found, find_formulas
from imbench.latex.pages.rules import NEARBY
from imbench.manifests.dataset import Sample
from imbench.metrics.reward import REWARD, share_kept
from imbench.metrics.trees.metrics import TREE_SCORE
from imbench.processes import map_on_cores
from imbench.scoring.page_matching import RULES, PageTooLargeError, match_page
from imbench.scoring.scores import Scores

if TYPE_CHECKING:
    import pandas as pd


MATCHING_VERSION = 3
"""Raise this whenever a change to finding or matching formulas gives a row another answer."""
_PAGES_A_TASK = 150


class MatchedPage(NamedTuple):
    id: str
    markdown: str
    rows: list[int]
    """These are the places of the page's rows among all rows."""
    spans: list[list[tuple[int, int]]]
    """For each of those rows, these parts of the Markdown gave its answer."""
    surplus: list[Found]
    error: str
    """If the page is too large to match, this says so, and none of its rows has an answer."""


@dataclass(frozen=True)
class MatchedPages:
    pages: list[MatchedPage]
    samples: list[Sample]
    """These are the rows, with only the hints that scoring reads."""
    answers: list[str]


def matching_signature(rules: str) -> str:
    return f"{rules}@{MATCHING_VERSION}"


def match_pages(
    markdowns: dict[str, str], samples: Sequence[Sample], rules: str, jobs: int | None
) -> MatchedPages:
    """Give each row its answer. `markdowns` has the system's text for each page, by its id."""
    places: dict[str, list[int]] = {page: [] for page in markdowns}
    for i, sample in enumerate(samples):
        places[sample.page].append(i)
    work = [
        (
            MatchedPage(page, docling_to_markdown(text), places[page], [], [], ""),
            [samples[i] for i in places[page]],
        )
        for page, text in markdowns.items()
    ]
    tasks = [work[start : start + _PAGES_A_TASK] for start in range(0, len(work), _PAGES_A_TASK)]
    found = MatchedPages([], list(samples), [""] * len(samples))
    for task in map_on_cores(partial(_match_task, rules), tasks, jobs):
        for page, answers, hints in task:
            found.pages.append(page)
            for i, answer, more in zip(page.rows, answers, hints, strict=True):
                found.answers[i] = answer
                kept = (hint for hint in samples[i].tool_hints if not hint.startswith(NEARBY))
                found.samples[i] = replace(samples[i], tool_hints=(*kept, *more))
    return found


_Result = tuple[MatchedPage, list[str], list[tuple[str, ...]]]


def _match_task(rules: str, work: list[tuple[MatchedPage, list[Sample]]]) -> list[_Result]:
    return [_match_one(page, references, rules) for page, references in work]


def _match_one(page: MatchedPage, references: list[Sample], rules: str) -> _Result:
    try:
        found = match_page(references, page.markdown, RULES[rules])
    except PageTooLargeError as error:
        failed = page._replace(spans=[[] for _ in references], error=str(error))
        return failed, [""] * len(references), [()] * len(references)
    return page._replace(spans=found.spans, surplus=found.surplus), found.answers, found.hints


_FREE_CHARACTERS = 1000
"""A page may be this much longer than twice its truth before its length costs anything."""


class PageScores(Scores):
    """The result of `Scorer(pages=True).score`. Its `rows` are the formulas of the truth.

    Attributes:
        rewards: A value from 0 to 1 for each page, in which surplus formulas cost.
        pages: For each page, its number of `formulas`, those `not_found`, its `surplus` displays,
            an `error` if it was too large to match, and each metric's value from 0 to 1.
    """

    def __init__(
        self, scores: Scores, label: str, matches: Sequence[MatchedPage], truths: Sequence[str]
    ) -> None:
        vars(self).update(vars(scores), _recipe=label)
        self._matches, self._truths = matches, truths

    @cached_property
    def pages(self) -> dict[str, list[Any]]:
        """Return a list for each fact and metric. A page with no formula has None for a metric."""
        pages = self._matches
        facts: dict[str, list[Any]] = {
            "formulas": [len(page.rows) for page in pages],
            "not_found": [sum(not self.predictions[i] for i in page.rows) for page in pages],
            "surplus": [[found.text for found in page.surplus] for page in pages],
            "error": [page.error for page in pages],
        }
        return facts | {
            metric.name: [metric.percent(rows[p.rows]) / 100 if p.rows else None for p in pages]
            for metric, rows in self.statistics.items()
        }

    @cached_property
    def rewards(self) -> list[float]:
        """Return each page's mean score, where a formula that the truth lacks counts as a 0.

        The score is `reward` or else `tree_score`, or without those the Scorer's first metric
        that has a value for each row, and for which higher is better.
        """
        usable = [m.name for m in self.metrics if m.name in self.rows and not m.lower_is_better]
        if not usable:
            raise InputError("A page's reward needs a metric such as tree_score. Add it.")
        name = next(name for name in (REWARD.name, TREE_SCORE.name, *usable) if name in usable)
        return [
            _reward(page, truth, [self.rows[name][i] for i in page.rows])
            for page, truth in zip(self._matches, self._truths, strict=True)
        ]

    @cached_property
    def samples(self) -> "pd.DataFrame":
        """Return a row for each formula, with the place of its page in the call's lists."""
        return super().samples.assign(page=[int(sample.page) for sample in self.labelled])


def _reward(page: MatchedPage, truth: str, values: Sequence[float]) -> float:
    if page.error:
        return 0.0
    guesses = len(page.surplus) + _inline_guesses(page, truth)
    earned = sum(values) / (len(values) + guesses) if values else 1 / (1 + guesses)
    return earned * share_kept(max(0, len(page.markdown) - 2 * len(truth) - _FREE_CHARACTERS))


def _inline_guesses(page: MatchedPage, truth: str) -> int:
    """Count the unused inline formulas. If they were free, a model could write its guesses so."""
    used = bytearray(len(page.markdown))
    for start, end in (span for spans in page.spans for span in spans):
        used[start:end] = b"\1" * (end - start)
    inline = (found for found in find_formulas(page.markdown) if not found.display)
    unused = sum(1 not in used[found.start : found.end] for found in inline)
    # Some rules make no row of an inline formula of the truth, and writing it is still right.
    return max(0, unused - max(0, len(find_formulas(truth)) - len(page.rows)))
