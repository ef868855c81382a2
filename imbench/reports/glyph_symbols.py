"""Name the glyphs of TeX's fonts as formula trees do, so that a row's card can mark them."""

import re
from functools import cache

from imbench.latex.tree import read_formula

_CAPITALS = r"\Gamma \Delta \Theta \Lambda \Xi \Pi \Sigma \Upsilon \Phi \Psi \Omega"
_ENCODINGS = {
    "roman": {
        0: _CAPITALS,
        18: r"\grave \acute \check \breve \bar",
        94: r"\hat \dot",
        126: r"\tilde \ddot",
    },
    "italic": {
        0: _CAPITALS + r" \alpha \beta \gamma \delta \epsilon \zeta \eta \theta \iota \kappa"
        r" \lambda \mu \nu \xi \pi \rho \sigma \tau \upsilon \phi \chi \psi \omega \varepsilon"
        r" \vartheta \varpi \varrho \varsigma \varphi",
        58: r". , < / > \star \partial",
        91: r"\flat \natural \sharp \smile \frown \ell",
        123: r"\imath \jmath \wp \vec",
    },
    "symbols": {
        0: r"- \cdot \times * \div \diamond \pm \mp \oplus \ominus \otimes \oslash \odot \bigcirc"
        r" \circ \bullet \asymp \equiv \subseteq \supseteq \leq \geq \preceq \succeq \sim \approx"
        r" \subset \supset \ll \gg \prec \succ \leftarrow \rightarrow \uparrow \downarrow"
        r" \leftrightarrow \nearrow \searrow \simeq \Leftarrow \Rightarrow \Uparrow \Downarrow"
        r" \Leftrightarrow \nwarrow \swarrow \propto \prime \infty \in \ni \triangle"
        r" \bigtriangledown \not \mapsto \forall \exists \neg \emptyset \Re \Im \top \bot \aleph",
        91: r"\cup \cap \uplus \wedge \vee \vdash \dashv \lfloor \rfloor \lceil \rceil \{ \}"
        r" \langle \rangle | \| \updownarrow \Updownarrow \backslash \wr \sqrt \amalg \nabla \int"
        r" \sqcup \sqcap \sqsubseteq \sqsupseteq \S \dagger \ddagger",
    },
    "large": {
        0: r"( ) [ ] \lfloor \rfloor \lceil \rceil \{ \} \langle \rangle | \| / \backslash ( ) ( )"
        r" [ ] \lfloor \rfloor \lceil \rceil \{ \} \langle \rangle / \backslash ( ) [ ] \lfloor"
        r" \rfloor \lceil \rceil \{ \} \langle \rangle / \backslash / \backslash ( ) [ ] [ ] [ ]"
        r" \{ \} \{ \} \{ \} \{ | ( ) ( ) \langle \rangle \bigsqcup \bigsqcup \oint \oint \bigodot"
        r" \bigodot \bigoplus \bigoplus \bigotimes \bigotimes \sum \prod \int \bigcup \bigcap"
        r" \biguplus \bigwedge \bigvee \sum \prod \int \bigcup \bigcap \biguplus \bigwedge \bigvee"
        r" \coprod \coprod \widehat \widehat \widehat \widetilde \widetilde \widetilde [ ] \lfloor"
        r" \rfloor \lceil \rceil \{ \} \sqrt \sqrt \sqrt \sqrt \sqrt \sqrt \sqrt",
    },
    "letters": {},
}
"""Each lists glyphs from a character code onwards. Letters elsewhere are at their ASCII codes."""
_FONTS = {
    r"CMMIB?": "italic",
    r"CMB?SY": "symbols",
    r"CMEX": "large",
    r"CM[A-Z]+": "roman",
    r"MSBM|EU[FS][MB]|RSFS": "letters",
}


@cache
def symbol_of(font: str, code: int) -> str:
    """Return nothing for a glyph that is not known."""
    family = font_family(font)
    encoding = next((name for fonts, name in _FONTS.items() if re.fullmatch(fonts, family)), None)
    if encoding is None:
        return ""
    for first, names in _ENCODINGS[encoding].items():
        if 0 <= code - first < len(listed := names.split()):
            return _as_in_trees(listed[code - first])
    character = chr(code)
    is_ascii = character.isalnum() or (encoding == "roman" and character.isprintable())
    return character if code < 128 and is_ascii else ""


def font_family(font: str) -> str:
    """Drop the size that a font was designed for."""
    return font.upper().rstrip("0123456789")


@cache
def _as_in_trees(name: str) -> str:
    body = read_formula(name).body
    return body[0].text if len(body) == 1 and body[0].symbol else name
