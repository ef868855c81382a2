"""Finding the formulas in a text, and taking off their delimiters, fences and environments."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from imbench.latex.markup import markup_as_latex
from imbench.latex.percent import SIGN
from imbench.latex.tokens import BLANKS, group_end, outer_breaks

Kind = Literal["words", "inline", "display", "fence"]

DISPLAYS = "equation|displaymath|math|align|flalign|eqnarray|alignat|gather|multline|subequations"
"""These environments start a formula, where all others are used inside one."""

_FENCE = re.compile(
    r"(```++|^~~~++)(?:[ \t]*+[\w+-]*+[ \t\r]*+\n|(?i:latex|tex|math)\s)?+(.*?)(?:\1|\Z)",
    re.DOTALL | re.MULTILINE,
)
# In spaced tokens a backtick is an opening quotation mark, and has a space after it.
_FORMULA_START = re.compile(
    rf"\\begin\s*\{{(?P<name>(?:{DISPLAYS})\*?)\}}|(?P<code>``?+)(?=\S)(?P<span>[^`\n]++)(?P=code)"
    r"|\\(?:begin|end)(?![a-zA-Z])|\\.|\$\$?|[{}]",
    re.DOTALL,
)
_FORMULA_END = re.compile(r"\\end\s*\{[a-z]+\*?\}|\\.|[${}]", re.DOTALL)
_CLOSER_OF = {"$$": "$$", "$": "$", r"\[": r"\]", r"\(": r"\)"}
_MOST_OPEN_DELIMITERS = 8


class Piece(NamedTuple):
    kind: Kind
    text: str
    """A formula has lost its delimiters. An environment keeps its `begin` and `end`."""


def cut(text: str) -> list[Piece]:
    """Return words and formulas in turn. The first and last are words, which may be empty."""
    pieces, done = [], 0
    for fence in _FENCE.finditer(text):
        if fence[2].strip():
            pieces += [*_cut_at_delimiters(text[done : fence.start()]), Piece("fence", fence[2])]
            done = fence.end()
    return pieces + _cut_at_delimiters(text[done:])


def _cut_at_delimiters(text: str) -> list[Piece]:
    pieces: list[Piece] = []
    done = at = depth = left_open = 0
    # Each delimiter that is left open costs a search to the end of the text.
    while left_open < _MOST_OPEN_DELIMITERS and (opening := _FORMULA_START.search(text, at)):
        at, mark = opening.end(), opening[0]
        if mark in ("{", r"\begin"):
            depth += 1
        elif mark in ("}", r"\end"):
            depth = max(0, depth - 1)
        elif not depth and (opening["name"] or opening["code"] or mark in _CLOSER_OF):
            formula, end, balanced = _formula_from(opening)
            left_open += not balanced
            if formula:
                if mark in _CLOSER_OF:
                    inner, end = _with_unit(formula.text, text, end)
                    formula = Piece(formula.kind, inner)
                pieces += [Piece("words", text[done : opening.start()]), formula]
                done = at = end
    return [*pieces, Piece("words", text[done:])]


def _formula_from(opening: re.Match[str]) -> tuple[Piece | None, int, bool]:
    """Return the formula that starts here, where it ends, and whether it was closed properly."""
    text, start, mark = opening.string, opening.end(), opening[0]
    if opening["code"]:
        return Piece("inline", opening["span"]), start, True
    closer = rf"\end{{{opening['name']}}}" if opening["name"] else _CLOSER_OF[mark]
    kind: Kind = "inline" if mark in ("$", r"\(") else "display"
    closing, balanced = _find_closing(text, start, closer)
    if closing and opening["name"]:
        return Piece(kind, text[opening.start() : closing.end()]), closing.end(), balanced
    if closing:
        end = closing.start() + len(closer)
        return Piece(kind, text[start : closing.start()]), end, balanced
    # A model that is stopped at a closing delimiter, or cut off, never writes it.
    if kind == "display" and not opening["name"] and text[start:].strip():
        return Piece(kind, text[start:]), len(text), False
    return None, start, False


def _find_closing(text: str, start: int, closer: str) -> tuple[re.Match[str] | None, bool]:
    r"""Skip the closers inside groups, as in `\text{if $a$}`, unless a group is never closed."""
    depth, first = 0, None
    for found in _FORMULA_END.finditer(text, start):
        depth += (found[0] == "{") - (found[0] == "}")
        if text.startswith(closer, found.start()) or "".join(found[0].split()) == closer:
            if depth <= 0:
                return found, True
            first = first or found
    return first, False


MAX_LAYERS = 8

_MAY_BE_WRAPPED = re.compile(rf"\$|`|\n|~~~|\\(?:[\[(]|begin\s*\{{(?:{DISPLAYS})\*?\}})")
_ENVIRONMENT = re.compile(rf"\\begin\s*\{{({DISPLAYS})\*?\}}(.*)\\end\s*\{{\1\*?\}}", re.DOTALL)
# These hold the same rows and cells inside a display.
_INNER = {
    **dict.fromkeys(("align", "flalign", "eqnarray"), "aligned"),
    **dict.fromkeys(("gather", "multline"), "gathered"),
    "alignat": "alignedat",
}
_COLUMN_PAIRS = re.compile(r"\s*\{\s*\d+\s*\}")
_BLANK_LINES = re.compile(r"\n(?:[ \t\r]*+\n)++")
_TAG = re.compile(r"\\tag\s*(\*?)\s*(?=\{)")
_NUMBER = re.compile(r"[.,]?\s*[(\uff08]((?:[A-Z][.-]?)?\d[\d.-]*[a-z']?)[)\uff09][.,]?")
_TAG_OR_NESTING = re.compile(rf"\\(?:(?P<begin>begin)|(?P<end>end))(?![a-zA-Z])|{_TAG.pattern}")
_WORDS = re.compile(
    r"(\\[a-zA-Z]+|\{[^{}]*\})| ?[^\W\d_]{2,}(?:[ '-][^\W\d_]{2,})*+(?![({^_]) ?",
)
BOX = re.compile(r"\\boxed\s*(?=\{)")
_MARKS_AFTER = re.compile(r"[\s.,]*+(\\tag\*?\s*\{[^{}]*\})?[\s.,]*")
_FINAL_MARKS = ".,;\N{IDEOGRAPHIC FULL STOP}\N{FULLWIDTH COMMA}"


def unwrap(text: str, layers: int = MAX_LAYERS) -> str:
    """Return the formula inside the wrappers. Several pieces are joined into one formula."""
    text = markup_as_latex(text)
    if not (layers and _MAY_BE_WRAPPED.search(text)):
        return trim(text)
    pieces = cut(text)
    if len(pieces) == 1:
        # TeX takes a blank line for the end of a paragraph, which no formula may hold.
        return _BLANK_LINES.sub("\n", trim(text))
    fences = [piece for piece in pieces if piece.kind == "fence"]
    # A fence marks the formula, so the words around a single one are no part of it.
    return content_of(fences[0], layers) if len(fences) == 1 else join_pieces(pieces, layers)


def trim(text: str) -> str:
    """Strip the white space at the ends, but for the one that belongs to a control space."""
    text = text.lstrip(BLANKS)
    inner = text.rstrip(BLANKS)
    ends_in_escape = (len(inner) - len(inner.rstrip("\\"))) % 2
    return inner + " " if ends_in_escape and inner != text else inner


def unbox(formula: str) -> str | None:
    r"""Return what a `\boxed` round the whole formula holds, or None if there is no such box."""
    if box := BOX.match(formula):
        end = group_end(formula + " ", box.end())
        if end <= len(formula) and (marks := _MARKS_AFTER.fullmatch(formula, end)):
            return trim(formula[box.end() + 1 : end - 1]) + (marks[1] or "")
    return None


def join_pieces(pieces: Sequence[Piece], layers: int = MAX_LAYERS) -> str:
    """Make one formula of what `cut` gave. A display or a line break starts a new line."""
    lines: list[list[str]] = [[]]
    for i, piece in enumerate(pieces):
        if piece.kind != "words":
            if i > 1 and "display" == piece.kind == pieces[i - 2].kind:
                lines.append([])
            lines[-1].append(content_of(piece, layers))
            continue
        ends_line = i == len(pieces) - 1 or "\n" in piece.text
        for number, words in enumerate(piece.text.split("\n")):
            # In `$f$(4)` and `$f$ (4) $=1$` the number is an argument.
            stands_apart = pieces[i - 1].kind != "inline" or (ends_line and words[:1] != "(")
            if any(lines) and stands_apart and (tag := _NUMBER.fullmatch(words.strip())):
                next(line for line in reversed(lines) if line).append(rf"\tag{{{tag[1]}}}")
                continue
            if number:
                lines.append([])
            if words.strip(BLANKS + _FINAL_MARKS if i == len(pieces) - 1 else BLANKS):
                lines[-1].append(trim(_WORDS.sub(lambda m: m[1] or rf"\text{{{m[0]}}}", words)))
    return join_lines([trim(" ".join(line)) for line in lines])


def join_lines(lines: Sequence[str]) -> str:
    """Make one formula that has these lines."""
    lines = [line for line in lines if line]
    if len(lines) < 2:
        return "".join(lines)
    return in_one_display(r" \\ ".join(lines))


def in_one_display(formula: str) -> str:
    r"""Give a formula that has a bare `&` or `\\` the environment that TeX needs for them."""
    if r"\tag" in formula:
        formula = _without_inner_tags(formula)
    if not (breaks := outer_breaks(formula)):
        return formula
    aligns = any(found[0] == "&" for found in breaks)
    # A line break ends any comment before it.
    return _in_environment(
        "aligned" if aligns else "gathered", formula + "\n" if "%" in formula else formula
    )


def content_of(piece: Piece, layers: int = MAX_LAYERS) -> str:
    """Return one piece's formula, out of any further wrappers."""
    found = _ENVIRONMENT.fullmatch(piece.text)
    if not found or len(inner := cut(piece.text)) != 3 or inner[1] != piece:
        return unwrap(piece.text, layers - 1)
    body, name = found[2], _INNER.get(found[1], "")
    if name and outer_breaks(body):
        return _in_environment(name, _BLANK_LINES.sub("\n", body))
    pairs = _COLUMN_PAIRS.match(body) if name == "alignedat" else None
    return unwrap(body[pairs.end() :] if pairs else body, layers - 1)


