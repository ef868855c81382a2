r"""This module writes mhchem's `\ce` and `\pu` as the plain LaTeX that shows the same.

What a character means depends on its place. A digit is an amount at the start of a term and a
subscript after an element, and `-` is a charge at the end of a formula and a bond inside it.
"""

import re
from enum import Enum, auto

from imbench.latex.characters import as_maths
from imbench.latex.tokens import group_end, outer_breaks

MAX_NESTING = 20
"""Scripts, labels and arguments may nest this deep. Anything deeper is left as it was written."""

_COMMAND = re.compile(r"\\\\|\\(ce|pu)\s*(?=\{)")
_ARROWS = {
    "<-->": (r"\rightleftarrows", r"\xrightleftarrows"),
    "<=>>": (r"\xrightequilibrium{}", r"\xrightequilibrium"),
    "<<=>": (r"\xleftequilibrium{}", r"\xleftequilibrium"),
    "<=>": (r"\rightleftharpoons", r"\xrightleftharpoons"),
    "<->": (r"\longleftrightarrow", r"\xleftrightarrow"),
    "->": (r"\longrightarrow", r"\xrightarrow"),
    "<-": (r"\longleftarrow", r"\xleftarrow"),
}
"""This has each arrow's command without labels, and with them."""
_ARROWS |= {"→": _ARROWS["->"], "⟶": _ARROWS["->"], "⇌": _ARROWS["<=>"]}
_BONDS = {
    **dict.fromkeys(("-", "1"), "-"),
    **dict.fromkeys(("=", "2"), "="),
    **dict.fromkeys(("#", "3"), r"\equiv"),
    "~": r"\tripledash",
    "~-": r"\overset{\tripledash}{-}",
    **dict.fromkeys(("~=", "~--"), r"\overset{\tripledash}{=}"),
    "-~-": r"\overline{\underline{\tripledash}}",
    "...": r"\cdots",
    "....": r"\cdots\cdot",
    "->": r"\rightarrow",
    "<-": r"\leftarrow",
}
_SIGNS = {
    **dict.fromkeys(("v", "(v)"), r"\downarrow"),
    **dict.fromkeys(("^", "(^)"), r"\uparrow"),
    "<<": r"\ll",
    ">>": r"\gg",
    "+-": r"\pm",
}
_SPACES = ("~", "\\ ", r"\,", r"\:", r"\;")
_STATES = ("(s)", "(l)", "(g)")
_CHEMICAL_ARGUMENTS = {r"\frac": 2, r"\overset": 2, r"\underset": 2, r"\underbrace": 1, r"\ce": 1}
"""The arguments of any other command are ordinary LaTeX."""

_ARROW = re.compile("|".join(map(re.escape, _ARROWS)))
_LABEL = re.compile(r"([TMC]?)\[")
_BRACKET = re.compile(r"\\.|[][{}]", re.DOTALL)
_SIGN = re.compile(r"(?:v|\(v\)|\^|\(\^\)|<<|>>|\+-|[-=<>])(?=$|[\s,;)\]]|\\[ ,:;])|\+")
_AMOUNT = re.compile(
    r"(-?)(\d+|[a-z])/(\d+)|\(\d+/\d+\)|-?(?:\d*[.,])?\d+(?:[a-z](?=[A-Z][a-zA-Z\d]))?"
    r"|[a-z](?=\s*[A-Z])"
)
_PIECE = re.compile(
    r"(?P<space>\s+)|(?P<letters>[a-zA-Z]+)|(?P<digits>\d+)|(?P<math>\$[^$]*\$)"
    r"|\\bond\s*\{(?P<bond>[^{}]*)\}|(?P<command>\\[a-zA-Z]+)\s*|\.\.\.|\\?.",
    re.DOTALL,
)
_SUPERSCRIPT = re.compile(
    r"\$[^$]*\$|\\[a-zA-Z]+|(?:-?\d+|[a-z]|[IVX]+)?(?:\+|-(?![>A-Z]))+|-?\d+|.|"
)
_SUBSCRIPT = re.compile(r"\$[^$]*\$|\\[a-zA-Z]+|[-+]?\d+|.|")
_AFTER_CHARGE = re.compile(
    r"$|[\s_,;/)\]}+]|-(?:>|$|\s)|\\[} ,:;]|\\(?:to|q?quad|[a-z]*arrow)|\([a-z]{1,3}[,)]"
)
_GREEK = re.compile(
    r"(?i)\\(?:var)?(?:alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|pi"
    r"|rho|sigma|tau|upsilon|phi|chi|psi|omega)"
)
_MASS_NUMBER = re.compile(r"(?:\^(?:\d+|\{\d+\}))(?:_(?:-?\d+|\{-?\d+\}))?[A-Z]")


