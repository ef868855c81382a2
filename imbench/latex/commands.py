"""The table of LaTeX's commands: what each shows, and which arguments it takes.

The symbols are in `symbols.toml`. The commands of KaTeX and MathJax are in `web/commands.toml`.
"""

import tomllib
from pathlib import Path
from typing import NamedTuple, TypeVar

from imbench.latex.tokens import commands
from imbench.latex.web import DRAWN, SYNONYMS, argument_count

_Value = TypeVar("_Value")
_TABLE = tomllib.loads(Path(__file__).with_name("symbols.toml").read_text(encoding="ascii"))


def by_command(table: dict[str, _Value]) -> dict[str, _Value]:
    """Turn a table whose keys are lists of names into one with a key for each command."""
    return {command: value for names, value in table.items() for command in commands(names)}


CAPITAL_GREEK = commands(_TABLE["capital_greek"])
LARGE_OPERATORS = commands(_TABLE["large_operators"])
OPERATOR_NAMES = commands(_TABLE["operator_names"])
SYMBOLS: dict[str, tuple[str, ...]] = {
    **{name: (name,) for name in commands(_TABLE["symbols"])},
    **{name: (name,) for name in commands("{ } $ % & # _")},
    **{f"\\{name}": tuple(shown.split()) for name, shown in _TABLE["spellings"].items()},
}
SYMBOLS |= {name: (name,) for name, body in DRAWN.items() if not argument_count(body)}
# A second name for one symbol is listed with the symbols, so that it may follow \left.
SYMBOLS |= {name: SYMBOLS[body] for name, body in SYNONYMS.items() if body in SYMBOLS}
SYMBOLS |= {name: (body,) for name, body in SYNONYMS.items() if len(body) == 1}
EXPANSIONS = by_command(_TABLE["expansions"]) | {
    name: body for name, body in SYNONYMS.items() if name not in SYMBOLS
}
"""Each of these is read as its body, with its arguments in place of #1, #2 and so on."""
UNINTERPRETED = commands(
    "put multiput line vector circle oval qbezier unitlength thicklines thinlines linethickness "
    "vrule hrule vline hrulefill dotfill parbox vbox vtop symbol char mathchar mathaccent verb "
    "uppercase lowercase romannumeral expandafter noexpand special everymath above abovewithdelims "
    "moveleft moveright noalign hline cline multicolumn intertext rotatebox scalebox resizebox "
    "def gdef edef xdef let futurelet global long newcommand providecommand bgroup egroup"
)
"""LaTeX defines these, but the parser does not work out what they show."""

INVISIBLE = commands(
    ", ; : > ! / - * quad qquad enspace enskip thinspace medspace thickspace negthinspace space "
    "negmedspace negthickspace hfil hfill hss nobreakspace joinrel strut mathstrut relax protect "
    "nonumber notag allowbreak nobreak displaystyle textstyle scriptstyle scriptscriptstyle tiny "
    "scriptsize footnotesize small normalsize large Large LARGE huge Huge smallskip medskip "
    "bigskip nonscript displaylimits noindent DOTSB DOTSI DOTSX adjustlimits "
    "textcompwordmark MoveEqLeft MTFlushSpaceAbove MTFlushSpaceBelow normalcolor leavevmode "
    "unskip ignorespaces displaybreak allowdisplaybreaks centering selectfont"
) | {"~", "\\ ", "\\"}
GAPS = commands(", ; : > quad qquad enspace enskip thinspace medspace thickspace") | {"~", "\\ "}
HIDDEN_ARGUMENT = commands("label hspace vspace mspace phantom hphantom vphantom")
TAKES_LENGTH = commands("kern mkern hskip mskip vskip arraycolsep tabcolsep nulldelimiterspace")
SPACING_SETTINGS = commands("arraystretch arraycolsep tabcolsep jot nulldelimiterspace")
DELIMITER_SIZES = frozenset(
    f"\\{size}{side}" for size in ("big", "Big", "bigg", "Bigg") for side in ("", "l", "r", "m")
)
CLASS_ONLY = commands("mathord mathbin mathrel mathopen mathclose mathpunct mathinner")

ACCENTS = commands(
    "hat check tilde acute grave dot ddot breve bar vec mathring widehat widetilde overline "
    "underline dddot ddddot"
)
BOXED_ACCENTS = commands(
    "overrightarrow overleftarrow overleftrightarrow underrightarrow underleftarrow "
    "underleftrightarrow overbrace underbrace boxed cancel bcancel xcancel slashed "
    "mathrlap mathllap overbracket underbracket"
) | {name for name, body in DRAWN.items() if argument_count(body)}
"""These set their argument as a formula of its own, where the surrounding alphabet is forgotten."""
TEXT_ACCENTS = commands(
    "' ` \" ^ ~ = . u v H c d b r t textcircled fbox framebox rlap llap reflectbox"
)
"""These set their argument as text."""
ARROWS = {
    r"\xrightarrow": r"\longrightarrow",
    r"\xleftarrow": r"\longleftarrow",
    r"\xleftrightarrow": r"\longleftrightarrow",
    r"\xRightarrow": r"\Longrightarrow",
    r"\xLeftarrow": r"\Longleftarrow",
    r"\xLeftrightarrow": r"\Longleftrightarrow",
    r"\xlongequal": "=",
    r"\xmapsto": r"\longmapsto",
    r"\xtofrom": r"\rightleftarrows",
} | {
    rf"\x{arrow[1:]}": arrow
    for arrow in commands(
        "hookleftarrow hookrightarrow twoheadleftarrow twoheadrightarrow rightharpoonup "
        "rightharpoondown leftharpoonup leftharpoondown rightleftharpoons leftrightharpoons "
        "rightleftarrows rightequilibrium leftequilibrium"
    )
}

