"""This turns a formula of a document, with its macros expanded, into a plain label."""

import re

from imbench.latex.commands import MATH_ALPHABETS, SYMBOLS
from imbench.latex.macros import joined, macro_argument
from imbench.latex.preamble import PROGRAMMING, name_argument
from imbench.latex.tokens import Cursor, commands, outer_breaks, unpaired
from imbench.latex.unwrap import in_one_display, trim

STAND_INS = {
    "": r"""
        \def\nicefrac#1#2{{}^{#1}/_{#2}} \let\sfrac\nicefrac
        \def\texorpdfstring#1#2{#1}
        \def\href#1#2{#2} \def\hyperlink#1#2{#2} \newcommand\hyperref[2][]{#2} \def\@gobble#1{}
        \def\mathlarger#1{{#1}} \let\mathsmaller\mathlarger \def\lefteqn#1{#1}
        \let\shoveleft\lefteqn \let\shoveright\lefteqn \let\@firstofone\lefteqn
        \let\cr\\ \let\sp^ \let\sb_ \def\openone{\mathbb{1}} \def\slash{/}
        \def\bra#1{\langle#1|} \def\ket#1{|#1\rangle} \def\braket#1{\langle#1\rangle}
        \def\Bra#1{\left\langle#1\right|} \def\Ket#1{\left|#1\right\rangle}
        \def\Set#1{\left\{#1\right\}} \def\Braket#1{\left\langle#1\right\rangle}
        \NewDocumentCommand\ref{sm}{1} \let\pageref\ref \NewDocumentCommand\eqref{sm}{(1)}
        \let\cref\eqref \let\Cref\eqref \let\autoref\eqref
        \NewDocumentCommand\cite{soom}{[1]} \let\citep\cite \let\citet\cite
    """,
    "siunitx": r"""
        \def\@tens#1e#2e#3\@end{\ifblank{#2}{#1}{\ifblank{#1}{}{#1\times}10^{#2}}}
        \newcommand\num[2][]{\@tens#2ee\@end} \newcommand\si[2][]{\mathrm{#2}} \let\unit\si
        \newcommand\SI[3][]{\num{#2}\,\si{#3}} \def\percent{\%}
    """,
    "physics": r"""
        \def\@pair#1#2#3{\left#1#3\right#2}
        \NewDocumentCommand\abs{sm}{\@pair||{#2}} \NewDocumentCommand\norm{sm}{\@pair\|\|{#2}}
        \NewDocumentCommand\bra{sm}{\@pair\langle|{#2}}
        \NewDocumentCommand\ket{sm}{\@pair|\rangle{#2}}
        \NewDocumentCommand\braket{smg}{\@pair\langle\rangle{#2\middle|\IfValueTF{#3}{#3}{#2}}}
        \NewDocumentCommand\ketbra{smg}{\ket{#2}\bra{\IfValueTF{#3}{#3}{#2}}} \let\dyad\ketbra
        \NewDocumentCommand\mel{smmm}{\bra{#2}#3\ket{#4}} \let\matrixel\mel \let\ip\braket
        \NewDocumentCommand\expval{smg}{\IfValueTF{#3}{\mel{#3}{#2}{#3}}{\@pair\langle\rangle{#2}}}
        \NewDocumentCommand\comm{smm}{\@pair[]{#2,#3}} \let\ev\expval \let\op\ketbra
        \def\@power#1{\IfValueT{#1}{^{#1}}} \NewDocumentCommand\dd{o}{\mathrm{d}\@power{#1}}
        \def\@by#1#2#3#4{\IfValueTF{#4}{\frac{#1\@power{#2}#3}{#1#4\@power{#2}}}
          {\frac{#1\@power{#2}}{#1#3\@power{#2}}}}
        \NewDocumentCommand\dv{somg}{\@by{\mathrm{d}}{#2}{#3}{#4}}
        \NewDocumentCommand\pdv{somgg}{\IfValueTF{#5}
          {\frac{\partial^2#3}{\partial#4\partial#5}}{\@by\partial{#2}{#3}{#4}}}
        \NewDocumentCommand\vb{sm}{\IfBooleanTF#1\boldsymbol\mathbf{#2}}
        \def\vu#1{\hat{\mathbf{#1}}}
        \def\tr{\operatorname{tr}} \def\Tr{\operatorname{Tr}} \def\order#1{\mathcal{O}\@pair(){#1}}
        \def\Re{\operatorname{Re}} \def\Im{\operatorname{Im}} \def\qq#1{\quad\text{#1}\quad}
        \def\grad{\boldsymbol{\nabla}} \def\div{\grad\cdot} \def\curl{\grad\times} \let\cross\times
    """,
}
"""By package, plain LaTeX for common commands. Every document gets the first entry.

The number of a cross-reference is known only by compiling the document, so each is written as 1.
"""