def spell_out_chemistry(formula: str, depth: int = 0) -> str:
    if depth > MAX_NESTING or ("\\ce" not in formula and "\\pu" not in formula):
        return formula
    parts, at = [], 0
    while found := _COMMAND.search(formula, at):
        end = group_end(formula, found.end()) if found[1] else found.end()
        text = formula[found.end() + 1 : end - 1]
        if not found[1] or group_end(formula[found.end() : end] + "}", 0) > end - found.end():
            # This is a line break, or an argument that is never closed and must stay an error.
            parts.append(formula[at:end])
        elif found[1] == "pu":
            parts += [formula[at : found.start()], _as_math(quantity(text))]
        else:
            parts += [formula[at : found.start()], _cells(text, depth + 1)]
        at = end
    return "".join([*parts, formula[at:]])


def _cells(text: str, depth: int) -> str:
    r"""Translate between each `&` and `\\`, which belong to the table around the formula."""
    parts, at = [], 0
    for found in outer_breaks(text):
        parts += [_as_math(_translate(text[at : found.start()], depth)), found[0]]
        at = found.end()
    return "".join([*parts, _as_math(_translate(text[at:], depth))])


def _as_math(latex: str) -> str:
    return as_maths(latex, in_text=True)


def _translate(text: str, depth: int) -> str:
    return text if depth > MAX_NESTING else _Equation(text, depth).latex()


class _After(Enum):
    """This says what came last."""

    GAP = auto()
    AMOUNT = auto()
    PREFIX = auto()
    """This is a Greek or small letter, as in `n-C4H10`: a hyphen may follow."""
    FORMULA = auto()
    JOINT = auto()
    """This is a bond or an opening bracket."""