MATH_ALPHABETS = by_command(
    {
        "mathrm": "upright",
        "mathit": "italic",
        "mathbf bold": "bold upright",
        "mathsf": "sans",
        "mathtt": "typewriter",
        "mathcal": "calligraphic",
        "mathscr": "script",
        "mathbb Bbb": "blackboard",
        "mathfrak frak": "fraktur",
        "mathnormal": "normal",
        "mathsfit": "sans italic",
        "mathbfscr": "bold script",
    }
)
MATH_SWITCHES = by_command(
    {
        "rm": "upright",
        "it": "italic",
        "bf": "bold upright",
        "sf": "sans",
        "tt": "typewriter",
        "cal": "calligraphic",
        "mit oldstyle": "normal",
        "scr": "script",
        "bbFont": "blackboard",
    }
)
# Each names what it changes in the text font. "reset" goes back to the normal one first.
TEXT_FONTS = by_command(
    {
        "text mbox makebox hbox": "",
        "textnormal": "reset",
        "textrm": "roman",
        "textsf": "sans",
        "texttt": "typewriter",
        "textbf": "bold",
        "textmd": "medium",
        "textup": "upright",
        "textit": "italic",
        "textsl": "slanted",
        "textsc": "capitals",
        "emph": "emphasis",
    }
)
TEXT_SWITCHES = by_command(
    {
        "rm normalfont": "reset",
        "bf": "reset bold",
        "it": "reset italic",
        "sl": "reset slanted",
        "sc": "reset capitals",
        "sf": "reset sans",
        "tt": "reset typewriter",
        "em": "emphasis",
        "rmfamily": "roman",
        "sffamily": "sans",
        "ttfamily": "typewriter",
        "bfseries": "bold",
        "mdseries": "medium",
        "upshape": "upright",
        "itshape": "italic",
        "slshape": "slanted",
        "scshape": "capitals",
    }
)


class Syntax(NamedTuple):
    """This says what follows a command."""

    arguments: int = 0
    """This many must follow. It is 0 where the count is not known."""
    has_option: bool = False
    """A star or an argument in square brackets may come first."""
    text_groups: int = 0
    """This many of the groups that follow are set as text."""
    has_rows: bool = False
    r"""The argument may hold `&` and `\\`."""
    add_braces: bool = False
    r"""Braces round an argument are known to change nothing: `\hat x` is `\hat{x}`."""


SIMPLE_TEXT = commands(
    "text mbox hbox fbox emph textrm textbf textit textsf texttt textup textnormal textsl textsc "
    "textmd"
)
"""These take one argument, which is text, and no option."""
CHEMISTRY = commands("ce pu")
_BRACED = {
    1: SIMPLE_TEXT
    | CHEMISTRY
    | commands(
        "sqrt hat widehat tilde widetilde bar vec dot ddot check breve acute grave mathring "
        "overline underline overbrace underbrace overrightarrow overleftarrow mathrm mathbf mathit "
        "mathsf mathtt mathcal mathbb mathfrak mathscr boldsymbol bm operatorname operatorname*"
    ),
    2: commands("frac dfrac tfrac binom dbinom tbinom overset underset stackrel"),
}
_ARGUMENTS = {
    1: {"^", "_", *MATH_ALPHABETS, *TEXT_FONTS, *ARROWS, *_BRACED[1]}
    | (ACCENTS | BOXED_ACCENTS | TEXT_ACCENTS | HIDDEN_ARGUMENT | DELIMITER_SIZES | CLASS_ONLY)
    | commands("sp sb mathop pmod pod pmb smash tag ref cite color noalign"),
    2: _BRACED[2] | commands("cfrac raisebox rule textcolor colorbox sideset"),
    3: commands("multicolumn"),
    6: commands("genfrac"),
}
_TEXT_GROUPS = {
    1: SIMPLE_TEXT
    | commands(
        "makebox tag textcircled textsuperscript textsubscript intertext shortintertext llap rlap "
        "clap framebox vbox vtop shortstack reflectbox"
    ),
    2: commands("raisebox colorbox parbox scalebox rotatebox"),
    3: commands("fcolorbox resizebox"),
}
_WITH_OPTION = {*ARROWS} | commands(
    "sqrt cfrac smash rule makebox framebox operatorname hspace vspace tag color textcolor"
)
_WITH_ROWS = commands("substack shortstack matrix pmatrix bordermatrix cases eqalign vbox vcenter")


def _syntax() -> dict[str, Syntax]:
    arguments, texts, braced = (
        {name: count for count, names in table.items() for name in names}
        for table in (_ARGUMENTS, _TEXT_GROUPS, _BRACED)
    )
    return {
        name: Syntax(
            arguments.get(name, 0),
            name in _WITH_OPTION,
            texts.get(name, 0),
            name in _WITH_ROWS,
            name in braced,
        )
        for name in {*arguments, *texts, *_WITH_ROWS}
    }


SYNTAX = _syntax()
BRACED_ARGUMENTS = {name: syntax.arguments for name, syntax in SYNTAX.items() if syntax.add_braces}
TEXT_GROUPS = {name: syntax.text_groups for name, syntax in SYNTAX.items() if syntax.text_groups}
TEXT_COMMANDS = frozenset(TEXT_GROUPS)