def _in_environment(name: str, body: str) -> str:
    if r"\tag" in body:
        ends = [found.start() for found in outer_breaks(body) if found[0] != "&"]
        rows = zip([0, *ends], [*ends, len(body)], strict=True)
        body = "".join(_written_out_tag(body[start:end]) for start, end in rows)
    return rf"\begin{{{name}}} {body} \end{{{name}}}"


def _without_inner_tags(formula: str) -> str:
    r"""Write out each tag inside an environment such as `aligned`, where LaTeX allows none."""
    parts, done, depth = [], 0, 0
    for found in _TAG_OR_NESTING.finditer(formula):
        if found["begin"] or found["end"]:
            depth += 1 if found["begin"] else -1
        elif depth > 0 and found.start() >= done:
            end = group_end(formula, found.end())
            parts += [formula[done : found.start()], _written_out_tag(formula[found.start() : end])]
            done = end
    return "".join([*parts, formula[done:]])


def _written_out_tag(row: str) -> str:
    """Put a row's tag at its end as text, since one display takes no tag for each row."""
    if not (tag := _TAG.search(row)):
        return row
    end = group_end(row, tag.end())
    label = row[tag.end() + 1 : end - 1]
    shown = label if tag[1] else f"({label})"
    return rf"{row[: tag.start()]} {row[end:]}\qquad\text{{{shown}}} "


