"""Whole pages are matched here, so that each reference formula becomes a row with an answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from imbench.latex.pages.docling import docling_to_markdown
from imbench.latex.pages.markdown import Found
from imbench.latex.pages.rules import NEARBY
from imbench.manifests.dataset import Sample
from imbench.processes import map_on_cores
from imbench.scoring.page_matching import RULES, PageTooLargeError, match_page

MATCHING_VERSION = 1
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
    def results() -> Iterator[_Result]:
        for page, references in work:
            try:
                found = match_page(references, page.markdown, RULES[rules])
            except PageTooLargeError as error:
                failed = page._replace(spans=[[] for _ in references], error=str(error))
                yield failed, [""] * len(references), [()] * len(references)
            else:
                matched = page._replace(spans=found.spans, surplus=found.surplus)
                yield matched, found.answers, found.hints

    return list(results())
