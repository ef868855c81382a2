"""A unit after a formula's closing delimiter, as in `$v=6$ m/s`, is text of that formula."""

import re

from imbench.latex.percent import SIGN

# The ranges hold the combining marks of Latin, Arabic, Indic and Thai words.
_LETTER = r"(?:[^\W\d_]|[\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0981-\u0eff°℃℉⁻])"
_POWER = r"\^(?:\{[-\u2212]?\d+\}|-?\d+)"
_NO_UNIT = (
    r"(?:[xyz]|i\.e|e\.g|if|iff|in|or|and|for|is|are|as|at|on|of|to|by|so|it|the|with|when|where"
    r"|then|not|but|too|now|ok|here|only|also|again|above|below|holds|maybe|perhaps|instead"
    r"|actually)\b|[或是为和且的时]|其中|可能|公式|答案"
)
_PART = rf"(?!{_NO_UNIT}){_LETTER}{{1,12}}+(?:{_POWER})?"
_WORD = rf"{_PART}(?:(?: ?[/·⋅] ?\(?|[*.-]| per |(?<=square) |(?<=cubic) ){_PART}){{0,4}}+\)?"
_STOP = r"[ \t\r*]*+(?:\n|\Z|\$|\\\()|[.,;](?!\w)|[\u3002\uff0c]"
_UNIT = re.compile(
    rf"[ \t\xa0]*+(?P<unit>(?:(?<= )\((?=\w+/))?{_WORD}"
    # Further short words belong to it, as in `kg m/s`, unless a sentence goes on after them.
    rf"(?:(?:\.? (?={_LETTER}{{1,3}}(?!{_LETTER})){_WORD}){{1,3}}(?={_STOP}))?)"
    rf"(?={_STOP}|(?P<sentence> ))"
)
_SYMBOL = re.compile(
    r"[kcmnµμMG]?(?:[mgsNJWVALlΩ]|Hz|Pa|eV|mol|Wh)|K|h|min|rad|mmHg|[кмс]?(?:м|г|Вт|Дж|Гц|Па)"  # noqa: RUF001
)
_COMPOUND = re.compile(r"[/·⋅^°²³℃℉]")
_END_OF_LINE = re.compile(r"[ \r*.,\u3002]*+(?:\n|\Z)")
_NUMBER_AT_END = re.compile(r"(?:\d|\\pi)[\s})]*\Z")
_PERCENT_SIGN = re.compile(rf"{SIGN}| ?\\%")
_MATHS_OR_TEXT = re.compile(rf"({_POWER}|[·⋅°⁻¹²³⁴]+)|[^\^·⋅°⁻¹²³⁴]+")


def with_unit(formula: str, text: str, end: int) -> tuple[str, int]:
    """Add the unit or percent sign at `text[end:]` to a formula, and return where that ends."""
    inner = formula.rstrip()
    is_number = _NUMBER_AT_END.search(inner[-20:]) is not None
    if is_number and (sign := _PERCENT_SIGN.match(text, end)):
        # A bare sign stays bare where it can, since the protocol decides how that is read.
        return inner + (sign[0].strip() if inner[-1].isdecimal() else r"\%"), sign.end()
    found = _UNIT.match(text, end)
    if not (found and _is_unit(found, inner, is_number=is_number)):
        return formula, end
    written = found[0][-len(found["unit"]) - 1 :].replace("\xa0", " ")
    return inner + _MATHS_OR_TEXT.sub(_as_latex, written), found.end()


def _is_unit(found: re.Match[str], formula: str, *, is_number: bool) -> bool:
    unit = found["unit"]
    if _COMPOUND.search(unit):
        return formula[-1:].isalnum() or formula.endswith(("}", ")"))
    # Any other word may also start a sentence, or stand between two formulas.
    is_short = len(unit) < 4 and not found["sentence"]
    ends_line = _END_OF_LINE.match(found.string, found.end())
    return is_number and bool(_SYMBOL.fullmatch(unit) or is_short or ends_line)


def _as_latex(part: re.Match[str]) -> str:
    if not part[1]:
        return rf"\text{{{part[0]}}}" if part[0].strip() else ""
    return f"^{{{part[0][1:].strip('{}')}}}" if part[0][0] == "^" else part[0]