# The ranges hold the combining marks of Latin, Arabic, Indic and Thai words.
_LETTER = r"(?:[^\W\d_]|[\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0981-\u0eff°℃℉⁻])"
_POWER = r"\^(?:\{[-\u2212]?\d+\}|-?\d+)"
_NO_UNIT = (
    r"(?:[xyz]|i\.e|e\.g|if|iff|in|or|and|for|is|are|as|at|on|of|to|by|so|it|the|with|when|where"
    r"|then|not|but|too|now|ok|here|only|also|again|above|below|holds|maybe|perhaps|instead"
    r"|actually)\b|[或是为和且的时]|其中|可能|公式|答案"
)
_UNIT_PART = rf"(?!{_NO_UNIT}){_LETTER}{{1,12}}+(?:{_POWER})?"
_UNIT_JOIN = r"(?: ?[/·⋅] ?\(?|[*.-]| per |(?<=square) |(?<=cubic) )"
_UNIT_WORD = rf"{_UNIT_PART}(?:{_UNIT_JOIN}{_UNIT_PART}){{0,4}}+\)?"
_STOP = r"[ \t\r*]*+(?:\n|\Z|\$|\\\()|[.,;](?!\w)|[\u3002\uff0c]"
_UNIT = re.compile(
    rf"[ \t\xa0]*+(?P<unit>(?:(?<= )\((?=\w+/))?{_UNIT_WORD}"
    # Further short words belong to it, as in `kg m/s`, unless a sentence goes on after them.
    rf"(?:(?:\.? (?={_LETTER}{{1,3}}(?!{_LETTER})){_UNIT_WORD}){{1,3}}(?={_STOP}))?)"
    rf"(?={_STOP}|(?P<sentence> ))"
)
_UNIT_SYMBOL = re.compile(
    r"[kcmnµμMG]?(?:[mgsNJWVALlΩ]|Hz|Pa|eV|mol|Wh)|K|h|min|rad|mmHg|[кмс]?(?:м|г|Вт|Дж|Гц|Па)"  # noqa: RUF001
)
_COMPOUND = re.compile(r"[/·⋅^°²³℃℉]")
_END_OF_LINE = re.compile(r"[ \r*.,\u3002]*+(?:\n|\Z)")
_NUMBER_AT_END = re.compile(r"(?:\d|\\pi)[\s})]*\Z")
_PERCENT_SIGN = re.compile(rf"{SIGN}| ?\\%")
_MATHS_OR_TEXT = re.compile(rf"({_POWER}|[·⋅°⁻¹²³⁴]+)|[^\^·⋅°⁻¹²³⁴]+")


