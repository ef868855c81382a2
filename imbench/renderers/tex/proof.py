"""This module proves that shared and warm TeX runs give what runs of one formula give.

shared_run.tex depends on LaTeX's internals, which a new release or a user's package may change. So
each toolchain is tested the first time that it is used, and the result is kept in the cache.
"""

from imbench.renderers.cache import Cache
from imbench.renderers.drawing.drawer import pages_of
from imbench.renderers.drawing.marks import Marks
from imbench.renderers.tex import shared_run
from imbench.renderers.tex.toolchain import Toolchain, fingerprint_of
from imbench.renderers.tex.typesetting import Typeset, Typesetter

ALONE_NOTE = (
    "With this TeX and preamble, test formulas that shared a TeX run did not come out as they do "
    "alone, so each formula gets a run of its own. That is much slower, and changes no score."
)

_EVERY_FAMILY = "".join(rf'\mathchar"0{family:X}41' for family in range(4, 16))
# Each formula both changes and shows some of the state that is restored between formulas. They are
# few and long, because each costs a TeX run. They use only the most common fonts.
FORMULAS = (
    # Alphabets, math versions, sizes and accents. This one compiles with no package.
    r"\mathsf{a}_{\mathtt{b}}\mathit{c}\mathbf{d}\mathcal{E}{1\over2}{3\atop4}\sqrt[3]{f}"
    r"\mbox{\boldmath$g\mathtt{h}^{\mathsf{i}}$ \'e. j \Large$k_{\mathit{l}}$}\phantom{m}"
    r"\begin{array}{|c|}\hline\strut n\\\mbox{\itshape o}\end{array}\label{p}"
    r"{5\above1pt6}{7\overwithdelims()8}{9\atopwithdelims[]0}{1\abovewithdelims..2pt3}",
    # The state of amsmath. The alphabets come in another order, and so take other families.
    r"\begin{split}\mathtt{a}\mathbf{b}\mathsf{c}&=\boldsymbol{d\alpha}\hat{\hat{e}}\dots+\\"
    r"\text{f}&=\begin{aligned}g&=\binom12\\h&=\pmb{i}\end{aligned}\end{split}\tag{1}",
    # Families that only an earlier formula could have filled, and then lengths, bm and colours.
    rf"{_EVERY_FAMILY}^{{{_EVERY_FAMILY}^{{{_EVERY_FAMILY}}}}}"
    r"\bm{a\hat{b}}\mathcolor[RGB]{0,15,30}{c}_d\fbox{e}\fboxsep=9pt\arraycolsep=9pt\nonumber"
    r"\hat\bold f\hat\Bbb G\parbox{1cm}{h\par i}\begin{tabular}{p{1cm}}j\end{tabular}",
    # Recovery from errors, with a colour, a size and a math version left open.
    r"a^1^2\mathcolor[RGB]{0,30,15}{b$\Huge\boldmath$\mathsf{c}\right)}\left(\nosuch d",
)
# Each formula follows each other one, and itself.
_ORDER = "00102031121322330"


def known_verdict(tools: Toolchain) -> bool | None:
    """Say whether this toolchain passed the proof, or return None if the cache does not know."""
    return _cache(tools).read_verdict()


def prove_sharing(typesetter: Typesetter) -> bool:
    """Say whether the errors and pages of shared and warm runs are those of runs alone."""
    if (known := known_verdict(typesetter.tools)) is not None:
        return known
    # TeX drops spaces at the end of a line, so they only tell the copies of a formula apart.
    copies = {FORMULAS[int(n)] + " " * place: FORMULAS[int(n)] for place, n in enumerate(_ORDER)}
    with typesetter.apart(FORMULAS) as typeset:
        lone = _results(typeset)
    with typesetter.together(list(copies)) as typeset:
        shared = _results(typeset)
    warm = typesetter.warm_errors(list(copies))
    if not (shared and warm):
        # TeX may have failed only for a moment, so the next process tries again.
        return False
    agree = all(result == lone[copies[copy]] for copy, result in shared.items()) and all(
        error == lone[copies[copy]][0] for copy, error in warm.items()
    )
    _cache(typesetter.tools).write_verdict(agree)
    return agree


def _results(typeset: Typeset) -> dict[str, tuple[str, Marks | None]]:
    """Give each formula's first error, and the glyphs and rules on its page."""
    pages = {p.formula: p.marks for document in typeset.documents for p in pages_of(document)}
    return {formula: (error, pages.get(formula)) for formula, error in typeset.errors.items()}


def _cache(tools: Toolchain) -> Cache:
    facts = tools.fingerprint, tools.build, shared_run.MACROS, FORMULAS
    return Cache(f"sharing {fingerprint_of(*facts)}")
