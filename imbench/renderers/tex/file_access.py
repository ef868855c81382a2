"""Without a sandbox, a formula is typeset only once it is shown to touch no file."""

import re
from dataclasses import dataclass

from imbench.errors import SetupError
from imbench.renderers.sandbox.launcher import Launcher
from imbench.renderers.sandbox.programs import ask
from imbench.renderers.template import Template
from imbench.renderers.tex.engine import Tex, typeset
from imbench.renderers.tex.vocabulary import Vocabulary

_CARETS = re.compile(r"\^\^(?:([0-9a-f]{2})|([ -~]))")
_ODD_CHARACTER = re.compile(r"[^ -~\t\r\n]")
# CDM's colours part a command from its argument, so there \input names nothing.
_INPUT = re.compile(
    r"\\input\s*\{(\w[\w.-]*)\}|\\mathcolor\[RGB\]\{[\d,]+\}\{\\input\}|(\\.)", re.DOTALL | re.ASCII
)
_PATH = re.compile(r"[/~$]")
# LaTeX closes the .aux file just before it reads it back, and this \read is a fatal error.
_STOP_BEFORE_AUX = r"\def\closeout{\batchmode\read-1 to\closeout}"
_OWN_LINE = re.compile(r"|\\relax |\\gdef \\@abspage@last\{\d+\}")
_ENTRY = re.compile(r"\\(?:(citation)|newlabel|@writefile)(\{.*)")


@dataclass(frozen=True)
class FileGuard:
    launcher: Launcher
    tex: Tex
    template: Template
    vocabulary: Vocabulary

    def check(self, formula: str) -> None:
        """Raise SetupError unless the formula can be typeset with no sandbox."""
        if doubt := self._doubt_about_text(formula) or self._doubt_about_aux(formula):
            shown = formula if len(formula) <= 200 else f"{formula[:200]}..."
            raise SetupError(
                f"This machine has no sandbox, and {doubt} could make TeX read or write a file "
                f"in this formula:\n  {ascii(shown)[1:-1].replace(chr(92) * 2, chr(92))}\n"
                "Score on Linux 5.13 or later, as in the Docker image, or with text metrics only: "
                "--metrics exact_match,bleu,token_edit."
            )

    def _doubt_about_text(self, formula: str) -> str:
        text = _as_tex_reads(formula)
        if "^^" in text or ("verb" in formula + text and "^^" in formula):
            return "^^"
        if "verb" in text:
            # \verb may end at a backslash, so that the next one begins a command.
            text = re.sub(r"\\(?=\\)", " ", text)
        names = [found[1] for found in _INPUT.finditer(text) if not found[2]]
        if not names:
            return self.vocabulary.doubt_about(text)
        rest = _INPUT.sub(lambda found: found[2] or " ", text)
        if _PATH.search(text) or any(map(self._exists, filter(None, names))):
            return r"\input"
        return "" if self.vocabulary.shareable([rest]) else r"\input"

    def _exists(self, name: str) -> bool:
        options = "-progname=pdflatex", "-format=tex"
        with self.launcher.folder() as folder:
            found = ask(self.tex.kpsewhich, *options, name, folder=folder)
        return bool(found) or name.partition(".")[0].lower() == "job"

    def _doubt_about_aux(self, formula: str) -> str:
        """Try the formula as far as the .aux file, where text that it wrote becomes commands."""
        source = _STOP_BEFORE_AUX + self.template.lone_body(formula)
        with self.launcher.folder() as folder:
            typeset(self.launcher, self.tex, source, folder, self.template.cpu_seconds)
            lines = (folder / "job.aux").read_bytes().decode("latin-1").split("\n")
        return "" if all(map(_is_inert, lines)) else "a label"


def _as_tex_reads(formula: str) -> str:
    """Spell out TeX's ^^ notation, and put a question mark for each odd character."""
    start = 0
    while found := _CARETS.search(formula, start):
        code, start = int(found[1], 16) if found[1] else ord(found[2]) ^ 64, found.start()
        formula = f"{formula[:start]}{chr(code) if code >= 32 else '?'}{formula[found.end() :]}"
    return _ODD_CHARACTER.sub("?", formula)


def _is_inert(line: str) -> bool:
    """Say whether a line of the .aux file only stores text, under a name with no command in it."""
    if not (entry := _ENTRY.fullmatch(line)):
        return bool(_OWN_LINE.fullmatch(line))
    if "^^" in line or "\r" in line:
        return False
    # A group becomes T if it holds only text, and C if it holds a command.
    shape, before = re.sub(r"[^{}%\\]", "", re.sub(r"\\.", r"\\", entry[2])), ""
    while shape != before:
        before = shape
        shape = re.sub(r"\{[TC\\]*\}", lambda group: "C" if group[0].strip("{T}") else "T", shape)
    return shape in (("T", "C") if entry[1] else ("TT", "TC"))
