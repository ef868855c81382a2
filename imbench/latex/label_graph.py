"""CROHME's symbol label graphs: made from a parsed formula, from MathML, or from a `.lg` file."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple
from xml.etree.ElementTree import Element

from imbench.latex import commands as known
from imbench.latex.tokens import MAX_DEPTH
from imbench.latex.tree import read_literally
from imbench.latex.tree.atoms import BETWEEN, CELL, CLOSE, ROW, Piece
from imbench.latex.unicode import spell_out


class LabelGraph(NamedTuple):
    """A path leads from the first symbol to another. LgEval's `ORRSupR` is written `O2Sup1`."""

    symbols: frozenset[tuple[str, str]] = frozenset()
    """Each is a path and its label."""
    edges: frozenset[tuple[tuple[str, str], str]] = frozenset()
    """Each is the paths of a parent and its child, and their relation."""

    def errors(self, other: "LabelGraph") -> int:
        """Count the symbols and edges that differ, with those that only one graph has."""
        return _differences(self.symbols, other.symbols) + _differences(self.edges, other.edges)

    def has_structure_of(self, other: "LabelGraph") -> bool:
        return self.edges == other.edges and dict(self.symbols).keys() == dict(other.symbols).keys()


def _differences(ours: frozenset[tuple[object, str]], theirs: frozenset[tuple[object, str]]) -> int:
    """A changed label is one error, though it is in both graphs' differences."""
    if ours == theirs:
        return 0
    lost, added = (Counter([place for place, _ in some]) for some in (ours - theirs, theirs - ours))
    return (lost | added).total()


_ROOT = r"\sqrt"
_LABELS = {
    ",": "COMMA",
    "COMMA": "COMMA",
    "<": r"\lt",
    ">": r"\gt",
    r"\lt": r"\lt",
    r"\gt": r"\gt",
    "'": r"\prime",
    r"\dots": r"\ldots",
    ". . .": r"\ldots",
    r"\cdot \cdot \cdot": r"\cdots",
    r"\not =": r"\neq",
    r"\leqslant": r"\leq",
    r"\geqslant": r"\geq",
    r"\parallel": r"\parallel",
    "{": r"\{",
    "}": r"\}",
    # This is a quirk of CROHME's converter.
    r"\Gamma": r"\gamma",
    # The parser gives these names in text.
    "hyphen": "-",
    "em dash": "|",
    # CROHME's MathML has these names.
    "infin": r"\infty",
    "hellip": r"\ldots",
    "ctdot": r"\ldots",
    "rarr": r"\rightarrow",
    "exist": r"\exists",
}


@lru_cache(maxsize=1024)
def label_of(text: str) -> str:
    """Give all spellings of a symbol one label, which is CROHME's if CROHME has the symbol."""
    name = spell_out(text, unnamed=str).strip()
    if name not in _LABELS:
        if name[1:] and (f"\\{name}" in known.SYMBOLS or f"\\{name}" in known.OPERATOR_NAMES):
            name = f"\\{name}"
        name = " ".join(known.SYMBOLS.get(name, (name,)))
    return _LABELS.get(name, name)


@dataclass(slots=True)
class _Symbol:
    label: str
    parts: list[tuple[str, "list[_Symbol]"]] = field(default_factory=list)
    """Each is a step, such as `Sup`, and the row of symbols that it leads to."""


def _graph(row: list[_Symbol]) -> LabelGraph:
    symbols, edges = [], []
    waiting = [("O", row)]
    while waiting:
        first, row = waiting.pop()
        previous = ""
        for i, symbol in enumerate(row):
            path = f"{first}{i}" if i else first
            symbols.append((path, symbol.label))
            if previous:
                edges.append(((previous, path), "Right"))
            previous = path
            for step, part in symbol.parts:
                if part:
                    waiting.append((path + step, part))
                    edges.append(((path, path + step), step))
                # CROHME's quirk: a root with no index has a second edge, to its second symbol.
                if symbol.label == _ROOT and step == "Inside" and part[1:] and not _index(symbol):
                    edges.append(((path, f"{path}{step}1"), step))
    return LabelGraph(frozenset(symbols), frozenset(edges))


def _index(root: _Symbol) -> bool:
    return any(step == "Above" and part for step, part in root.parts)


def _attach(base: list[_Symbol], steps: Iterable[str], parts: Iterable[list[_Symbol]]) -> None:
    """Give these parts to the last symbol of a base. An empty base gets a symbol with no label."""
    if not base:
        base.append(_Symbol(""))
    base[-1].parts += zip(steps, parts, strict=False)


_SCRIPTS = ("Sub", "Sup", "Below", "Above")


