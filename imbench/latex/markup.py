"""Presentation MathML, and HTML tags such as `<sup>`, are written as the LaTeX that they show."""

import html
import re
from collections.abc import Callable
from html.parser import HTMLParser
from xml.etree.ElementTree import Element, SubElement

from imbench.latex.tokens import MAX_DEPTH
from imbench.latex.unicode import spell_out

_ELEMENT = (
    r"(?:\w{1,8}:)?(?:m(?:[inos]|row|text|space|frac|sqrt|root|style|error|padded|phantom|fenced"
    r"|enclose|su[bp]|subsup|under|over|underover|multiscripts|table|t[rd])|semantics|apply)"
)
_ATTRIBUTES = r"(?:\s[^<>]{0,500})?"
_ROOT = r"(?:\w{1,8}:)?math"
_MATHML = re.compile(
    rf"(?:<\?xml[^<>]*>\s*)?<{_ROOT}(?P<attributes>{_ATTRIBUTES})>"
    rf"(?=\s*(?:<!--[^<>]*>\s*)?<{_ELEMENT}{_ATTRIBUTES}/?>).*?(?:</{_ROOT}\s*>|\Z)"
    # Without a root, the formula is a run of elements.
    rf"|(?:<{_ELEMENT}{_ATTRIBUTES}/?>|</{_ELEMENT}>)"
    rf"(?:[^<]{{0,200}}+</{_ELEMENT}>|\s*+<(?:{_ELEMENT}|none|mprescripts){_ATTRIBUTES}/?>)++",
    re.DOTALL | re.IGNORECASE,
)
_SCRIPT_TAGS = {"sup": "^{%s}", "sub": "_{%s}"}
_STYLE_TAGS = {
    **dict.fromkeys(("i", "em", "var"), "%s"),
    **dict.fromkeys(("b", "strong"), r"\mathbf{%s}"),
    **dict.fromkeys(("del", "strike"), r"\cancel{%s}"),
    "u": r"\underline{%s}",
}
_TAG_NAMES = "|".join(_SCRIPT_TAGS | _STYLE_TAGS)
_INNERMOST_TAG = re.compile(
    rf"<({_TAG_NAMES}){_ATTRIBUTES}>((?:[^<]|<(?!/?(?:{_TAG_NAMES})[\s>]))*+)</\1\s*>",
    re.IGNORECASE,
)
_SPLIT_SCRIPT = re.compile(r"</(su[bp])>\s*<\1>", re.IGNORECASE)
_MORE_THAN_A_SYMBOL = re.compile(r"[$=:<`]|\\[\[(]|(?<![\\\w])[^\W\d_]{4}")
_ENTITY = re.compile(r"&(?:[a-zA-Z]\w+|#\w+);")
_MOST_NESTED_TAGS = 8

MEANINGFUL_TAG = re.compile(rf"su[bp]|del|strike|{_ELEMENT}", re.IGNORECASE)
"""Without a tag of such a name, what remains would be another formula."""


def markup_as_latex(text: str) -> str:
    """Write the MathML in a text as LaTeX in delimiters, and its scripts and styles as commands."""
    if "</" not in text:
        return text
    written = _SPLIT_SCRIPT.sub("", _MATHML.sub(_in_delimiters, text))
    for _ in range(_MOST_NESTED_TAGS):
        written = _INNERMOST_TAG.sub(_tag_as_latex, written)
    return text if written == text else _ENTITY.sub(lambda m: html.unescape(m[0]), written)


def _in_delimiters(found: re.Match[str]) -> str:
    latex = mathml_to_latex(found[0])
    if latex is None:
        return found[0]
    return rf"\[{latex}\]" if "block" in (found["attributes"] or "") else rf"\({latex}\)"


def _tag_as_latex(found: re.Match[str]) -> str:
    name, content = found[1].lower(), found[2]
    if name in _SCRIPT_TAGS:
        return _SCRIPT_TAGS[name] % re.sub(r"(?<!\\)\$", "", content).strip()
    # Around a label or a whole answer, a style is only emphasis.
    is_emphasis = _MORE_THAN_A_SYMBOL.search(content) or (
        found.start() < 2 and found.end() > len(found.string) - 2
    )
    if is_emphasis and not MEANINGFUL_TAG.fullmatch(name):
        return content
    return _STYLE_TAGS[name] % content


def mathml_to_latex(source: str) -> str | None:
    """Return the LaTeX of presentation MathML, without delimiters, or None if it nests too deep.

    An element that is unknown, or has the wrong number of parts, is written out by its name.
    """
    reader = _Reader()
    # A declaration shows nothing, and `HTMLParser` raises an error for a malformed one.
    reader.feed(
        re.sub(r"<!\[(?:CDATA\[([^\]]*+)\]\]>)?", lambda m: html.escape(m[1] or ""), source)
    )
    reader.close()
    return None if reader.too_deep else spell_out(_row(reader.open[0]), unnamed=str).strip()


