"""Finding the answer in a model's text, from the outermost wrapper inwards.

This step never sees the reference.
"""

import re
from collections.abc import Iterator

from imbench.latex.answers import prose, wrappers
from imbench.latex.answers.candidates import (
    WAYS,
    Answer,
    FoundFormula,
    Marked,
    NoAnswerError,
    Way,
    are_same,
    as_lines,
    only_answer,
    unrivalled,
)
from imbench.latex.markup import markup_as_latex
from imbench.latex.tokens import group_end
from imbench.latex.unwrap import (
    BOX,
    MAX_LAYERS,
    Piece,
    content_of,
    cut,
    join_pieces,
    trim,
    unbox,
    unwrap,
)

__all__ = ["WAYS", "Answer", "Way", "find_answer"]

MAX_SEARCHED_CHARACTERS = 100_000
"""A longer text is scored as it stands. Reasoning does not count towards this."""

# Nearly every row of a formula model has none of these, and is spared the search.
_MAY_BE_WRAPPED = re.compile(
    r'\$|`|\n|"|◁|\uff1a|~~~|<[^ ]|:(?<! :)|\[[A-Z/]{3}|\\(?:[\[(]|begin\s*\{(?!arr))| [a-z]{2}'
    "|抱歉|对不起|无法"
)
_DOCUMENT = re.compile(r"\\begin\{document\}(.*?)(?:\\end\{document\}|\Z)", re.DOTALL)
_NO_CONTENT = re.compile(
    r"^[ \t]*(?:%.*\n|\\(?:(?:this)?pagestyle\{\w+\}|noindent|centering|(?:begin|end)\{center\})"
    r"|\\usepackage.*)",
    re.MULTILINE,
)


def find_answer(text: str) -> Answer:
    """Return the one formula that a model's text gives as its answer."""
    formula = trim(text)
    if not _MAY_BE_WRAPPED.search(formula):
        return Answer(formula, "as_written" if formula else "empty")
    ways: list[Way] = []
    try:
        rest = _noted(wrappers.without_reasoning(text), text, "reasoning", ways)
        if len(rest) > MAX_SEARCHED_CHARACTERS:
            return Answer(trim(rest), ways[0] if ways else "as_written")
        rest = _noted(wrappers.without_control_tokens(rest), rest, "tags", ways)
        formula = _formula_in(rest, ways, MAX_LAYERS)
    except NoAnswerError as error:
        return Answer("", error.way)
    if prose.is_refusal(rest, formula):
        return Answer("", "refusal")
    # In a chat answer a box points at the result. A bare formula's box was read from the picture.
    inside = unbox(formula) if ways else None
    formula = formula if inside is None else inside
    if not formula:
        return Answer("", "empty")
    way = ways[0] if ways else "as_written"
    return Answer(formula, way, prose.has_text_left(formula), inside is not None)


def _noted(after: str, before: str, way: Way, ways: list[Way]) -> str:
    if after != before:
        ways.append(way)
    return after


def _formula_in(text: str, ways: list[Way], layers: int) -> str:
    """Peel one wrapper and go on inside it. Each wrapper that is met is added to `ways`."""
    if not layers:
        return unwrap(text)

    def one_of(marked: Marked, way: Way) -> str:
        ways.append(way)
        formulas = [_formula_in(inner, ways, layers - 1) for inner in marked.texts]
        if marked.in_a_row:
            unclosed = "".join(marked.texts[-1:]).strip()
            formula = as_lines(formulas, may_be_cut_off=text.rstrip().endswith(unclosed))
        else:
            formula = only_answer(list(map(FoundFormula, formulas)))
        return unrivalled(formula, marked.aside)

    if "```" not in text and (found := wrappers.json_texts(text)):
        return one_of(found, "json")
    # JSON in a fence still has its escapes, so its tags are read once it is decoded.
    if "```json" not in text:
        text = _noted(markup_as_latex(text), text, "tags", ways)
    if "<" in text or "[" in text or "---" in text:
        if (found := wrappers.marked_answers(text)).texts:
            return one_of(found, "tags")
        if text.strip() and (regions := wrappers.regions(text)) != [text]:
            return one_of(Marked(regions, in_a_row=True), "tags")
        text = _noted(wrappers.without_tags(text), text, "tags", ways)
    if "```" not in text:
        if document := _DOCUMENT.search(text):
            return one_of(Marked([document[1]], in_a_row=True), "delimiters")
        # A lone line that is commented out is a formula of the 2017 data.
        if "\n" in text.strip() or not text.lstrip().startswith("%"):
            text = _NO_CONTENT.sub("", text)
    pieces = cut(text)
    if len(pieces) > 1:
        formula = _formula_among(pieces, ways, layers)
        return unrivalled(formula, "\n".join(words.text for words in pieces[::2]))
    inner = _noted(prose.without_prose(text), text, "prose", ways)
    if (box := BOX.search(inner)) and prose.is_prose(inner[: box.start()]):
        boxes = [inner[b.start() : group_end(inner, b.end())] for b in BOX.finditer(inner)]
        around = inner[: box.start()] + "\n" + inner.rpartition(boxes[-1])[2]
        return one_of(Marked(boxes, in_a_row=False, aside=around), "prose")
    return unrivalled(unwrap(inner), text.replace(inner, "\n"))


