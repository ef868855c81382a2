"""A formula becomes spaced words by the official tool's descendant of the 2016 normaliser."""

import re
from collections.abc import Sequence

from imbench.latex.encoding import readable
from imbench.latex.katex2016 import (
    Piece,
    clean,
    drop_label,
    rewrite,
    rule_sizes,
    skips_to_spaces,
    write,
)
from imbench.latex.katex2016 import tolerant_parser as omnidocbench
from imbench.latex.katex2016.parser import Array, Command, Group, Node, ParseError, parse
from imbench.latex.tokens import commands

_PERCENT = "<PERCENTAGETOKEN>"
_RENAMED = {
    "aligned": re.compile(
        r"\\begin\{(split|align|alignat|alignedat|eqnarray)\*?\}(.+?)\\end\{\1\*?\}"
    ),
    "matrix": re.compile(r"\\begin\{(smallmatrix)\*?\}(.+?)\\end\{\1\*?\}"),
}
_OPERATORS = commands(
    "arcsin arctan arg cos cosh cot coth csc deg det dim exp gcd hom inf injlim ker lg lim liminf "
    "limsup ln log max min Pr projlim sec sin sinh sup tan"
)
_TOLERANT_OPERATORS = _OPERATORS | commands("arccos tanh")
_OPERATOR = re.compile(r"\\operatorname \{ ((?:[a-zA-Z] )+)\}")
_DELIMITER_GAP = re.compile(r"(\\left|\\right) ")
_UPRIGHT_IDEOGRAPHS = re.compile(r"\\mathrm(?=\s*\{[^{}\u4e00-\u9fff]*+[\u4e00-\u9fff][^{}]*+\})")
_CHINESE = re.compile("[\u4e00-\u9fff]")
_IDEOGRAPHS = re.compile(
    "(\\\\text\\{[\u3400-\u4dbf\u4e00-\u9fff]+\\})|[\u3400-\u4dbf\u4e00-\u9fff]+"
)
_FULL_WIDTH = str.maketrans({"\uff0c": ", ", "\uff1a": ": ", "\uff1b": "; "})


def is_table(formula: str) -> bool:
    return "tabular" in formula


def is_chinese(formula: str) -> bool:
    return not is_table(formula) and _CHINESE.search(formula) is not None


def prepare(formula: str, *, tolerant: bool = False) -> str:
    """Return the formula as spaced words. If `tolerant`, they are OmniDocBench's."""
    text = re.sub(r"\r\n?|\n", " ", readable(formula)).replace(r"\%", _PERCENT)
    if chinese := is_chinese(text):
        text = text.replace(r"\text {", r"\text{") if tolerant else text
        text = text.translate(_FULL_WIDTH)
        text = _IDEOGRAPHS.sub(lambda run: run[1] or rf"\text{{{run[0]}}}", text)
    try:
        spaced = _table(text) if is_table(text) else _formula(text, tolerant=tolerant)
    except ParseError:
        spaced = ""
    # The official tool's quirk: what does not parse goes on as it is, placeholder and all.
    spaced = spaced or text
    if chinese and tolerant:
        spaced = _UPRIGHT_IDEOGRAPHS.sub(r"\\text", spaced)
    elif chinese:
        spaced = spaced.replace(r"\mathrm", r"\text")
    return spaced.replace(" ".join(_PERCENT), r"\%")


def _formula(text: str, *, tolerant: bool) -> str:
    for name, pattern in _RENAMED.items():
        text = pattern.sub(rf"\\begin{{{name}}}\2\\end{{{name}}}", text)
    if tolerant:
        nodes = omnidocbench.parse(text)
        spaced = _DELIMITER_GAP.sub(r"\1", " ".join(write(nodes, _tolerant_dialect).split()))
    else:
        spaced = " ".join(rewrite(text, _dialect).split())

    def name_operator(found: re.Match[str]) -> str:
        name = "\\" + found[1].replace(" ", "")
        return name if name in (_TOLERANT_OPERATORS if tolerant else _OPERATORS) else found[0]

    return _OPERATOR.sub(name_operator, spaced).replace(r"\\ \end{array}", r"\end{array}")


def _table(text: str) -> str:
    text = text.partition("%")[0]
    if r"\end{tabular}" not in text:
        text += r"\end{tabular}"
    _, tokens = parse(clean(skips_to_spaces(text), keep_dollars=True))
    return " ".join(drop_label(" ".join(tokens)).split())


def _dialect(node: Node) -> Sequence[Piece] | None:
    match node:
        case Command(r"\sqrt", (Group(index), body)):
            return [r"\sqrt", "[", *index, "]", body]
        case Command(r"\rule"):
            return [r"\rule", *rule_sizes(node)]
        case Array():
            return _array(node)
    return None


def _tolerant_dialect(node: Node) -> Sequence[Piece] | None:
    if isinstance(node, Command) and node.name == r"\mathrm":
        return [node.name, *node.arguments]
    return _dialect(node)


def _array(table: Array) -> list[Piece]:
    pieces: list[Piece] = [r"\begin{array}", "{", *_columns(table), "}"]
    for row in table.rows:
        if any(cell.items for cell in row):
            for cell in row:
                pieces += [cell, "&"] if cell.items else ["&"]
            pieces[-1] = "\\\\"
    return [*pieces, r"\end{array}"]


def _columns(table: Array) -> Sequence[str]:
    if table.columns is not None:
        return [column for column in table.columns if column != "|"]
    if table.name == "aligned":
        return ["rl"[i % 2] for i in range(max(map(len, table.rows)))]
    return "l" * (len(table.rows[0]) if table.name == "matrix" else 2)