class _Reader(HTMLParser):
    """Unlike an XML parser, this knows entities such as `&alpha;`, and expands no others."""

    def __init__(self) -> None:
        super().__init__()
        self.open = [Element("math")]
        self.too_deep = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.too_deep |= len(self.open) > MAX_DEPTH
        if not self.too_deep:
            parent = self.open[-1]
            attributes = {key: value or "" for key, value in attrs}
            if variant := parent.get("mathvariant"):
                attributes.setdefault("mathvariant", variant)
            self.open.append(SubElement(parent, tag.rpartition(":")[2], attributes))

    def handle_endtag(self, tag: str) -> None:
        name = tag.rpartition(":")[2]
        for depth in range(len(self.open) - 1, 0, -1):
            if self.open[depth].tag == name:
                del self.open[depth:]
                return

    def handle_data(self, data: str) -> None:
        parent = self.open[-1]
        if parent.tag in _TOKENS:
            parent.text = (parent.text or "") + data
        elif data.strip():
            SubElement(parent, "mn").text = data


_TOKENS = ("mi", "mn", "mo", "mtext", "ms")
_INVISIBLE = dict.fromkeys(range(0x2061, 0x2065), "")
_IN_MATHS = str.maketrans(
    {c: "\\" + c for c in "#$%&_{}"}
    | {"\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim ", "\N{NO-BREAK SPACE}": "\\ "}
)
_IN_TEXT = str.maketrans(
    {c: "\\" + c for c in "#$%&_{}"} | {"\\": r"\textbackslash ", "^": r"\^{}", "~": r"\~{}"}
)
_FUNCTION = re.compile(
    r"(?:arc)?(?:sin|cos|tan)|(?:sin|cos|tan|cot)h|cot|sec|csc|ln|lg|log|exp|lim(?:inf|sup)?"
    r"|max|min|sup|inf|det|dim|deg|gcd|ker|arg|hom|Pr"
)
_ALPHABETS = {
    "normal": "mathrm",
    "bold": "mathbf",
    "bold-italic": "boldsymbol",
    "double-struck": "mathbb",
    "script": "mathcal",
    "fraktur": "mathfrak",
    "sans-serif": "mathsf",
    "monospace": "mathtt",
}
_ACCENTS = {
    "mover": {
        "^\u02c6\u0302": "hat",
        "~\u02dc\u0303\u223c": "tilde",
        "\u00af\u02c9\u0304": "bar",
        "_\u203e\u0305\u2015\u2014": "overline",
        "\u2192\u20d7": "vec",
        "\u2190\u20d6": "overleftarrow",
        "\u2194\u20e1": "overleftrightarrow",
        ".\u02d9\u0307": "dot",
        "\u00a8\u0308": "ddot",
        "\u20db": "dddot",
        "\u02c7\u030c": "check",
        "\u02d8\u0306": "breve",
        "\u00b4\u02ca\u0301": "acute",
        "`\u02cb\u0300": "grave",
        "\u02da\u030a": "mathring",
        "\u23de\ufe37": "overbrace",
        "\u23dc\u2322": "overparen",
    },
    "munder": {"_\u00af\u203e\u0332\u2015\u2014": "underline", "\u23df\ufe38": "underbrace"},
}
_WIDE_ACCENTS = {"hat": "widehat", "tilde": "widetilde", "bar": "overline", "vec": "overrightarrow"}
_TAKES_LIMITS = re.compile(
    rf"[∑∏∐∫-∳⋀-⋃⨀-⨆]|\\(?:{_FUNCTION.pattern}) |\\(?:over|under)brace\{{.*"  # noqa: RUF001
)
_LAYOUTS = {
    "mfrac": r"\frac{%s}{%s}",
    "msup": "%s^{%s}",
    "msub": "%s_{%s}",
    "msubsup": "%s_{%s}^{%s}",
}
_LIMITS_AS_SCRIPTS = {"mover": "msup", "munder": "msub", "munderover": "msubsup"}
_AROUND_A_ROW = {
    **dict.fromkeys(("math", "mrow", "mstyle", "mpadded", "merror", "mtd", "none"), "%s"),
    "msqrt": r"\sqrt{%s}",
    "mphantom": r"\phantom{%s}",
}
_UNSEEN = ("annotation", "annotation-xml", "maligngroup", "malignmark")
_LENGTH = re.compile(r"(\d*\.?\d+)\s*(em|ex|pt|px)")
_UNITS_IN_AN_EM = {"em": 1, "ex": 2.3, "pt": 10, "px": 16}


def _latex(element: Element) -> str:
    name = element.tag
    if name in _UNSEEN:
        return ""
    if name in _AROUND_A_ROW:
        return _AROUND_A_ROW[name] % _row(element)
    write, parts = _WRITERS.get(name, (_by_name, None))
    return write(element) if parts in (None, len(element)) else _by_name(element)


def _row(element: Element) -> str:
    return "".join(map(_latex, element))


def _by_name(element: Element) -> str:
    return rf"\text{{<{element.tag.translate(_IN_TEXT)}>}}{{{_row(element)}}}"