_DISPLAY_NAMES = (
    "equation displaymath align flalign alignat xalignat eqnarray gather multline dmath "
    "IEEEeqnarray subeqnarray empheq"
)
DISPLAYS = frozenset(name + star for name in _DISPLAY_NAMES.split() for star in ("", "*"))
_WITH_ARGUMENT = ("alignat", "xalignat", "IEEEeqnarray", "empheq")
_RENAMED = dict.fromkeys(("split", "align", "align*"), "aligned") | {"multlined": "gathered"}

_DROPPED = commands(
    "nonumber notag qedhere qed allowbreak nobreak protect relax par centering noindent hfill hfil "
    "leavevmode unskip ignorespaces allowdisplaybreaks smallskip medskip bigskip strut mathstrut "
    "IEEEnonumber IEEEyesnumber IEEEyessubnumber normalcolor footnotemark newpage begingroup "
    "endgroup global long tiny scriptsize footnotesize small normalsize large Large LARGE huge / -"
)
_HIDDEN_ARGUMENTS = {
    **dict.fromkeys(commands("displaybreak linebreak pagebreak MoveEqLeft"), 0),
    **dict.fromkeys(
        commands(
            "label tag index vspace intertext shortintertext footnote marginpar color noalign "
            "refstepcounter stepcounter vphantom"
        ),
        1,
    ),
    **dict.fromkeys(commands("setlength addtolength setcounter addtocounter"), 2),
}
# Each shows its last argument. This many come before it.
_WRAPPERS = {
    **dict.fromkeys(commands("smash mathclap cramped smashoperator"), 0),
    **dict.fromkeys(commands("textcolor"), 1),
}
_BOXES = {r"\raisebox": 1, r"\scalebox": 1, r"\colorbox": 1, r"\resizebox": 2, r"\adjustbox": 1}
_KERNS = commands("kern mkern hskip mskip vskip arraycolsep")
_STYLES = commands("displaystyle textstyle scriptstyle scriptscriptstyle")
_WITHOUT_ARGUMENT = {*SYMBOLS, *commands("left right quad qquad")}
_LENGTH = re.compile(r"=? ?([-+]?[0-9]*\.?[0-9]*) ?(pt|mu|mm|ex|em|cm|in)")
_POINTS = {"pt": 1, "mu": 0.6, "mm": 2.8, "ex": 4.3, "em": 10, "cm": 28, "in": 72}
_DIAGRAM = re.compile(
    r"\\(?:xymatrix|xygraph|xy|tikz|includegraphics|Qcircuit|feynmandiagram|ydiagram|yng)(?![a-z])"
    r"|\\begin\{(?:tikz\w*|xy|CD|picture|pspicture|diagram|quantikz|prooftree|fmfgraph)\*?\}"
)


class NotPlainError(Exception):
    """The arguments are the cause, and the command that is to blame, which may be empty."""


def plain_label(tokens: list[str], environment: str) -> str:
    """Write a formula without its labels, numbers and layout, so that it fits in one display."""
    if diagram := _DIAGRAM.search(joined(tokens)):
        raise NotPlainError("diagram", diagram[0])
    cursor = Cursor(tokens, skip_spaces=True)
    if environment.startswith(_WITH_ARGUMENT):
        cursor.option()
        macro_argument(cursor)
    elif environment.startswith("dmath"):
        cursor.option()
    kept = _without_spare_braces(_without_layout(cursor))
    for token in kept:
        if token == r"\parbox":
            raise NotPlainError("paragraph of text", token)
        if len(token) > 1 and (PROGRAMMING.fullmatch(token) or token[0] == "#"):
            raise NotPlainError("macro that cannot be expanded", token)
    text = joined(kept)
    if unpaired(text):
        raise NotPlainError("unpaired brace or delimiter", "")
    return _in_rows(text, three_columns="eqnarray" in environment)


