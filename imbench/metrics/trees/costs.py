"""Each kind of difference has a cost, and `tree_score` is 1 / (1 + their sum).

`scripts/human_agreement.py` fits these to people's ratings, and cross-validates them.
"""

from collections.abc import Mapping
from typing import Literal

Kind = Literal[
    "font",
    "variant",
    "line break",
    "look-alike",
    "digit",
    "letter",
    "index",
    "operator",
    "accent",
    "punctuation",
    "arrangement",
    "syntax",
    "number",
]
Costs = Mapping[Kind, float]

COSTS: Costs = {
    "font": 0.05,
    "variant": 0.1,
    "line break": 0.1,
    "look-alike": 0.3,
    "digit": 1.5,
    "letter": 1.0,
    "index": 0.6,
    "operator": 1.0,
    "accent": 0.7,
    "punctuation": 0.4,
    "arrangement": 0.4,
    "syntax": 0.3,
    "number": 0.2,
}
STYLE: frozenset[Kind] = frozenset({"font", "variant"})
"""A miss whose differences are all of these kinds is only of style."""
SHORT = 2.0
"""Costs are multiplied by 1 + this / the reference's symbols, so that a short one earns little."""


def _groups(text: str) -> dict[str, frozenset[str]]:
    """Map each symbol to all that share a group with it. Groups stand between semicolons."""
    found: dict[str, frozenset[str]] = {}
    for group in map(str.split, text.split(";")):
        for name in group:
            found[name] = found.get(name, frozenset()) | set(group)
    return found


VARIANTS = _groups(
    r"""\bar \overline; \hat \widehat; \tilde \widetilde; \vec \overrightarrow; \check \widecheck;
    \phi \varphi; \epsilon \varepsilon; \theta \vartheta; \rho \varrho; \kappa \varkappa;
    \emptyset \varnothing; \hbar \hslash; l \ell; i \imath; j \jmath; \propto \varpropto;
    \leq \leqslant \leqq; \geq \geqslant \geqq; \ldots \cdots; - hyphen; \prime apostrophe;
    \backslash \smallsetminus; \sim \thicksim; \approx \thickapprox; \top \intercal T;
    \rightarrow \longrightarrow; \leftarrow \longleftarrow; \mapsto \longmapsto;
    \Rightarrow \Longrightarrow; \Leftarrow \Longleftarrow; \leftrightarrow \longleftrightarrow;
    \Leftrightarrow \Longleftrightarrow; \cup \bigcup; \cap \bigcap; \oplus \bigoplus;
    \otimes \bigotimes; \wedge \bigwedge; \vee \bigvee; \models \vDash; \Re R; \Im I;
    \mu \upmu; \pi \uppi; \alpha \upalpha; \beta \upbeta; \gamma \upgamma; \delta \updelta"""
)
"""These are two ways to print one symbol."""
LOOK_ALIKES = _groups(
    r"""\alpha a; \nu v \upsilon; \chi x; x \times; \omega w; \rho p; \varrho e; \kappa k; \mu u;
    \eta n; \gamma y; \tau r; \iota i; \epsilon \varepsilon e \in; \beta B; \zeta \xi;
    l I 1 |; \ell e; o O 0 \circ; \hbar h; \Sigma \sum; \Pi \prod; \Lambda \wedge; \cup U; \vee v;
    \Delta \triangle; \emptyset \varnothing \phi; \varpi \omega; \delta \partial;
    c C; k K; p P; s S; u U; v V; w W; x X; z Z; \theta \Theta; \phi \Phi; \psi \Psi;
    \langle < (; \rangle > ); . , \cdot; \cdot \bullet; * \star; \simeq \cong \approx;
    \bar \overline \tilde \widetilde; .. \ldots \dots"""
)
"""These are different symbols that a reader can put right from their shape and place."""
