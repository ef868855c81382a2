"""The commands that the modified KaTeX knows. Any other is an ordinary symbol."""

from dataclasses import dataclass
from pathlib import Path

from imbench.latex.tokens import commands

KEPT_WHOLE = frozenset(
    ["\\ ", *Path(__file__).with_name("kept_whole.txt").read_text(encoding="ascii").split()]
)
r"""The symbols that are not spelt out letter by letter inside `\mathrm`."""

NAMED_WITH_LIMITS = commands("det gcd inf lim liminf limsup max min Pr sup")
NAMED = NAMED_WITH_LIMITS | commands(
    "arcsin arccos arctan arg cos cosh cot coth csc deg dim exp hom ker lg ln log sec sin sinh "
    "tan tanh"
)
OPERATORS = NAMED | commands(
    "int iint iiint oint coprod bigvee bigwedge biguplus bigcap bigcup intop prod sum bigotimes "
    "bigoplus bigodot bigsqcup smallint"
)
STYLES = commands("displaystyle textstyle scriptstyle scriptscriptstyle")
SWITCHES = STYLES | commands(
    "tiny scriptsize footnotesize small normalsize large Large LARGE huge Huge textrm rm cal bf "
    "siptstyle boldmath it"
)
TEXTS = commands("text mbox hbox vbox")
FONT_ALIASES = {r"\Bbb": r"\mathbb", r"\bold": r"\mathbf", r"\frak": r"\mathfrak"}
FONTS = frozenset(FONT_ALIASES) | commands(
    "mathrm mathit mathbf mathop stackrel mathbb mathcal mathfrak mathscr mathsf mathtt label "
    "comment hspace vspace atop fbox tag makebox raisebox framebox circle line put vphantom "
    "textup noalign"
)
ACCENTS = commands("acute grave ddot tilde bar breve check hat vec dot")
FRACTIONS = {
    rf"\{size}{name}": rf"\{name}" for size in ("", "d", "t") for name in ("frac", "binom")
}
INFIXES = {r"\over": r"\frac", r"\choose": r"\binom"}
BIG = frozenset(
    rf"\{size}{side}" for size in ("big", "Big", "bigg", "Bigg") for side in ("", "l", "r", "m")
)
COLOURS = commands("color blue orange pink red green gray purple kaBlue kaGreen") | {
    rf"\{hue}{shade}"
    for hues, shades in (
        ("blue teal green gold red maroon purple", "ABCDE"),
        ("mint", "ABC"),
        ("gray", "ABCDEFGHI"),
    )
    for hue in hues.split()
    for shade in shades
}
DELIMITERS = frozenset("()[]<>/|.") | commands(
    "{ } | lbrack rbrack lbrace rbrace lfloor rfloor lceil rceil langle rangle lt gt lvert rvert "
    "lVert rVert lgroup rgroup lmoustache rmoustache backslash vert Vert uparrow downarrow "
    "updownarrow Uparrow Downarrow Updownarrow"
)
FENCES = {
    "pmatrix": ("(", ")"),
    "bmatrix": ("[", "]"),
    "Bmatrix": (r"\{", r"\}"),
    "vmatrix": ("|", "|"),
    "Vmatrix": (r"\Vert", r"\Vert"),
    "cases": (r"\{", "."),
    "picture": (r"\{", "."),
}
ENVIRONMENTS = frozenset({*FENCES, "array", "tabular", "matrix", "aligned"})


@dataclass(frozen=True)
class ArgumentRules:
    arguments: tuple[str, ...] = ()
    """Each is text, size, colour or same (as its surroundings); optional if in brackets."""
    strength: int = 1
    """As an unbraced argument, a command takes its own arguments only from a weaker user."""


SIGNATURES = {
    name: signature
    for names, signature in (
        ({*OPERATORS, *SWITCHES, *INFIXES, r"\KaTeX", r"\begin", r"\end"}, ArgumentRules()),
        (
            ACCENTS | BIG | commands("overline underline phantom llap rlap"),
            ArgumentRules(("same",)),
        ),
        (commands("left right"), ArgumentRules(("same",))),
        (commands("\\ cr"), ArgumentRules(("[size]",))),
        (commands("sqrt"), ArgumentRules(("[same]", "same"))),
        (commands("rule"), ArgumentRules(("[size]", "size", "size"))),
        (TEXTS, ArgumentRules(("text",), 2)),
        (FONTS, ArgumentRules(("same",), 2)),
        (FRACTIONS, ArgumentRules(("same", "same"), 2)),
        (COLOURS, ArgumentRules(("same",), 3)),
        (commands("color"), ArgumentRules(("colour", "same"), 3)),
    )
    for name in names
}