def _token(element: Element) -> str:
    text = (element.text or "").translate(_INVISIBLE)
    variant = element.get("mathvariant", "")
    if element.tag in ("mtext", "ms"):
        command = "textbf" if variant == "bold" else "text"
        shown = text.replace("\N{NO-BREAK SPACE}", " ").translate(_IN_TEXT)
        return (rf"\{command}{{{shown}}}" if text else "") + _row(element)
    text = text.strip(" \t\r\n")
    if _FUNCTION.fullmatch(text) and variant in ("", "normal"):
        return f"\\{text} "
    is_word = len(text) > 1 and text.isalpha()
    variant = variant or ("normal" if is_word else "")
    latex = text.translate(_IN_MATHS) + _row(element)
    # Digits, signs and capital Greek letters are upright without a command.
    is_plain = variant == "normal" and not (text.isalpha() and (is_word or text.isascii()))
    if variant in ("", "italic") or is_plain or not text.isalnum():
        return latex
    return rf"\{_ALPHABETS.get(variant, 'boldsymbol')}{{{latex}}}"


def _base(element: Element) -> str:
    """Write what scripts are attached to."""
    latex = _latex(element)
    return latex if latex and element.tag in _TOKENS else f"{{{latex}}}"


def _scripts(element: Element) -> str:
    return _LAYOUTS[element.tag] % (_base(element[0]), *map(_latex, element[1:]))


def _fraction(element: Element) -> str:
    has_no_line = re.fullmatch(r"0+(?:\.0*)?[a-z]*", element.get("linethickness", ""))
    layout = r"{%s\atop %s}" if has_no_line else _LAYOUTS["mfrac"]
    return layout % tuple(map(_latex, element))


def _stack(element: Element) -> str:
    base, *marks = map(_latex, element)
    if _TAKES_LIMITS.fullmatch(base):
        return _LAYOUTS[_LIMITS_AS_SCRIPTS[element.tag]] % (base, *marks)
    sides = ("munder", "mover") if element.tag == "munderover" else (element.tag,)
    is_wide = len("".join(element[0].itertext()).strip()) > 1
    for side, mark, latex in zip(sides, element[1:], marks, strict=True):
        sign = "".join(mark.itertext()).strip()
        accents = (name for signs, name in _ACCENTS[side].items() if sign in signs)
        if len(sign) == 1 and (accent := next(accents, "")):
            base = rf"\{_WIDE_ACCENTS.get(accent, accent) if is_wide else accent}{{{base}}}"
        else:
            base = rf"\{side[1:]}set{{{latex}}}{{{base}}}"
    return base


def _many_scripts(element: Element) -> str:
    sides, done = ["", ""], 0
    before = False
    for script in element[1:]:
        if script.tag == "mprescripts":
            before, done = True, 0
            continue
        if done % 2 == 0 and (before or done):
            sides[before] += "{}"
        if latex := _latex(script):
            sides[before] += f"{'_^'[done % 2]}{{{latex}}}"
        done += 1
    return sides[1] + "".join(map(_base, element[:1])) + sides[0]


def _fenced(element: Element) -> str:
    separators = "".join(element.get("separators", ",").split())
    parts = [element.get("open", "(").translate(_IN_MATHS)]
    for i, child in enumerate(element):
        separator = (separators[i - 1 : i] or separators[-1:]) if i else ""
        parts += [separator.translate(_IN_MATHS), _latex(child)]
    return "".join([*parts, element.get("close", ")").translate(_IN_MATHS)])


def _table(element: Element) -> str:
    rows = r" \\ ".join(" & ".join(map(_latex, row)) for row in element)
    return rf"\begin{{matrix}} {rows} \end{{matrix}}"


def _space(element: Element) -> str:
    if element.get("linebreak") == "newline":
        return r" \\ "
    length = _LENGTH.fullmatch(element.get("width", ""))
    if not length:
        return ""
    return r"\quad " if float(length[1]) >= _UNITS_IN_AN_EM[length[2]] else r"\,"


def _enclosed(element: Element) -> str:
    notation = re.sub(r"[^a-z ]", "", element.get("notation", "longdiv"))
    return rf"\enclose{{{notation}}}{{{_row(element)}}}"


_WRITERS: dict[str, tuple[Callable[[Element], str], int | None]] = {
    **dict.fromkeys(_TOKENS, (_token, None)),
    **dict.fromkeys(("msup", "msub"), (_scripts, 2)),
    **dict.fromkeys(("mover", "munder"), (_stack, 2)),
    "msubsup": (_scripts, 3),
    "munderover": (_stack, 3),
    "mfrac": (_fraction, 2),
    "mroot": (lambda root: rf"\sqrt[{_base(root[1])}]{{{_latex(root[0])}}}", 2),
    "mmultiscripts": (_many_scripts, None),
    "mfenced": (_fenced, None),
    "mtable": (_table, None),
    "mspace": (_space, None),
    "menclose": (_enclosed, None),
    "semantics": (_row, None),
}
"""Each element has the function that writes it, and the number of parts that it must have."""
