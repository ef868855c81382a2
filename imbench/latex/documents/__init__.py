"""Read a LaTeX document from start to end, and write each of its formulas as a plain label."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from imbench.errors import InputError
from imbench.latex.documents.labels import DISPLAYS, STAND_INS, NotPlainError, plain_label
from imbench.latex.documents.scopes import DISPLAY_STARTS, INPUTS, PACKAGES, DocumentMacros
from imbench.latex.documents.source_files import file_inside, read_source, tokens_and_lines
from imbench.latex.macros import MAX_EXPANSION, Expander, RunawayError, macro_argument
from imbench.latex.preamble import DEFINERS, name_argument
from imbench.latex.tokens import MAX_CHARACTERS, Cursor, commands

MAX_INPUT_DEPTH = 30
MAX_WORK = 20_000_000
"""A document's files and macros may come to this many tokens. A book has about 3 million."""

_COST_OF_A_FORMULA = 50
# Outside a formula, a macro's argument may be a whole section.
_TEXT_BUDGET = 10 * MAX_EXPANSION

_IMPORTS = commands("import subimport inputfrom subinputfrom includefrom subincludefrom")
_CLASSES = commands("documentclass LoadClass")
_NEW_VERBATIM = commands("lstnewenvironment DefineVerbatimEnvironment excludecomment newtcblisting")
# An archive may hold copies of these. Their commands are what a label is written in.
_STANDARD_PACKAGES = re.compile("ams(math|symb|fonts|opn|text|bsy)|mathtools|bm|x?color|cancel")
_CLOSERS = {"$": "$", "$$": "$$", r"\[": r"\]", r"\(": r"\)"}
_ONLY_IN_DOCUMENTS = {*_CLOSERS, *DISPLAY_STARTS, r"\begin", r"\end"}


@dataclass(frozen=True)
class DocumentFormula:
    """This is a formula, or the place of one that is left out."""

    file: str
    line: int
    label: str = ""
    is_inline: bool = False
    cause: str = ""
    macro: str = ""
    command_lines: tuple[tuple[str, int], ...] = ()
    """The line on which each command is first used."""


class DocumentReader:
    """`root` is the real path of the folder that no input may leave."""

    def __init__(self, root: Path, *, inline: bool) -> None:
        self.root, self.inline = root, inline
        self.found: list[DocumentFormula] = []
        self.notes: list[str] = []
        self.files: set[Path] = set()
        self.definitions = DocumentMacros(self.spend)
        self.open_files: list[Path] = []
        self._folders: list[Path] = []
        self.skipped_environments = {"tikzpicture", "pspicture"}
        self.has_ended = False
        self._work = 0
        _FileReader(self, "", STAND_INS[""]).read()
        self.definitions.stand_ins = dict(self.definitions.macros)

    def read(self, path: Path, text: str | None = None, folder: Path | None = None) -> None:
        """Read a file. Its inputs are looked for in `folder` first, and then the main file's."""
        name = path.relative_to(self.root).as_posix()
        text = read_source(path) if text is None else text
        self.files.add(path)
        self.open_files.append(path)
        self._folders.append(folder or (self._folders[-1] if self._folders else path.parent))
        self.spend(len(text) + 1000)
        _FileReader(self, name, text).read()
        self.open_files.pop()
        self._folders.pop()

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > MAX_WORK:
            raise InputError(
                f"{self.open_files[-1]}: the document expands past the limit of {MAX_WORK:,} "
                "tokens. Look for a macro or an input that loops."
            )

    def find(self, *names: str) -> Path | None:
        folders = self._folders[-1], self._folders[0], self.open_files[-1].parent
        paths = (file_inside(self.root, folder / name) for folder in folders for name in names)
        return next(filter(None, paths), None)

    def read_input(self, name: str, where: str, *, imported: bool = False) -> None:
        path = self.find(f"{name}.tex", name)
        if not path:
            self.notes.append(f"{where}: skipped {name}, which is not in the document's folder.")
        elif path in self.open_files or len(self.open_files) > MAX_INPUT_DEPTH:
            self.notes.append(f"{where}: skipped {name}, since the inputs loop or nest too deep.")
        else:
            self.read(path, folder=path.parent if imported else None)

    def read_package(self, name: str, suffix: str) -> None:
        if name and name in STAND_INS:
            _FileReader(self, "", STAND_INS[name]).read()
            return
        path = self.find(name + suffix)
        if _STANDARD_PACKAGES.fullmatch(name):
            return
        if path and path not in self.files and len(self.open_files) <= MAX_INPUT_DEPTH:
            self.read(path)