class _Equation:
    def __init__(self, text: str, depth: int) -> None:
        self._text, self._depth, self._at = text, depth, 0
        self._after = _After.GAP
        self._label_is_open = False
        self._done: list[str] = []
        self._scripts = {"_": "", "^": ""}

    def latex(self) -> str:
        while self._at < len(self._text):
            if arrow := self._take(_ARROW):
                self._put(self._arrow(arrow[0]), _After.GAP)
            elif self._after is _After.GAP and (sign := self._take(_SIGN)):
                self._put(f"{{}}{_SIGNS.get(sign[0], sign[0])}{{}}", _After.GAP)
            elif self._after is _After.GAP and (amount := self._take(_AMOUNT)):
                fraction = rf"{amount[1]}\tfrac{{{amount[2]}}}{{{amount[3]}}}"
                self._put(fraction if amount[3] else amount[0].replace(",", "{,}"), _After.AMOUNT)
            elif piece := self._take(_PIECE):
                self._read(piece)
        self._put("", _After.GAP)
        return "".join(self._done)

    def _read(self, piece: re.Match[str]) -> None:
        text, in_formula = piece[0], self._after in (_After.FORMULA, _After.PREFIX)
        if piece["space"]:
            is_inside = piece.start() > 0 and piece.end() < len(self._text)
            self._put(r"\," if is_inside else "", _After.GAP)
        elif text in _SPACES:
            self._put(text, _After.GAP)
        elif piece["letters"]:
            is_prefix = len(text) == 1 and text.islower() and not in_formula
            self._put(rf"\mathrm{{{text}}}", _After.PREFIX if is_prefix else _After.FORMULA)
        elif piece["digits"] and in_formula:
            if self._scripts["_"]:
                self._at = piece.start()
                self._put("", _After.GAP)
            else:
                self._scripts["_"] = text
        elif piece["math"]:
            self._put(f"{{{self._math(text[1:-1])}}}", _After.FORMULA)
        elif piece["bond"] in _BONDS:
            self._put(f"{{{_BONDS[piece['bond']]}}}", _After.JOINT)
        elif piece["command"]:
            self._command(piece["command"])
        elif text in ("^", "_"):
            self._script(text, in_formula=in_formula)
        elif text == "'":
            self._scripts["^"] += r"\prime "
        elif in_formula and (text == "+" or (text == "-" and self._sees(_AFTER_CHARGE))):
            self._scripts["^"] += text
        elif text == "-" and self._after in (_After.AMOUNT, _After.PREFIX):
            self._put(r"\text{-}", _After.JOINT)
        elif text in ("-", "=", "#"):
            self._put(f"{{{_BONDS[text]}}}", _After.JOINT)
        elif text in ("*", "·", "•") or (text == "." and self._at < len(self._text)):
            self._put(r"\,{\cdot}\,", _After.GAP)
        elif text == "{":
            self._at -= 1
            words = self._group()
            self._put(self._words(words), _After.FORMULA if words else _After.JOINT)
        else:
            ends_formula = text in (")", "]", r"\}") or text.isalpha()
            self._put(text, _After.FORMULA if ends_formula else _After.JOINT)

    def _command(self, command: str) -> None:
        if _GREEK.fullmatch(command):
            self._put(command + " ", _After.PREFIX)
            return
        if command in (r"\color", r"\textcolor") and self._text.startswith("{", self._at):
            self._put(f"{command}{{{self._group()}}}", _After.GAP)
            if self._text.startswith("{", self._at):
                self._put(f"{{{self._inner(self._group())}}}", _After.FORMULA)
            return
        arguments, chemical = "", _CHEMICAL_ARGUMENTS.get(command, 0)
        while self._text.startswith("{", self._at):
            read = self._inner if chemical > 0 else self._math
            arguments += f"{{{read(self._group())}}}"
            chemical -= 1
        if command == r"\pu":
            self._put(self._math(command + arguments), _After.JOINT)
        elif arguments:
            self._put(arguments if command == r"\ce" else command + arguments, _After.FORMULA)
        else:
            self._put(command + " ", _After.GAP)

    def _words(self, text: str) -> str:
        """Translate what braces keep from being read as chemistry."""
        is_math = "$" not in text and any(character in text for character in "\\^_")
        return (r"\mathrm" if is_math else r"\text") + f"{{{self._math(text)}}}"

    def _script(self, side: str, *, in_formula: bool) -> None:
        starts_isotope = not self._scripts["_"] and _MASS_NUMBER.match(self._text, self._at - 1)
        if not in_formula or (starts_isotope and self._after is _After.FORMULA):
            self._put("{}", _After.FORMULA)
        if self._text.startswith("{", self._at):
            text = self._group()
        else:
            found = self._take(_SUPERSCRIPT if side == "^" else _SUBSCRIPT)
            text = found[0] if found else ""
        self._scripts[side] += self._in_script(text, side)

    def _in_script(self, text: str, side: str) -> str:
        """Translate a script, where a lone small letter is a variable and a dot is a radical."""
        parts, at = [], 0
        while piece := _PIECE.match(text, at):
            shown, at = piece[0], piece.end()
            is_state = text[max(0, piece.start() - 1) : at + 1] in _STATES
            if piece["letters"] and (is_state or len(shown) > 1 or shown.isupper()):
                shown = rf"\mathrm{{{shown}}}"
            elif piece["math"]:
                shown = f"{{{self._math(shown[1:-1])}}}"
            elif shown == "{" or (piece["command"] and text.startswith("{", at)):
                start = at - 1 if shown == "{" else at
                at = group_end(text, start)
                group = text[start:at]
                shown = piece["command"] + group if piece["command"] else self._words(group[1:-1])
            elif shown == "." and side == "^" and not text[at : at + 1].isdigit():
                shown = r"\bullet"
            parts.append(shown + " ")
        return "".join(parts)

    def _arrow(self, arrow: str) -> str:
        plain, labelled = _ARROWS[arrow]
        over, under = self._label(), self._label()
        if not (over or under):
            return f"{{}}{plain}{{}}"
        return f"{{}}{labelled}" + (f"[{{{under}}}]" if under else "") + f"{{{over}}}{{}}"

    def _label(self) -> str:
        if self._label_is_open or not (opening := _LABEL.match(self._text, self._at)):
            return ""
        start, depth = opening.end(), 1
        for bracket in _BRACKET.finditer(self._text, start):
            depth += (bracket[0] in ("[", "{")) - (bracket[0] in ("]", "}"))
            if not depth:
                end = bracket.start()
                break
        else:
            # Looking again at each later arrow would take quadratic time.
            self._label_is_open = True
            return ""
        text, self._at = self._text[start:end], end + 1
        if opening[1] == "T":
            return rf"\text{{{self._math(text)}}}"
        return self._math(text) if opening[1] == "M" else self._inner(text)

    def _put(self, latex: str, after: _After) -> None:
        """Add to the output, after the scripts that the last symbol has gathered."""
        self._done += [f"{side}{{{text}}}" for side, text in self._scripts.items() if text]
        self._done.append(latex)
        self._scripts, self._after = {"_": "", "^": ""}, after

    def _group(self) -> str:
        start, self._at = self._at, group_end(self._text, self._at)
        return self._text[start + 1 : self._at - 1]

    def _inner(self, text: str) -> str:
        return _translate(text, self._depth + 1)

    def _math(self, text: str) -> str:
        return spell_out_chemistry(text, self._depth + 1)

    def _sees(self, pattern: re.Pattern[str]) -> bool:
        return pattern.match(self._text, self._at) is not None

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found


