"""The maths fonts that `data synth --fonts` can render a formula in.

A font only replaces the glyphs behind LaTeX's commands. The usual font packages are not loaded,
since they change the commands too: mathptmx has no bold maths, and euler prints \\varrho as \\rho.
The picture would then disagree with its label.
"""

from dataclasses import dataclass, replace
from string import ascii_letters, digits

from imbench.errors import InputError, SetupError
from imbench.renderers.template import Template
from imbench.renderers.tex.engine import find_tex, has_files

# TeX's maths fonts hold Greek in this order, from position 0.
_CAPITAL_GREEK = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_SMALL_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega varepsilon vartheta varpi"
)
FILES_OF_PACKAGE = {
    "amsfonts": ("ueur.fd", "eurm10.pfb", "eurb10.pfb", "eusm10.pfb"),
    "helvetic": ("uhvr8a.pfb", "uhvb8a.pfb"),
    "palatino": ("uplr8a.pfb", "uplri8a.pfb"),
    "pxfonts": ("ot1pxr.fd", "omlpxmi.fd", "pxmi.vf", "rpxmi.pfb"),
    "times": ("utmr8a.pfb", "utmri8a.pfb"),
    "txfonts": ("ot1txr.fd", "omltxmi.fd", "txmi.vf", "rtxmi.pfb"),
}


@dataclass(frozen=True)
class Family:
    """This is a font family as LaTeX names it, with its bold series."""

    encoding: str
    name: str
    shape: str = "n"
    bold: str = "bx"

    def at(self, series: str) -> str:
        return f"{{{self.encoding}}}{{{self.name}}}{{{series}}}{{{self.shape}}}"


@dataclass(frozen=True)
class MathFont:
    name: str
    packages: tuple[str, ...]
    """These packages of TeX Live hold its files."""
    text: str
    """This family gives text, upright letters, digits and capital Greek."""
    italic: Family
    """This one gives the variables, small Greek and punctuation."""
    symbols: Family
    large_symbols: str
    upright_greek: Family
    variables: Family | None = None
    """This replaces the Latin letters of `italic`, for a font that lacks its other characters."""
    variables_have_greek: bool = False
    """If true, `variables` gives the digits and Greek too."""
    calligraphic: Family | None = None


_EULER = Family("U", "eur", bold="b")
_TIMES = MathFont(
    "times",
    ("txfonts", "times"),
    "txr",
    Family("OML", "txmi", "it"),
    Family("OMS", "txsy"),
    "txex",
    Family("U", "txmia", "it"),
)
_PALATINO = MathFont(
    "palatino",
    ("pxfonts", "palatino"),
    "pxr",
    Family("OML", "pxmi", "it"),
    Family("OMS", "pxsy"),
    "pxex",
    Family("U", "pxmia", "it"),
)
FONTS = (
    MathFont(
        "computer-modern",
        (),
        "cmr",
        Family("OML", "cmm", "it", "b"),
        Family("OMS", "cmsy", bold="b"),
        "cmex",
        _EULER,
    ),
    _TIMES,
    _PALATINO,
    replace(
        _TIMES,
        name="sans",
        packages=(*_TIMES.packages, "helvetic"),
        text="txss",
        variables=Family("OT1", "txss", "sl"),
    ),
    replace(
        _PALATINO,
        name="euler",
        packages=(*_PALATINO.packages, "amsfonts"),
        variables=_EULER,
        variables_have_greek=True,
        calligraphic=Family("U", "eus", bold="b"),
    ),
)


