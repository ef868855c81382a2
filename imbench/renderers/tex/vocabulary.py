"""The vocabulary judges a formula by what its commands mean.

The lists settle most. For any other command TeX is asked what it means under the preamble: one that
is undefined, a character, or a macro made of harmless commands is harmless too.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from imbench.renderers.tex.allow_list import COMMANDS, LABEL, LONE_COMMANDS, is_allowed, unlisted

_MOST_REMEMBERED, _LONGEST_NAME, _DEEPEST = 20_000, 100, 6
_INERT = re.compile(r'undefined|\\(?:math)?char"[0-9A-F]+|the (?:letter|character) .')
_REGISTER = re.compile(r"\\(?:count|dimen|skip|muskip)\d+")
_NAME = re.compile(r"\\([a-zA-Z]+)")
_MACRO = re.compile(r"(?:\\protected ?|\\long ?)*macro:((?:#\d)*)->(.*)")
_ROBUST = re.compile(r"\\protect \\([a-zA-Z]+ ) ")
# These are how LaTeX and amsmath spell a text symbol and an operator's name.
_INERT_PARTS = re.compile(
    r"\\[A-Z0-9?]+-cmd (\\text[a-z]+) \\[A-Z0-9?]+\1 |\\qopname \\newmcodes@ "
)
# TeX prints a space after each name, so this finds those that no formula could have typed.
_INTERNAL = re.compile(r"\\(?:[a-zA-Z]++[^ ]|[^a-zA-Z ][a-zA-Z@_])")
# A command that builds a name is harmless only with the argument that is written after it.
_BUILDS_A_NAME = re.compile(r"\\(?:a|begin|end|label|(?:eq)?ref|[a-z]*color(?:box)?)(?![a-zA-Z])")
_WITH_INERT_NAME = re.compile(
    r"\\(?:(?:text|math)?color|colorbox)\s*(?:\[\w+\]\s*)?\{[\w!., ]*\}"
    r"|\\a(?![a-zA-Z]|\s*[{}%])|\\(?:begin|end)\s*(?:\{[a-z ]*)?\Z|(\\.)",
    re.DOTALL | re.ASCII,
)
# A macro with parameters could take LaTeX's own macros apart, so these have none.
_DEFINITION = (
    r"\\(?:(?:def|(?:re)?newcommand\*?)\s*\\(?P<bare>[a-zA-Z]+)"
    r"|(?:re)?newcommand\*?\s*\{\s*\\(?P<braced>[a-zA-Z]+)\s*\})\s*(?=\{)"
)
_OPENING_DEFINITION = re.compile(rf"[\s{{]*{_DEFINITION}")
# A command inside a name would fall apart there, so these must be given plain text.
_TAKES_A_NAME = (
    r"\\(?:label|cite|(?:eq|page)?ref|(?:set|addto|step)counter|value|arabic|[rR]oman|[aA]lph"
    r"|(?:this)?pagestyle|mathversion|rotatebox|(?:text|math)?color|colorbox)(?![a-zA-Z])"
)
_HARMLESS_ALONE = re.compile(
    rf"{_DEFINITION}|\\expandafter\s*\{{\s*(?=\\romannumeral)"
    rf"|{_TAKES_A_NAME}(?=\s*(?:\w|\Z|\{{(?:{LABEL}\{{{LABEL}\}})?{LABEL}\}}))"
    # CDM's colours part a command from its arguments, so that it gets the colour's own.
    r"|\\mathcolor\[RGB\]\{[\d,]+\}"
    rf"\{{(?:{_TAKES_A_NAME}|\\(?:def|(?:re)?newcommand|expandafter))\}}|(?P<other>\\.)",
    re.DOTALL,
)
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_NOT_ASCII = re.compile(r"[^\x00-\x9f\ud800-\udfff]")
_CHINESE = re.compile("[\u3000-\u303f\u4e00-\u9fff\uff00-\uffef]")


@dataclass(frozen=True)
class _Needs:
    """A text is harmless if its unlisted names meet these conditions."""

    harmless: set[str]
    undefined: set[str]
    has_parameters: bool = False

    @property
    def names(self) -> set[str]:
        return self.harmless | self.undefined


class Vocabulary:
    def __init__(self, ask: Callable[[list[str]], dict[str, str]], *, cjk: bool) -> None:
        """`ask` gives TeX's meanings of names.

        With `cjk`, each character names a font, so only those of Chinese may share a run.
        """
        self._ask, self._characters = ask, _CHINESE if cjk else _NOT_ASCII
        self._meanings: dict[str, str] = {}

    def shareable(self, formulas: Sequence[str]) -> list[str]:
        """Return the formulas that touch no file, and change nothing outside their own group."""
        others = {f: self._needs_to_share(f) for f in formulas if not is_allowed(f)}
        meanings = self._look_up(name for n in others.values() if n for name in n.names)
        refused = {f for f, needs in others.items() if not needs or _unmet(f, needs, meanings)}
        return [formula for formula in formulas if formula not in refused]

    def doubt_about(self, formula: str) -> str:
        """Name a command with which a formula in plain ASCII might touch a file, if it has one."""
        text, defined = formula, set()
        if "#" not in formula:
            defined = {x["bare"] or x["braced"] for x in _HARMLESS_ALONE.finditer(formula)} - {None}
            text = _HARMLESS_ALONE.sub(lambda found: found["other"] or " ", formula)
        needs = _needs_of_formula(text, defined, LONE_COMMANDS)
        assert needs
        unmet = _unmet(formula, needs, self._look_up(needs.names), alone=True)
        return f"\\{min(unmet)}" if unmet else ""

    def _needs_to_share(self, formula: str) -> _Needs | None:
        definitions = _without_opening_definitions(self._characters.sub("~", formula))
        return _needs_of_formula(*definitions) if definitions else None

    def _look_up(self, names: Iterable[str]) -> dict[str, str]:
        """Return the meanings of these names, and of those in their macros."""
        found: dict[str, str] = {}
        known = self._meanings = self._meanings if len(self._meanings) < _MOST_REMEMBERED else {}
        for _ in range(_DEEPEST):
            names = {name for name in names if len(name) < _LONGEST_NAME} - found.keys()
            if new := sorted(name for name in names if name not in known):
                known.update(self._ask(new))
            found |= {name: known[name] for name in names if name in known}
            bodies = (_needs_of_macro(found[name]) for name in names if name in found)
            names = [name for body in bodies if body for name in body.names]
        return found


def _unmet(
    formula: str, needs: _Needs, meanings: dict[str, str], *, alone: bool = False
) -> set[str]:
    """Return the names that are not shown to be harmless, in a shared run or in one alone."""
    builds_a_name = bool(_BUILDS_A_NAME.search(formula))

    def unmet(needs: _Needs, depth: int) -> set[str]:
        defined = {name for name in needs.undefined if meanings.get(name) != "undefined"}
        return defined | {name for name in needs.harmless if not harmless(name, depth)}

    def harmless(name: str, depth: int) -> bool:
        meaning = meanings.get(name, "")
        if primitive := _NAME.fullmatch(meaning):
            return primitive[1] in COMMANDS or (alone and primitive[1] in LONE_COMMANDS)
        if _INERT.fullmatch(meaning) or (alone and _REGISTER.fullmatch(meaning)):
            return True
        body = _needs_of_macro(meaning)
        # A macro with parameters could part \begin from the name that is written after it.
        if not body or depth >= _DEEPEST or (body.has_parameters and builds_a_name):
            return False
        return not unmet(body, depth + 1)

    return unmet(needs, 0)


def _needs_of_formula(
    text: str, defined: set[str], listed: frozenset[str] = frozenset()
) -> _Needs | None:
    text = _WITH_INERT_NAME.sub(lambda found: found[1] or " ", text.rstrip(" "))
    if not (needs := _needs_of(text, listed)):
        return None
    # LaTeX's own macros use no one-letter command but as an accent.
    new = {name for name in defined if len(name) > 1 and name != "arraystretch"}
    return _Needs(needs.harmless, needs.undefined | new)


def _needs_of(text: str, listed: frozenset[str] = frozenset()) -> _Needs | None:
    if not (found := unlisted(text)):
        return None
    commands, environments = (names - listed for names in found)
    return _Needs(commands, environments | {f"end{name}" for name in environments})


def _needs_of_macro(meaning: str) -> _Needs | None:
    if not (macro := _MACRO.fullmatch(meaning)):
        return None
    if robust := _ROBUST.fullmatch(macro[2]):
        return _Needs({robust[1]}, set())
    body = _INERT_PARTS.sub(" ", macro[2])
    if _INTERNAL.search(body) or not (needs := _needs_of(body)):
        return None
    return _Needs(needs.harmless, needs.undefined, bool(macro[1]))


def _without_opening_definitions(formula: str) -> tuple[str, set[str]] | None:
    """Drop the heads of the definitions that open a formula, and give the names they define.

    Only there is it certain which name a definition takes. Return None for one that could loop.
    """
    bodies, names, start = "", set(), 0
    while "%" not in formula and (head := _OPENING_DEFINITION.match(formula, start)):
        name, depth = head["bare"] or head["braced"], 0
        for brace in _BRACE.finditer(formula, head.end()):
            if not (depth := depth + {"{": 1, "}": -1}.get(brace[0], 0)):
                break
        start = brace.end()
        bodies += formula[head.end() : start]
        if name in _NAME.findall(bodies):
            return None
        names.add(name)
    return bodies + formula[start:], names