_NUMBER = re.compile(
    r"\s*(?P<digits>(?:\+-|[-+])?\d+(?:[.,]\d+)?(?:\(\d+\))?)?"
    r"(?:(?P<times>[eE]|\s*(?:[*x\u00d7]|\\times|\\cdot)\s*10\^|\^)"
    r"(?P<power>[-+]?\d+|\{[-+]?\d+\}))?"
)
_UNIT_PIECE = re.compile(
    r"(?P<math>\$[^$]*\$)|(?P<degree>°|\^o|\^\{o\}|\^\\circ|\^\{\\circ\})|(?P<letters>[a-zA-Z]+)"
    r"|(?P<power>(?:\^|(?<=[a-zA-Z)]))(?:[-+]?\d+|(?<=\^)\{[^{}]*\}))"
    r"|(?P<times>\s*[*.·]\s*)|(?P<space>\s+)|\\[a-zA-Z]+|\\?.",
    re.DOTALL,
)


def quantity(text: str) -> str:
    number = _NUMBER.match(text)
    assert number is not None  # Every part of the pattern is optional.
    if not number["digits"]:
        return _unit(text.strip())
    value = number["digits"].replace(",", "{,}").replace("+-", r"\pm")
    if times := number["times"]:
        if times != "^":
            value += r"\cdot10" if times == "e" or re.search(r"\*|cdot", times) else r"\times10"
        value += f"^{{{number['power'].strip('{}')}}}"
    unit = _unit(text[number.end() :].strip())
    return f"{value}~{unit}" if unit else value


def _unit(text: str) -> str:
    above, bar, below = (_UNIT_PIECE.sub(_unit_piece, part) for part in text.partition("//"))
    return rf"\frac{{{above}}}{{{below}}}" if bar else above


def _unit_piece(found: re.Match[str]) -> str:
    text = found[0]
    match found.lastgroup:
        case "math":
            return f"{{{text[1:-1]}}}"
        case "degree":
            return r"{}^{\circ}"
        case "letters":
            return rf"\mathrm{{{text}}}"
        case "power":
            return f"^{{{text.lstrip('^')}}}"
        case "times":
            return r"{\cdot}"
        case "space":
            return r"\,"
    return r"\%" if text == "%" else text