def _formula_among(pieces: list[Piece], ways: list[Way], layers: int) -> str:
    pieces = [
        piece._replace(text=prose.without_markdown(piece.text))
        if i in (0, len(pieces) - 1)
        else piece
        for i, piece in enumerate(pieces)
    ]
    fenced = any(piece.kind == "fence" for piece in pieces)
    talks = any(_has_prose(piece.text) for piece in pieces[::2])
    ways.append(
        "fence" if fenced else "prose" if talks else "pieces" if pieces[3:] else "delimiters"
    )
    candidates = []
    for before, run in _runs(pieces, talks or fenced):
        kind = "display" if any(piece.kind == "display" for piece in run) else run[1].kind
        if kind == "fence":
            formula = _formula_in(run[1].text, ways, layers - 1)
        elif _repeats_itself(run):
            formula = content_of(run[1])
        else:
            formula = join_pieces(run)
        candidates.append(FoundFormula(formula, kind, before))
    return only_answer(candidates)


def _runs(pieces: list[Piece], talks: bool) -> Iterator[tuple[str, list[Piece]]]:
    """Yield each stretch of pieces that is one formula, after the words that come before it."""
    nothing = Piece("words", "")
    before = pieces[0].text
    run = [nothing if pieces[1].kind == "fence" or _has_prose(before) else pieces[0], pieces[1]]
    for words, following in zip(pieces[2::2], [*pieces[3::2], None], strict=True):
        if following and _continues(run[-1], words.text, following, talks):
            run += [words, following]
            continue
        # What is on the formula's own line belongs to it, such as a unit or an equation number.
        own_line = words.text.partition("\n")[0]
        if not (following or _has_prose(words.text)):
            own_line = words.text
        elif _has_prose(own_line) or own_line == words.text:
            own_line = ""
        yield before, [*run, Piece("words", own_line)]
        if following:
            before, run = words.text, [nothing, following]


def _continues(last: Piece, words: str, following: Piece, talks: bool) -> bool:
    """Tell whether the words between two pieces leave them parts of one formula."""
    if "fence" in (last.kind, following.kind):
        return False
    if not words.strip() or (prose.is_condition(words) and "\n" not in words):
        return True
    if prose.has_doubt(words) and (talks or "display" in (last.kind, following.kind)):
        return False
    if _has_prose(words) or prose.without_markdown(words) != words:
        return False
    # After a sentence has begun, `where $n$ is` explains the formula and does not go on with it.
    first, second = ("".join(piece.text.split()) for piece in (last, following))
    names_a_part = second in first or (first in second and words.split()[0] in ("is", "reads"))
    own_line = "\n" in words and last.kind != following.kind
    return not (talks and (names_a_part or own_line))


def _has_prose(words: str) -> bool:
    return prose.is_prose(prose.without_markdown(words))


def _repeats_itself(run: list[Piece]) -> bool:
    """Tell whether the lines of a run are one formula again and again."""
    if len(run) == 3 or (run[1].kind == "inline" and "\n" not in run[2].text):
        return False
    first, *others = map(content_of, run[1::2])
    no_words = not any(piece.text.strip(" \n.,") for piece in run[::2])
    return no_words and all(are_same(first, other) for other in others)
