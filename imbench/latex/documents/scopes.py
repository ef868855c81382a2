"""The macros that are in force at one place in a document."""

from collections.abc import Callable, Iterator

from imbench.latex.documents.labels import DISPLAYS
from imbench.latex.macros import PRIMITIVES, Macro, Tokens
from imbench.latex.preamble import DEFINERS, PROGRAMMING, is_known, is_provided
from imbench.latex.tokens import commands
from imbench.latex.web import DRAWN, SYNONYMS

INPUTS = commands("input include subfile InputIfFileExists")
PACKAGES = commands("usepackage RequirePackage")
DISPLAY_STARTS = {r"\[", *(f"\\{name}" for name in DISPLAYS)}
_STRUCTURE = {*INPUTS, *DISPLAY_STARTS, *DEFINERS, r"\csname"}
# Classes and authors redefine these to change the layout, and not what a formula says.
_FIXED = {
    *commands(r"begin end label tag left right par item \ ensuremath xspace"),
    *commands("ref eqref pageref cref Cref autoref cite citep citet"),
    *commands("nonumber notag text mbox hspace footnote arraystretch"),
    *(_STRUCTURE | PACKAGES) - {r"\["},
    *(
        form.format(name)
        for name in (*DISPLAYS, "document", "array", "cases", "split", "pmatrix", "bmatrix")
        for form in (r"\begin{{{}}}", r"\end{{{}}}", r"\end{}")
    ),
}


class DocumentMacros:
    """`spend` is told how much work is done, so that it can stop a document that loops."""

    def __init__(self, spend: Callable[[int], None]) -> None:
        self.spend = spend
        self.macros: dict[str, Macro] = {}
        self.stand_ins: dict[str, Macro] = {}
        """These are imbench's own, so the document may still provide them."""
        # For each open group, the meanings to restore at its end. The preamble has none.
        self.scopes: list[dict[str, Macro | None]] = []

    def define(self, command: str, name: str, macro: Macro | None, *, in_package: bool) -> None:
        if (name in _FIXED and self.stand_ins) or (name[:1] != "\\" and name.isascii()):
            return
        if is_provided(command) and (
            self.macros.get(name) != self.stand_ins.get(name) or _is_latex(name)
        ):
            return
        body = macro.body if macro else ()
        if name in (r"\[", r"\]") and not {r"\left", r"\right", "[", "]"} & set(body):
            return
        # A class may rebuild one of LaTeX's commands from TeX's internals. It still shows the same.
        if in_package and is_known(name):
            used = (token for one in self._bodies(body) for token in one)
            if not macro or any(token == name or PROGRAMMING.fullmatch(token) for token in used):
                return
        if self.scopes and command not in (r"\gdef", r"\xdef"):
            self.scopes[-1].setdefault(name, self.macros.get(name))
        if macro and macro.final:
            macro = self.macros.get(body[0], macro)
        # `\let\x\relax` makes room for a definition, which may be in a file that is not here.
        self.set_meaning(name, None if macro == Macro((r"\relax",), final=True) else macro)

    def set_meaning(self, name: str, macro: Macro | None) -> None:
        if macro:
            self.macros[name] = macro
        else:
            self.macros.pop(name, None)

    def open_group(self) -> None:
        if self.scopes:
            self.scopes.append({})

    def close_group(self) -> None:
        if len(self.scopes) > 1:
            for name, macro in self.scopes.pop().items():
                self.set_meaning(name, macro)

    def shapes_document(self, name: str) -> bool:
        """Say whether a macro may start a formula, read a file or define. Prose macros do not."""
        bodies = list(self._bodies(self.macros[name].body))
        used = {token for body in bodies for token in body}
        if any(_environments(body) & DISPLAYS or "$$" in "".join(body) for body in bodies):
            return True
        # A class's \section or \newtheorem defines things too, but needs the internals of LaTeX.
        is_internal = any("@" in t and t not in self.macros and t not in PRIMITIVES for t in used)
        return bool(used & (DISPLAY_STARTS if is_internal else _STRUCTURE))

    def _bodies(self, body: Tokens) -> Iterator[Tokens]:
        """Yield this body, and those of all the macros that it leads to."""
        seen: set[str] = set()
        waiting = [body]
        while waiting:
            yield (body := waiting.pop())
            self.spend(len(body) // 10)
            used = {*body, *(rf"\begin{{{name}}}" for name in _environments(body))} - seen
            waiting += [self.macros[name].body for name in used if name in self.macros]
            seen |= used


def _environments(body: Tokens) -> set[str]:
    return {part.partition("}")[0] for part in "".join(body).split(r"\begin{")[1:]}


def _is_latex(name: str) -> bool:
    return is_known(name) and name not in SYNONYMS and name not in DRAWN
