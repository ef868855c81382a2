"""The typesetter turns formulas into TeX's errors and pages, each as it would be alone.

A failure leaves this module only once it is shown to be the formula's own. Any other raises
SetupError, so that it is neither scored nor cached.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from imbench.errors import SetupError
from imbench.renderers.sandbox.launcher import Launcher
from imbench.renderers.sandbox.programs import INSTALL_TEX, unreliable
from imbench.renderers.template import Template
from imbench.renderers.tex import shared_run
from imbench.renderers.tex.allow_list import looks_fatal, without_file_access
from imbench.renderers.tex.engine import SlowFormulaError, TexRun, typeset, unable_to_mimic_log
from imbench.renderers.tex.file_access import FileGuard
from imbench.renderers.tex.shared_run import Verdict
from imbench.renderers.tex.toolchain import Toolchain, check_toolchain
from imbench.renderers.tex.vocabulary import Vocabulary
from imbench.renderers.tex.warm import WarmPool

_FEW = 50
"""To typeset so few formulas again costs less than to start a warm process."""


@dataclass(frozen=True)
class Document:
    """A document is a complete, uncompressed PDF."""

    pdf: Path
    formulas: tuple[str | None, ...]
    """This has the formula on each page, and None for a page that is not to be used."""


@dataclass(frozen=True)
class Typeset:
    """This is all that drawing gets from typesetting."""

    errors: dict[str, str]
    """Each formula that was dealt with has its first error here, which is empty if it compiles."""
    documents: list[Document]
    """A formula is on none of their pages unless TeX made exactly one page of it."""


class Typesetter:
    """Threads may share a typesetter."""

    def __init__(self, launcher: Launcher, tools: Toolchain, template: Template) -> None:
        self.launcher, self.tools, self.template = launcher, tools, template
        self._warm = WarmPool(launcher, tools.tex, template)
        self._vocabulary = Vocabulary(self._meanings, cjk=template.has_cjk)
        self.file_guard = FileGuard(launcher, tools.tex, template, self._vocabulary)
        self.shares = True
        """If this is false, each formula gets a run of its own."""

    def find_errors(self, formulas: Sequence[str]) -> dict[str, str]:
        """Return TeX's first error in each formula. Most need no new process."""
        errors = self.warm_errors(formulas)
        lone = [formula for formula in formulas if formula not in errors]
        for formula in lone:
            with self.apart([formula]) as typeset:
                errors |= typeset.errors
        if self.tools.was_replaced() or any(errors[formula] for formula in lone):
            self.check()
        return errors

    def warm_errors(self, formulas: Sequence[str]) -> dict[str, str]:
        """Return the first error of each formula for which a warm process can tell it."""
        verdicts = self._try_warm(self._shareable(formulas))
        return {f: verdict.error for f, verdict in verdicts.items() if verdict.error is not None}

    def check(self) -> bytes:
        """Return the known-good formula's PDF, or raise SetupError if it is not set as at first."""
        return check_toolchain(self.launcher, self.tools, self.template)

    def close(self) -> None:
        self._warm.close()

    @contextmanager
    def together(self, formulas: Sequence[str]) -> Iterator[Typeset]:
        """Typeset those formulas that can share a document. The files last as long as the block."""
        formulas = self._shareable(formulas)
        # An error that is fatal to TeX takes the whole PDF with it, so likely ones are tried first.
        risky = [f for f in formulas if looks_fatal(f)] if len(formulas) > _FEW else []
        left_out = {f: v for f, v in self._try_warm(risky).items() if v.pages_alone != 1}
        errors = {f: v.error for f, v in left_out.items() if v.error and v.pages_alone == 0}
        typeset = Typeset(errors, [])
        with ExitStack() as folders:
            formulas = [f for f in formulas if f not in left_out]
            lost = self._share(formulas, typeset, folders, self.template.patience)
            # These were quick once, so only a busy machine could make them seem slow now.
            self._share(lost, typeset, folders, None)
            yield typeset

    @contextmanager
    def apart(self, formulas: Sequence[str]) -> Iterator[Typeset]:
        """Typeset each formula in a run of its own. The files last as long as the block."""
        with ExitStack() as folders:
            runs = {
                formula: self._typeset_alone(formula, folders.enter_context(self.launcher.folder()))
                for formula in formulas
            }
            documents = [Document(run.product, (f,)) for f, run in runs.items() if run.pages == 1]
            yield Typeset({formula: run.error for formula, run in runs.items()}, documents)

    def _shareable(self, formulas: Sequence[str]) -> list[str]:
        return self._vocabulary.shareable(formulas) if self.shares else []

    def _share(
        self, formulas: list[str], typeset: Typeset, folders: ExitStack, patience: float | None
    ) -> list[str]:
        """Add what shared runs give to `typeset`, and return the formulas whose pages were lost."""
        lost: list[str] = []
        while formulas:
            # The known-good formula comes last, to show that the errors before it are their own.
            body = shared_run.document(self.template, [*formulas, self.tools.known_good])
            with ExitStack() as files:
                folder = files.enter_context(self.launcher.folder())
                try:
                    run = self._typeset(body, folder, trusted=True, patience=patience)
                except SlowFormulaError as slow:
                    lost += formulas[: slow.index]
                    formulas = formulas[slow.index + 1 :]
                    continue
                plain_end = shared_run.ends_plainly(run.log)
                verdicts = shared_run.read_verdicts(run.log, plain_end=plain_end)
                if run.stopped or run.missing_file or not verdicts:
                    # This log does not show whose fault it was, but a warm run's does.
                    tried = self._try_warm(formulas)
                    return lost + [f for f, verdict in tried.items() if verdict.pages is not None]
                if len(verdicts) > len(formulas):
                    whole = run.pages == sum(verdict.pages or 0 for verdict in verdicts)
                    if whole and verdicts[-1] == shared_run.CLEAN:
                        _add(typeset, formulas, verdicts[:-1], run.product)
                        folders.push(files.pop_all())
                    break
            # The last of these ended the run, and is left to a run of its own.
            lost += formulas[: len(verdicts) - 1]
            formulas = formulas[len(verdicts) :]
        return lost

    def _try_warm(self, formulas: Sequence[str]) -> dict[str, Verdict]:
        """Give the verdicts of warm processes. A formula that none reached is left out."""
        verdicts: list[Verdict] = []
        while left := formulas[len(verdicts) :]:
            # An idle process may have been killed, so there is a second try.
            if not (more := self._feed(left) or self._feed(left)):
                break
            verdicts += more
        errors = any(verdict.error for verdict in verdicts)
        if errors and self._feed([self.tools.known_good]) != [shared_run.CLEAN]:
            self.check()
        return dict(zip(formulas, verdicts, strict=False))

    def _feed(self, formulas: Sequence[str]) -> list[Verdict]:
        with self._warm.borrow() as warm:
            log = warm.feed(shared_run.pages(self.template, formulas))
            verdicts = shared_run.read_verdicts(log, plain_end=warm.plain_end)
            if not verdicts or verdicts[-1].pages is None:
                warm.usable = False
        return verdicts

    def _meanings(self, names: list[str]) -> dict[str, str]:
        # An idle process may have been killed, so the second try has a new one.
        for _ in range(2):
            with self._warm.borrow() as warm:
                log = warm.feed(shared_run.questions(names))
            if meanings := shared_run.read_meanings(names, log):
                return meanings
            self._warm.close()
        self.check()
        return {}

    def _typeset_alone(self, formula: str, folder: Path) -> TexRun:
        """Typeset one formula. A failure that TeX does not explain must happen three times."""
        if self.launcher.sandbox == "none":
            self.file_guard.check(formula)
        body = self.template.lone_body(formula)
        for _ in range(2):
            if (run := self._typeset(body, folder)).conclusive:
                return run
        self.check()
        self._check_fonts(formula, run)
        run = self._typeset(body, folder)
        self._check_fonts(formula, run)
        if not run.reached_formula:
            raise unreliable(self.tools.tex.program, run.error or "it typeset nothing")
        return run

    def _check_fonts(self, formula: str, run: TexRun) -> None:
        """Raise SetupError if the run missed a file that the formula did not name itself."""
        if not run.missing_file:
            return
        formula = unable_to_mimic_log(without_file_access(formula))
        if self.template.has_cjk:
            # There each character names a font, and a whole TeX lacks those of other scripts.
            formula = re.sub(r"[^\0-~]", " ", formula)
        with self.launcher.folder() as folder:
            trial = self._typeset(self.template.lone_body(formula), folder, trusted=True)
        if trial.missing_file:
            raise SetupError(
                f"TeX lacks a font or package, or it is damaged: {trial.missing_file}\n"
                f"Install it, then run the same command again. {INSTALL_TEX}"
            )

    def _typeset(
        self, body: str, folder: Path, *, trusted: bool = False, patience: float | None = None
    ) -> TexRun:
        tex, limit = self.tools.tex, self.template.cpu_seconds
        return typeset(self.launcher, tex, body, folder, limit, trusted=trusted, patience=patience)


def _add(typeset: Typeset, formulas: list[str], verdicts: list[Verdict], pdf: Path) -> None:
    on_pages: list[str | None] = []
    for formula, verdict in zip(formulas, verdicts, strict=True):
        pages: list[str | None] = [None] * (verdict.pages or 0)
        if verdict.error is not None and verdict.pages_alone is not None:
            typeset.errors[formula] = verdict.error
            if verdict.pages_alone:
                pages[0] = formula
        on_pages += pages
    if any(formula is not None for formula in on_pages):
        typeset.documents.append(Document(pdf, (*on_pages, None)))