def _with_unit(formula: str, text: str, end: int) -> tuple[str, int]:
    """Add a unit or percent sign at `text[end:]`, as in `$v=6$ m/s`. Return where it ends too."""
    inner = formula.rstrip()
    is_number = _NUMBER_AT_END.search(inner[-20:]) is not None
    if is_number and (sign := _PERCENT_SIGN.match(text, end)):
        # A bare sign stays bare where it can, since the protocol decides how that is read.
        return inner + (sign[0].strip() if inner[-1].isdecimal() else r"\%"), sign.end()
    found = _UNIT.match(text, end)
    if not (found and _is_unit(found, inner, is_number=is_number)):
        return formula, end
    written = found[0][-len(found["unit"]) - 1 :].replace("\xa0", " ")
    return inner + _MATHS_OR_TEXT.sub(_unit_as_latex, written), found.end()


def _is_unit(found: re.Match[str], formula: str, *, is_number: bool) -> bool:
    unit = found["unit"]
    if _COMPOUND.search(unit):
        return formula[-1:].isalnum() or formula.endswith(("}", ")"))
    # Any other word may also start a sentence, or stand between two formulas.
    is_short = len(unit) < 4 and not found["sentence"]
    ends_line = _END_OF_LINE.match(found.string, found.end())
    return is_number and bool(_UNIT_SYMBOL.fullmatch(unit) or is_short or ends_line)


def _unit_as_latex(part: re.Match[str]) -> str:
    if not part[1]:
        return rf"\text{{{part[0]}}}" if part[0].strip() else ""
    return f"^{{{part[0][1:].strip('{}')}}}" if part[0][0] == "^" else part[0]
