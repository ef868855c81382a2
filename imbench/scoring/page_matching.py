"""The matcher gives each reference formula of a page its answer from the page's Markdown.

The output's formulas are cut into parts. Each reference is offered runs of neighbouring parts, and
the runs that are nearest in all, and share no part, are chosen.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from imbench.errors import InputError
from imbench.latex.pages.keys import shows_a_formula
from imbench.latex.pages.markdown import Found
from imbench.latex.pages.omnidocbench import OMNIDOCBENCH
from imbench.latex.pages.rules import MatchRules, Share
from imbench.latex.pages.standard import STANDARD
from imbench.latex.pages.stretches import best_stretch, read_stretches
from imbench.manifests.dataset import Sample
from imbench.scoring.page_assignment import Run, choose_runs

RULES: dict[str, MatchRules] = {"standard": STANDARD, "omnidocbench": OMNIDOCBENCH}

MAX_PAGE_CHARACTERS = 250_000
MAX_REFERENCES = 1_000

_MOST_RUNS = 30_000
_MOST_COMPARISONS = 2_000_000
"""On a page that would pass either of these two, runs are kept shorter."""
_SPARE_COPIES = 50
"""A looping model's formula is read this many times more than the page has references."""


class PageTooLargeError(InputError):
    """A page is past one of the matcher's limits."""


class PageMatch(NamedTuple):
    answers: list[str]
    """There is one for each reference. It is empty if the reference was not found."""
    hints: list[tuple[str, ...]]
    """These are to be added to each reference's row."""
    spans: list[list[tuple[int, int]]]
    """These are the places in the Markdown that served each reference."""
    surplus: list[Found]
    """These are the displays, or formulas in a display, that no reference took."""


class _Part(NamedTuple):
    formula: int
    text: str
    """It is empty if the part is the whole formula."""
    key: str


def match_page(references: Sequence[Sample], markdown: str, rules: MatchRules) -> PageMatch:
    """Match one page. `references` are its rows, in the page's order."""
    if len(markdown) > MAX_PAGE_CHARACTERS:
        raise PageTooLargeError(
            f"The page has {len(markdown):,} characters, and the limit is {MAX_PAGE_CHARACTERS:,}."
        )
    if len(references) > MAX_REFERENCES:
        raise PageTooLargeError(
            f"The page has {len(references):,} reference formulas, and the limit is "
            f"{MAX_REFERENCES:,}."
        )
    formulas = rules.find(markdown)
    if any("stretch" in sample.tool_hints for sample in references):
        return _match_stretches(references, formulas, markdown)
    return _match([sample.reference for sample in references], formulas, markdown, rules)


def _match_stretches(
    references: Sequence[Sample], formulas: Sequence[Found], markdown: str
) -> PageMatch:
    """Follow olmOCR-bench. Its tests do not cover the page, so nothing is surplus."""
    distinct = list({(f.text, markdown[f.start] == "$"): f for f in reversed(formulas)}.values())
    searched = [(formula, read_stretches(formula.text)) for formula in reversed(distinct)]
    match = PageMatch([], [()] * len(references), [], [])
    for sample in references:
        dollars = "no-dollars" not in sample.tool_hints
        allowed = [pair for pair in searched if dollars or markdown[pair[0].start] != "$"]
        best = best_stretch(sample.reference, [tokens for _, tokens in allowed], STANDARD.threshold)
        match.answers.append(best[1] if best else "")
        match.spans.append([allowed[best[0]][0][2:]] if best else [])
    return match


def _match(
    references: Sequence[str], formulas: Sequence[Found], markdown: str, rules: MatchRules
) -> PageMatch:
    key = cache(rules.key)
    wanted = [key(reference) for reference in references]
    keys = [key(formula.text) for formula in formulas]
    equal = _equal_pairs(wanted, keys)
    # A pair is settled at once, unless its formula could be a piece of another row's answer.
    others = "\n".join(key for row, key in enumerate(wanted) if row not in equal)
    settled = {row: i for row, i in equal.items() if wanted[row] not in others}
    parts = _parts(formulas, keys, set(settled.values()), len(wanted), rules)

    place = {part.formula: at for at, part in enumerate(parts)}
    chosen = {row: Run(place[i], place[i] + 1, True) for row, i in settled.items()}
    if rest := {row: key for row, key in enumerate(wanted) if row not in chosen}:
        joined = [
            i in place
            and i - 1 in place
            and rules.may_join(formulas[i - 1], _gap(markdown, formulas, i), formula)
            for i, formula in enumerate(formulas)
        ]
        taken = {run.start for run in chosen.values()}
        runs = _runs(parts, keys, joined, taken, list(rest.values()), rules)
        landmarks = {row: place[i] for row, i in equal.items()}
        formula_of = [part.formula for part in parts]
        chosen |= choose_runs(rest, runs, formula_of, landmarks, len(wanted), rules)

    chosen, surplus = _settle_leftovers(chosen, parts, formulas, rules)
    match = PageMatch([], [], [], surplus)
    for row, reference in enumerate(references):
        shares = _shares(chosen[row], parts, formulas, markdown) if row in chosen else []
        answer, hints = rules.write(reference, shares) if shares else ("", ())
        match.answers.append(answer)
        match.hints.append(hints)
        match.spans.append([(share.formula.start, share.formula.end) for share in shares])
    return match