def choose_fonts(names: str) -> tuple[MathFont, ...]:
    """Return the fonts of a list such as `times,sans` or `all`, if TeX has every one."""
    known = {font.name: font for font in FONTS}
    wanted = names.lower().replace(",", " ").split()
    if unknown := [name for name in wanted or [names] if name not in (*known, "all")]:
        raise InputError(f"There is no font {unknown[0]!r}. Choose from {', '.join(known)} or all.")
    fonts = FONTS if "all" in wanted else tuple(known[name] for name in dict.fromkeys(wanted))
    tex = find_tex()
    for font in fonts:
        for package in font.packages:
            if not has_files(tex, FILES_OF_PACKAGE[package]):
                debian = "texlive-base" if package == "amsfonts" else "texlive-fonts-recommended"
                raise SetupError(
                    f"The font {font.name} needs TeX's package {package}, which is missing. "
                    f"On Debian or Ubuntu: apt install {debian}. "
                    f"With TeX Live's own installer: tlmgr install {package}."
                )
    return fonts


def in_font(template: Template, font: MathFont | None) -> Template:
    """Return the template with this font in place of its own."""
    if not font:
        return template
    # They come first so that bm finds them, and again last to overrule the preamble's own fonts.
    declarations = "\n".join([r"\makeatletter", *_declarations(font), "\\makeatother\n"])
    return replace(template, preamble=f"{declarations}{template.preamble}\n{declarations}")


def _declarations(font: MathFont) -> list[str]:
    roman = Family("OT1", font.text)
    lines = [
        rf"\def\rmdefault{{{font.text}}}",
        # LaTeX lends its last families to one formula, and takes them back when an inner formula
        # ends. Two alphabets would then share one, and \mathcal could print as \mathfrak.
        r"\setcounter{localmathalphabets}{0}",
        *_symbol_font("operators", roman),
        *_symbol_font("letters", font.italic),
        *_symbol_font("symbols", font.symbols),
        *_symbol_font("largesymbols", Family("OMX", font.large_symbols, bold="m")),
        *_symbol_font("ugrf@m", font.upright_greek),  # The upgreek package gives it this name.
        *_alphabet("mathit", replace(roman, shape="it")),
        rf"\DeclareMathAlphabet\mathbf{roman.at(roman.bold)}",
    ]
    if font.calligraphic:
        lines += _alphabet("mathcal", font.calligraphic)
    if font.variables:
        places = {letter: ord(letter) for letter in ascii_letters}
        if font.variables_have_greek:
            greek = f"{_CAPITAL_GREEK} {_SMALL_GREEK}".split()
            places |= {digit: ord(digit) for digit in digits} | {r"\varphi": 39}
            places |= {f"\\{name}": place for place, name in enumerate(greek)}
        lines += [
            rf"\DeclareSymbolFont{{variables}}{font.variables.at('m')}",
            *_symbol_font("variables", font.variables),
            r"\DeclareSymbolFontAlphabet\mathnormal{variables}",
            # TeX has room for 16 families. bm takes fewer, to leave enough for the alphabets.
            r"\AddToHook{package/bm/before}{\providecommand\bmmax{2}}",
        ]
        for symbol, place in places.items():
            # Commands such as \mathbf leave small Greek alone, since their fonts have none.
            kind = r"\mathord" if symbol[1:].islower() else r"\mathalpha"
            lines.append(rf"\DeclareMathSymbol{{{symbol}}}{kind}{{variables}}{{{place}}}")
    return lines


def _symbol_font(name: str, family: Family) -> list[str]:
    """Point a symbol font at a family, and bm's bold copy of it too, where they exist."""
    medium, bold = family.at("m"), family.at(family.bold)
    return [
        rf"\@ifundefined{{sym{font}}}{{}}"
        rf"{{\SetSymbolFont{{{font}}}{{normal}}{normal}\SetSymbolFont{{{font}}}{{bold}}{bold}}}"
        for font, normal in ((name, medium), (f"bold{name}", bold))
    ]


def _alphabet(command: str, family: Family) -> list[str]:
    return [
        rf"\DeclareMathAlphabet\{command}{family.at('m')}",
        rf"\SetMathAlphabet\{command}{{bold}}{family.at(family.bold)}",
    ]
