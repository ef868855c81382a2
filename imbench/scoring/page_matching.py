"""The matcher gives each reference formula of a page its answer from the page's Markdown.

The output's formulas are cut into parts. Each reference is offered runs of neighbouring parts, and
the runs that are nearest in all, and share no part, are chosen.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from imbench.errors import InputError
from imbench.latex.pages.keys import Stretches, best_stretch, read_stretches, shows_a_formula
from imbench.latex.pages.markdown import Found, nearby_letters, texts_around
from imbench.latex.pages.omnidocbench import OMNIDOCBENCH
from imbench.latex.pages.rules import (
    MAX_PAGE_CHARACTERS,
    NEARBY,
    NEXT_REPEAT,
    NO_DOLLARS,
    STRETCH,
    MatchRules,
    Share,
)
from imbench.latex.pages.standard import STANDARD
from imbench.manifests.dataset import Sample
from imbench.scoring.page_assignment import Places, Run, choose_runs

RULES: dict[str, MatchRules] = {"standard": STANDARD, "omnidocbench": OMNIDOCBENCH}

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
    has_tests = any(STRETCH in sample.tool_hints for sample in references)
    repeats = markdown.split(NEXT_REPEAT) if has_tests else [markdown]
    if max(map(len, repeats)) > MAX_PAGE_CHARACTERS:
        raise PageTooLargeError(
            f"The page is over the limit of {MAX_PAGE_CHARACTERS:,} characters."
        )
    if len(references) > MAX_REFERENCES:
        raise PageTooLargeError(
            f"The page has {len(references):,} reference formulas, and the limit is "
            f"{MAX_REFERENCES:,}."
        )
    if has_tests:
        return _match_tests(references, repeats, rules)
    return _match(references, markdown, rules)


def _match_tests(tests: Sequence[Sample], repeats: Sequence[str], rules: MatchRules) -> PageMatch:
    """Follow olmOCR-bench. Its tests do not cover the page, so nothing is surplus."""
    found: list[list[tuple[float, str, list[tuple[int, int]]]]] = [[] for _ in tests]
    offset = 0
    for markdown in repeats:
        first: dict[tuple[str, bool], tuple[Found, Stretches]] = {}
        for formula in rules.find(markdown):
            for text in filter(None, (formula.text, formula.literal)):
                if (kind := (text, markdown[formula.start] == "$")) not in first:
                    first[kind] = formula, read_stretches(text)
        for test, answers in zip(tests, found, strict=True):
            dollars = NO_DOLLARS not in test.tool_hints
            allowed = [pair for (_, in_dollars), pair in first.items() if dollars or not in_dollars]
            if best := best_stretch(test.reference, [s for _, s in allowed], STANDARD.threshold):
                formula = allowed[best.formula][0]
                span = offset + formula.start, offset + formula.end
                answers.append((best.distance, best.text, [span]))
            else:
                answers.append((1, "", []))
        offset += len(markdown) + len(NEXT_REPEAT)
    # A test passes if over half of the repeats do, which is when the middle one does.
    middle = [sorted(answers)[len(repeats) // 2] for answers in found]
    return PageMatch([m[1] for m in middle], [()] * len(tests), [m[2] for m in middle], [])


def _match(samples: Sequence[Sample], markdown: str, rules: MatchRules) -> PageMatch:
    references, key = [sample.reference for sample in samples], cache(rules.key)
    wanted = [key(reference) for reference in references]
    formulas = list(_as_meant(rules.find(markdown), wanted, key))
    gaps, keys = texts_around(markdown, formulas), [key(formula.text) for formula in formulas]
    equal = _equal_pairs(wanted, keys)
    # A pair is settled at once, unless its formula could be a piece of another row's answer.
    others = "\n".join(key for row, key in enumerate(wanted) if row not in equal)
    settled = {row: i for row, i in equal.items() if wanted[row] not in others}
    parts = _parts(formulas, keys, wanted, settled, rules)

    place = {part.formula: at for at, part in enumerate(parts)}
    chosen = {row: Run(place[i], place[i] + 1, True) for row, i in settled.items()}
    if rest := {row: key for row, key in enumerate(wanted) if row not in chosen}:
        links = {
            i: rules.link(formulas[i - 1], gaps[i], formulas[i], others)
            for i in place
            if i - 1 in place
        }
        taken = {run.start for run in chosen.values()}
        runs = _runs(parts, keys, links, taken, list(rest.values()), rules)
        if rules.like_omnidocbench:  # Its ties go by the page's order, with inline formulas too.
            in_page = sorted(runs, key=lambda run: formulas[parts[run.start].formula].start)
            runs = {run: runs[run] for run in in_page}
        places = Places(
            formulas=[part.formula for part in parts],
            landmarks={row: place[i] for row, i in equal.items()},
            beside_rows=list(map(_nearby_in_truth, samples)),
            beside_formulas=nearby_letters(gaps),
        )
        chosen |= choose_runs(rest, runs, places, rules)

    chosen, surplus = _settle_leftovers(chosen, parts, formulas, rules)
    match = PageMatch([], [], [], surplus)
    for row, reference in enumerate(references):
        shares = _shares(chosen[row], parts, formulas, gaps) if row in chosen else []
        answer, hints = rules.write(reference, shares) if shares else ("", ())
        match.answers.append(answer)
        match.hints.append(hints)
        match.spans.append([(share.formula.start, share.formula.end) for share in shares])
    return match


def _as_meant(
    formulas: Sequence[Found], wanted: Sequence[str], key: Callable[[str], str]
) -> Iterator[Found]:
    r"""Keep a table's `\|` where a reference needs it, since many systems escape nothing there."""
    lacking = Counter(wanted) - Counter(key(formula.text) for formula in formulas)
    for formula in formulas:
        if formula.literal and lacking[key(formula.literal)]:
            lacking[key(formula.literal)] -= 1
            yield formula._replace(text=formula.literal)
        else:
            yield formula