def _without_layout(tokens: Cursor) -> list[str]:
    kept: list[str] = []
    while token := tokens.rest.pop():
        if token in _HIDDEN_ARGUMENTS:
            _skip_arguments(tokens, _HIDDEN_ARGUMENTS[token])
        elif token in _WRAPPERS:
            _skip_arguments(tokens, _WRAPPERS[token])
        elif token in _BOXES:
            _skip_arguments(tokens, _BOXES[token])
            inner = macro_argument(tokens)
            if inner[:1] == inner[-1:] == ("$",) and inner.count("$") == 2 and "$" not in kept[-9:]:
                tokens.put_back(("{", *(t for t in inner[1:-1] if t not in _STYLES), "}"))
            else:
                tokens.put_back((r"\text", "{", *inner, "}"))
        elif token in (r"\phantom", r"\hphantom"):
            macro_argument(tokens)
            if tokens.peek() in ("^", "_") or kept[-1:] in (["^"], ["_"]):
                kept += "{}"
        elif token in (r"\mathopen", r"\mathclose") and tokens.ahead(2) == "{}":
            macro_argument(tokens)
            if tokens.peek() in ("^", "_") and {"^", "_"} & set(kept[-8:]):
                kept += "{}"
        elif token in (r"\hspace", r"\mspace"):
            tokens.skip("*")
            kept += _gap(_LENGTH.match(name_argument(tokens)))
        elif token in _KERNS and tokens.peek() and (length := _LENGTH.match(tokens.ahead(12))):
            del tokens.rest[-length.end() :]
            kept += [] if token in (r"\vskip", r"\arraycolsep") else _gap(length)
        elif token in (r"\eqno", r"\leqno"):
            break
        elif token == "\\\\":
            if tokens.rest[-1] == "*":
                tokens.take()
            if tokens.rest[-1] == "[" or (
                tokens.ahead(2) == " [" and _LENGTH.search(tokens.ahead(8))
            ):
                tokens.option()
            kept += [token, " "]
        elif token in (r"\begin", r"\end"):
            name = name_argument(tokens)
            kept += [token, "{", *_RENAMED.get(name, name), "}"]
        elif token not in _DROPPED:
            kept.append(token)
    return kept


def _without_spare_braces(tokens: list[str]) -> list[str]:
    r"""Drop what macros leave behind: empty scripts, and the braces of `{\mathcal{L}}`."""
    kept: list[str] = []
    starts: list[int] = []
    for token in tokens:
        if token == "{":
            starts.append(len(kept))
        elif token == "}" and starts:
            start = starts.pop()
            inner = [one for one in kept[start + 1 :] if one != " "]
            before = [one for one in kept[max(0, start - 4) : start] if one != " "][-2:]
            if not inner and kept[start - 1 : start] in (["^"], ["_"]):
                del kept[start - 1 :]
                continue
            if _is_one_letter(inner) and not _may_be_argument(before):
                del kept[start]
                continue
            if inner[:1] == ["{"] and inner[-1] == "}" and inner.count("{") == 1:
                del kept[kept.index("{", start + 1)]
                continue
        kept.append(token)
    return kept


def _is_one_letter(tokens: list[str]) -> bool:
    if tokens and tokens[0] in MATH_ALPHABETS and tokens[1:2] == ["{"] and tokens[-1] == "}":
        return "".join(tokens[2:-1]).isalnum()
    return len(tokens) == 1 and tokens[0].isalnum()


def _may_be_argument(before: list[str]) -> bool:
    takers = (token[1:].isalpha() and token not in _WITHOUT_ARGUMENT for token in before)
    return any(takers) or bool(before and before[-1] in "}]^_*")


def _skip_arguments(tokens: Cursor, count: int) -> None:
    tokens.skip("*")
    tokens.option()
    for _ in range(count):
        macro_argument(tokens)


def _gap(length: re.Match[str] | None) -> list[str]:
    """A reader sees that there is a gap, but not its exact width."""
    if not length or not length[1].strip("+-."):
        return [r"\quad"]
    points = float(length[1]) * _POINTS[length[2]]
    return [r"\quad"] if points >= 8 else [r"\,"] if points > 1.5 else []


def _in_rows(text: str, *, three_columns: bool) -> str:
    rows: list[list[str]] = [[]]
    done = 0
    for found in outer_breaks(text):
        rows[-1].append(trim(text[done : found.start()]))
        done = found.end()
        if found[0] != "&":
            rows.append([])
    rows[-1].append(trim(text[done:]))
    rows = [row for row in rows if any(row)]
    if three_columns:
        rows = [[row[0], " ".join(row[1:])] if len(row) > 1 else row for row in rows]
    if len(rows) == 1:
        pairs = (trim(" ".join(rows[0][i : i + 2])) for i in range(0, len(rows[0]), 2))
        return r" \qquad ".join(filter(None, pairs))
    lines = [trim(" & ".join(row)) for row in rows]
    # A bracket at the start of a row would be read as an option.
    return in_one_display(r" \\ ".join("{}" * line.startswith("[") + line for line in lines))