def formula_graph(tokens: Sequence[str]) -> LabelGraph:
    """Return the graph of plain LaTeX. It is empty for a syntax error or an unknown command."""
    return _graph(_rows(iter(read_literally(tokens)))[0])


def _rows(pieces: Iterator[Piece]) -> list[list[_Symbol]]:
    """Read the parts of a construct, up to its end."""
    rows: list[list[_Symbol]] = [[]]
    for piece in pieces:
        if piece.symbol or piece in (CELL, ROW):
            rows[-1].append(_Symbol(label_of(piece.text)))
        elif piece == CLOSE:
            break
        elif piece == BETWEEN:
            rows.append([])
        elif piece.opens:
            _add_construct(rows[-1], piece.text[:-1], _rows(pieces))
    return rows


def _add_construct(row: list[_Symbol], name: str, parts: list[list[_Symbol]]) -> None:
    name = {"_": "Sub", "^": "Sup"}.get(name, name)
    if name in _SCRIPTS:
        _attach(row, [name], parts)
    elif name == "stack":
        row += parts[0]
        _attach(row, ("Below", "Above"), parts[1:])
    elif name == "accent" and len(parts[1]) == 1:
        row += parts[1]
        _attach(row, ["Above"], parts[:1])
    elif name == "accent":
        # On its last symbol, the line over `AB` would be the same as a line over `B` alone.
        row += parts[0]
        _attach(row, ["Inside"], parts[1:])
    else:
        row.append(_Symbol("-" if name == r"\frac" else name))
        steps = ("Above", "Inside") if name == _ROOT else ("Above", "Below")
        _attach(row, steps if parts[1:] else ["Inside"], parts)


_MATHML_STEPS = {
    "msub": ("Sub",),
    "msup": ("Sup",),
    "msubsup": ("Sub", "Sup"),
    "munder": ("Below",),
    "mover": ("Above",),
    "munderover": ("Below", "Above"),
}
_MATHML_SIGNS = {"mfrac": ("-", "Above", "Below"), "mroot": (_ROOT, "Inside", "Above")}
XML_ID = "{http://www.w3.org/XML/1998/namespace}id"


def mathml_graph(math: Element, labels: Mapping[str, str]) -> LabelGraph:
    """Return the graph of an InkML's MathML, or raise ValueError if it nests too deep.

    `labels` are those of the file's groups of strokes, by the id of their element.
    """

    def read(element: Element, depth: int) -> list[_Symbol]:
        # CROHME opens a new row for each symbol, so a row's length counts towards its depth.
        if depth > 3 * MAX_DEPTH:
            raise ValueError("its MathML nests too deep")
        tag, text = element.tag.rpartition("}")[2], (element.text or "").strip()
        if tag in ("mi", "mn", "mo", "mtext"):
            label = labels.get(element.get(XML_ID, ""), text)
            texts = label if label.replace(".", "").isdigit() else filter(None, [label])
            return [_Symbol(label_of(one)) for one in texts]
        parts = [read(child, depth + 1) for child in element]
        if tag in _MATHML_STEPS and parts:
            _attach(parts[0], _MATHML_STEPS[tag], parts[1:])
            return parts[0]
        if tag in _MATHML_SIGNS:
            sign, *steps = _MATHML_SIGNS[tag]
            label = label_of(labels.get(element.get(XML_ID, ""), sign))
            return [_Symbol(label, list(zip(steps, parts, strict=False)))]
        row = [symbol for part in parts for symbol in part]
        return [_Symbol(_ROOT, [("Inside", row)])] if tag == "msqrt" else row

    return _graph(read(math, 0))


_PATH = re.compile(r"O(?:R|Sup|Sub|Above|Below|Inside)*+")
_STEPS_RIGHT = re.compile("R+")


def lg_graph(lines: Iterable[str]) -> LabelGraph:
    """Return the graph of a symLg file, or raise ValueError for a line that is not of one."""
    paths, symbols, relations = {}, set(), []
    for number, line in enumerate(lines, 1):
        match [cell.strip() for cell in line.split(",")]:
            case [first, *rest] if first.startswith("#") or not (first or any(rest)):
                pass
            case ["O", name, label, _, path] if _PATH.fullmatch(path):
                paths[name] = _STEPS_RIGHT.sub(lambda steps: str(len(steps[0])), path)
                symbols.add((paths[name], label_of(label)))
            case ["R" | "EO", parent, child, relation, *_]:
                relations.append((parent, child, relation))
            case _:
                raise ValueError(
                    f"line {number} is neither `O, id, label, 1.0, path` "
                    "nor `R, parent, child, relation, 1.0`"
                )
    # An official file has edges to an id that it never declares.
    edges = (((paths[a], paths[b]), step) for a, b, step in relations if a in paths and b in paths)
    return LabelGraph(frozenset(symbols), frozenset(edges))