def _gap(markdown: str, formulas: Sequence[Found], i: int) -> str:
    return markdown[formulas[i - 1].end : formulas[i].start]


def _equal_pairs(wanted: Sequence[str], keys: Sequence[str]) -> dict[int, int]:
    """Pair the rows and formulas whose key occurs once on each side. Most pairs are such."""
    here, there = Counter(wanted), Counter(keys)
    place = {key: i for i, key in enumerate(keys)}
    return {
        row: place[key] for row, key in enumerate(wanted) if key and here[key] == there[key] == 1
    }


def _parts(
    formulas: Sequence[Found], keys: Sequence[str], settled: set[int], rows: int, rules: MatchRules
) -> list[_Part]:
    parts: list[_Part] = []
    copies: Counter[str] = Counter()
    key = cache(rules.key)
    for i, formula in enumerate(formulas):
        copies[formula.text] += 1
        if copies[formula.text] <= rows + _SPARE_COPIES:
            texts = () if i in settled else rules.cut(formula.text)
            parts += [_Part(i, text, key(text)) for text in texts] or [_Part(i, "", keys[i])]
    return parts


def _runs(
    parts: Sequence[_Part],
    keys: Sequence[str],
    joined: Sequence[bool],
    taken: set[int],
    wanted: Sequence[str],
    rules: MatchRules,
) -> dict[Run, str]:
    """Return the key of each run that may serve. `joined` says which formulas continue a run."""
    runs: dict[Run, str] = {}
    free = [at for at in range(len(parts)) if at not in taken]
    for i, group in groupby(free, lambda at: parts[at].formula):
        places = list(group)
        runs[Run(places[0], places[-1] + 1, True)] = keys[i]
    room = min(_MOST_RUNS, _MOST_COMPARISONS // len(wanted))
    most_parts = min(rules.most_parts, max(1, room // max(1, len(free))))
    longest = max(map(len, wanted)) / max(1 - rules.threshold, 0.2)
    for start in free:
        key = parts[start].key
        if parts[start].text:
            runs[Run(start, start + 1)] = key
        for at in range(start + 1, min(start + most_parts, len(parts))):
            part = parts[at]
            follows = part.formula == parts[at - 1].formula or joined[part.formula]
            if at in taken or not follows or len(key) > longest:
                break
            key += rules.key_separator + part.key
            runs[Run(start, at + 1)] = key
    return runs


def _settle_leftovers(
    chosen: dict[int, Run], parts: Sequence[_Part], formulas: Sequence[Found], rules: MatchRules
) -> tuple[dict[int, Run], list[Found]]:
    """Return the runs with the unused parts that belong to them, and the surplus."""
    chosen = dict(chosen)
    owner = {at: row for row, run in chosen.items() for at in range(run.start, run.stop)}
    used = Counter(i for i, _ in {(parts[at].formula, row) for at, row in owner.items()})
    unused = [formula for i, formula in enumerate(formulas) if formula.display and i not in used]
    shown = set(filter(shows_a_formula, {formula.text for formula in unused}))
    surplus = [formula for formula in unused if formula.text in shown]
    for (i, is_used), group in groupby(
        range(len(parts)), lambda at: (parts[at].formula, at in owner)
    ):
        if is_used or i not in used or not rules.leftover:
            continue
        places = list(group)
        start, stop = places[0], places[-1] + 1
        text = "".join(part.text for part in parts[start:stop])
        before, after = (
            parts[at].text if at in owner and parts[at].formula == i else ""
            for at in (start - 1, stop)
        )
        kind = rules.leftover(formulas[i], before, text, after, used[i] > 1)
        if kind == "surplus":
            surplus.append(formulas[i]._replace(text=text))
        elif kind == "added":
            row = owner[start - 1 if before else stop]
            run = Run(min(start, chosen[row].start), max(stop, chosen[row].stop))
            alone = parts[run.start].formula == parts[run.stop - 1].formula
            edges = [parts[at].formula for at in (run.start - 1, run.stop) if 0 <= at < len(parts)]
            chosen[row] = run._replace(whole=alone and i not in edges)
    return chosen, sorted(surplus, key=lambda formula: formula.start)


def _shares(
    run: Run, parts: Sequence[_Part], formulas: Sequence[Found], markdown: str
) -> list[Share]:
    shares: list[Share] = []
    for i, group in groupby(parts[run.start : run.stop], lambda part: part.formula):
        texts = [] if run.whole else [part.text for part in group if part.text]
        shares.append(Share(formulas[i], texts, _gap(markdown, formulas, i) if shares else ""))
    return shares