def _nearby_in_truth(row: Sample) -> str:
    return "".join(hint.removeprefix(NEARBY) for hint in row.tool_hints if hint.startswith(NEARBY))


def _equal_pairs(wanted: Sequence[str], keys: Sequence[str]) -> dict[int, int]:
    """Pair the rows and formulas whose key occurs once on each side. Most pairs are such."""
    here, there = Counter(wanted), Counter(keys)
    place = {key: i for i, key in enumerate(keys)}
    return {
        row: place[key] for row, key in enumerate(wanted) if key and here[key] == there[key] == 1
    }


def _parts(
    formulas: Sequence[Found],
    keys: Sequence[str],
    wanted: Sequence[str],
    settled: dict[int, int],
    rules: MatchRules,
) -> list[_Part]:
    parts: list[_Part] = []
    copies: Counter[str] = Counter()
    rows, whole = len(wanted), set(settled.values())
    rest = {key for row, key in enumerate(wanted) if row not in settled}
    key, cut = cache(rules.key), cache(lambda text: rules.cut(text, rest))
    for i, formula in enumerate(formulas):
        copies[formula.text] += 1
        if copies[formula.text] <= rows + _SPARE_COPIES:
            texts = () if i in whole else cut(formula.text)
            # The tool charges for each line that it skips, so it keeps such a formula whole.
            if rules.like_omnidocbench and len(texts) > rules.most_parts * rows:
                texts = ()
            parts += [_Part(i, text, key(text)) for text in texts] or [_Part(i, "", keys[i])]
    return parts


def _runs(
    parts: Sequence[_Part],
    keys: Sequence[str],
    links: dict[int, str | None],
    taken: set[int],
    wanted: Sequence[str],
    rules: MatchRules,
) -> dict[Run, str]:
    """Return the key of each run that may serve. `links` has what leads up to each formula."""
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
            same_formula = part.formula == parts[at - 1].formula
            link = rules.key_separator if same_formula else links.get(part.formula)
            if at in taken or link is None or len(key) > longest:
                break
            key += link + part.key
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
    run: Run, parts: Sequence[_Part], formulas: Sequence[Found], gaps: Sequence[str]
) -> list[Share]:
    shares: list[Share] = []
    for i, group in groupby(parts[run.start : run.stop], lambda part: part.formula):
        texts = [] if run.whole else [part.text for part in group if part.text]
        shares.append(Share(formulas[i], texts, gaps[i] if shares else ""))
    return shares