class _FileReader:
    def __init__(self, document: DocumentReader, name: str, text: str) -> None:
        self.document, self.name = document, name
        self.definitions = document.definitions
        tokens, self.lines = tokens_and_lines(text)
        self.tokens = Cursor(tokens, skip_spaces=True)
        self.expander = Expander(self.tokens, self.definitions.macros)
        self.expander.start(is_text=True)
        self._budget = self.expander.budget
        self.is_part = False
        self.in_package = any(path.suffix in (".sty", ".cls") for path in document.open_files)

    @property
    def line(self) -> int:
        """The line of the last token that was taken from the file itself."""
        unread = min(self.expander.unread, len(self.tokens.rest))
        return self.lines[min(len(self.lines) - unread, len(self.lines) - 1)]

    def read(self) -> None:
        rest, expander = self.tokens.rest, self.expander
        while rest[-1] and not self.document.has_ended:
            token = rest.pop()
            if len(token) == 1 and token not in "${}":
                continue
            if len(rest) < expander.unread:
                self._renew_budget()
            try:
                self._in_text(token)
            except RunawayError:
                if not self.in_package:
                    note = f"{self.name}, line {self.line}: skipped {token}, which does not expand."
                    self.document.notes.append(note)
                del rest[expander.unread :]
                self._renew_budget()

    def _renew_budget(self, budget: int = _TEXT_BUDGET) -> None:
        self.document.spend(self._budget - max(0, self.expander.budget))
        self._budget = self.expander.budget = budget

    def _in_text(self, token: str) -> None:
        document, tokens = self.document, self.tokens
        macro = self.definitions.macros.get(token)
        if macro and not macro.final:
            # A macro that drops its argument, such as \todo or \ignore, hides what is in it.
            if not macro.body or not self.name or self.definitions.shapes_document(token):
                self.expander.expand(token)
            return
        token = self.expander.meaning(token)
        if self.in_package and token in _ONLY_IN_DOCUMENTS:
            return
        if token in ("{", r"\begingroup"):
            self.definitions.open_group()
        elif token in ("}", r"\endgroup"):
            self.definitions.close_group()
        elif token == "$" and tokens.rest[-1] == "$":
            self._formula(tokens.take() + "$")
        elif token in _CLOSERS:
            self._formula(token)
        elif token in DISPLAY_STARTS:
            self._formula(token[1:])
        elif token == r"\begin":
            self._begin(name_argument(tokens))
        elif token == r"\end":
            self._end(name_argument(tokens))
        elif token in _NEW_VERBATIM:
            document.skipped_environments.add(name_argument(tokens))
        elif token == r"\endinput" and all(self.expander.decided):
            del tokens.rest[1:]
        elif not (self._define(token) or self._read_file(token) or token == r"\ensuremath"):
            self.expander.expand(token)

    def _define(self, command: str) -> bool:
        if command not in DEFINERS:
            return False
        for name, macro in DEFINERS[command](self.tokens).items():
            self.definitions.define(command, name, macro, in_package=self.in_package)
        return True

    def _read_file(self, command: str) -> bool:
        document, tokens = self.document, self.tokens
        if command in PACKAGES or command in _CLASSES:
            tokens.option()
            self.is_part |= command == r"\documentclass" and len(document.open_files) > 1
            for name in name_argument(tokens).split(","):
                document.read_package(name.strip(), ".sty" if command in PACKAGES else ".cls")
        elif command in INPUTS or command in _IMPORTS:
            where = f"{self.name}, line {self.line}"
            name = self._file_name()
            if command in _IMPORTS:
                name = f"{name.rstrip('/') or '.'}/{self._file_name()}"
            # A package's missing inputs are parts of TeX, and not of the document.
            if not self.in_package or document.find(f"{name}.tex", name):
                document.read_input(name, where, imported=command in _IMPORTS)
        else:
            return False
        return True

    def _file_name(self) -> str:
        if self.tokens.peek() == "{":
            return self.expander.expanded(macro_argument(self.tokens)).strip('"')
        name = ""
        while len(self.tokens.rest[-1]) == 1 and self.tokens.rest[-1] not in " }":
            name += self.tokens.take()
        return name

    def _begin(self, name: str) -> None:
        document, key = self.document, rf"\begin{{{name}}}"
        if name in DISPLAYS or name == "math":
            self._formula(name)
        elif name in document.skipped_environments:
            while token := self.tokens.take():
                if token == r"\end" and name_argument(self.tokens) == name:
                    break
        elif name == "document":
            self.definitions.scopes = self.definitions.scopes or [{}]
        elif key in self.definitions.macros and self.definitions.shapes_document(key):
            # The environment's group must close even if a formula takes its `\end`.
            if not any(one.kind == "until" for one in self.definitions.macros[key].parameters):
                self.definitions.open_group()
            self.expander.expand(key)
        else:
            self.definitions.open_group()

    def _end(self, name: str) -> None:
        if name != "document":
            self.definitions.close_group()
        elif self.is_part:
            del self.tokens.rest[1:]
        else:
            self.document.has_ended = True

    def _formula(self, opener: str) -> None:
        document, line = self.document, self.line
        document.spend(_COST_OF_A_FORMULA)
        is_inline = opener in ("$", r"\(", "math")
        self.expander.start(style=int(is_inline))
        text_budget = self.expander.budget
        self._renew_budget(MAX_EXPANSION)
        self.definitions.scopes.append({})
        lines: dict[str, int] = {}
        try:
            tokens = []
            for token in self._formula_tokens(opener):
                tokens.append(token)
                if len(token) > 1 and token not in lines:
                    lines[token] = self.line
            if is_inline and not document.inline:
                return
            if len(tokens) > MAX_CHARACTERS:
                raise NotPlainError("too long", "")
            label = plain_label(tokens, opener)
            found = DocumentFormula(
                self.name, line, label, is_inline, command_lines=tuple(lines.items())
            )
        except NotPlainError as error:
            cause, macro = error.args
            found = DocumentFormula(self.name, lines.get(macro, line), "", is_inline, cause, macro)
        finally:
            for name, meaning in self.definitions.scopes.pop().items():
                self.definitions.set_meaning(name, meaning)
            self.expander.start(is_text=True)
            self._renew_budget(text_budget)
        if document.inline or not is_inline:
            document.found.append(found)

    def _formula_tokens(self, opener: str) -> Iterator[str]:
        """Yield a formula's expanded tokens, and take its closing delimiter."""
        expander, tokens = self.expander, self.tokens
        closer = _CLOSERS.get(opener, rf"\end{opener}")
        environments, runaway = 0, None
        while True:
            try:
                token = expander.next()
                name = name_argument(tokens) if token in (r"\begin", r"\end") else ""
                if name and expander.expand(f"{token}{{{name}}}"):
                    continue
            except RunawayError as error:
                # The rest of the formula is still read, to find its end.
                runaway = runaway or str(error) or r"\csname"
                del tokens.rest[expander.unread :]
                self._renew_budget(MAX_EXPANSION)
                continue
            is_outer = len(expander.groups) == 1
            if token == "$" and is_outer and opener != "$" and tokens.rest[-1] == "$":
                token += tokens.take()
            if token + name == closer and (is_outer or token[0] != "$"):
                break
            environments += (token == r"\begin") - (token == r"\end")
            if (
                not token
                or environments < 0
                or (token == r"\begin" and name in DISPLAYS and is_outer and "gather" not in opener)
                or (token in ("}", r"\[") and is_outer)
                or (token == r"\par" and opener in ("$", "$$", r"\("))
            ):
                expander.put_back((token, "{", *name, "}") if name else (token,) if token else ())
                if runaway:
                    break
                raise NotPlainError("not closed", "")
            if not self._define(token):
                for one in (token, "{", *name, "}") if name else (token,):
                    expander.follow(one)
                    yield one
        if runaway:
            raise NotPlainError("macro that cannot be expanded", runaway)
