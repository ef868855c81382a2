"""The commands of KaTeX and MathJax, which models write: defined for TeX, or rewritten as LaTeX.

They are listed in `commands.toml`. Colour is removed, except white, which hides what it colours.
"""

import re
import tomllib
from pathlib import Path

from imbench.latex.web.chemistry import spell_out_chemistry

_TABLE = tomllib.loads(Path(__file__).with_name("commands.toml").read_text(encoding="ascii"))


def _section(title: str) -> dict[str, str]:
    return {f"\\{name}": body for names, body in _TABLE[title].items() for name in names.split()}


SYNONYMS = _section("synonyms")
DRAWN = _section("drawn")
RENAMED = _section("renamed")


def argument_count(body: str) -> int:
    return max(map(int, re.findall(r"#(\d)", body)), default=0)


def tex_definitions() -> str:
    """Return the end of a preamble. A command that the preamble has already is left as it is."""
    lines = [r"\makeatletter", Path(__file__).with_name("drawing.tex").read_text(encoding="ascii")]
    for command, body in (SYNONYMS | DRAWN).items():
        parameters = "".join(f"#{i + 1}" for i in range(argument_count(body)))
        # A drawing must not be expanded by \bm, or by a command that writes to a file.
        prefix = r"\protected" if command in DRAWN else ""
        lines.append(rf"\ifdefined{command}\else{prefix}\def{command}{parameters}{{{body}}}\fi")
    return "\n".join([*lines, r"\makeatother", ""])


_ENCLOSURES = {
    "box": r"\boxed",
    "roundedbox": r"\boxed",
    "circle": r"\circled",
    "top": r"\overline",
    "bottom": r"\underline",
    "radical": r"\sqrt",
    "actuarial": r"\angl",
    "phasorangle": r"\phase",
    "horizontalstrike": r"\sout",
    "updiagonalstrike": r"\cancel",
    "downdiagonalstrike": r"\bcancel",
    "updiagonalstrike downdiagonalstrike": r"\xcancel",
}
_RESPELT = re.compile(
    r"\\(?:\\"
    rf"|(?:{'|'.join(command[1:] for command in RENAMED)})(?![a-zA-Z])"
    # Wikipedia's \H is a number set, unless it has a letter to be an accent on.
    r"|(?P<quaternions>H)(?![a-zA-Z]|\s*[{a-zA-Z])"
    r"|(?P<box>bbox)(?![a-zA-Z])\s*(?P<style>\[[^][{}\\]*\])?"
    r"|enclose\s*\{(?P<notation>[a-z, ]*)\}\s*(?:\[[^][{}\\]*\])?"
    r"|unicode\s*(?:\[[^][{}\\]*\])?\{(?P<code>[xX][0-9a-fA-F]{1,5}|[0-9]{1,6})\}"
    # These load an extension, or are KaTeX's short names for coloured ink.
    r"|(?P<silent>require\s*\{[\w-]*\}|(?:blue|orange|pink|red|green|gray|purple|kaBlue|kaGreen"
    r"|(?:blue|teal|green|gold|red|maroon|purple|mint|gray)[A-I])(?=\s*\{))"
    # These brackets are built from two glyphs, and cannot grow.
    r"|(?P<size>left|right|[bB]igg?[lr]?)\s*\\(?P<bracket>llbracket|rrbracket|lBrace|rBrace))"
)


def respell(formula: str) -> str:
    """Write chemistry, colour and the names that LaTeX has taken in commands that it knows."""
    return _RESPELT.sub(_replacement, without_colours(spell_out_chemistry(formula)))


def close_up_primes(formula: str) -> str:
    """Write `y ' '` as `y''`. KaTeX reads both, but to TeX the first is a double superscript."""
    return re.sub(r"'\s+(?=['^])", "'", formula)


def _replacement(found: re.Match[str]) -> str:
    if found["quaternions"]:
        return r"{\mathbb{H}}"
    if found["box"]:
        return r"\boxed " if "border" in (found["style"] or "") else " "
    if found["notation"]:
        notations = sorted(found["notation"].replace(",", " ").split(), reverse=True)
        return _ENCLOSURES.get(" ".join(notations), found[0])
    if found["silent"]:
        return " "
    if code := found["code"]:
        character = chr(int(code[1:], 16) if code[0] in "xX" else int(code))
        is_inert = character.isalnum() or not character.isascii()
        return f"{{{character}}}" if is_inert and character.isprintable() else found[0]
    if found["size"]:
        return f"\\{found['size']}.\\{found['bracket']}"
    return RENAMED.get(found[0], found[0])


_NAME = r"\s*(?:\[[^][{}\\]*\]\s*)?\{[^{}\\]*\}"
_COLOUR = re.compile(
    rf"\\\\|\\(?:(?P<ink>color|textcolor|mathcolor)|(?P<box>colorbox|fcolorbox{_NAME})|pagecolor"
    rf"|(?P<definition>definecolor{_NAME}{_NAME}))(?P<name>{_NAME})"
)
_WHITE = re.compile(
    r"\{(?:white|#?f{3}|#?f{6})\}|\[html\]\{#?f{6}\}|\[gray\]\{1(?:\.0*)?\}|\[cmyk\]\{0,0,0,0\}"
    r"|\[rgb\]\{(?:255,255,255|1(?:\.0*)?,1(?:\.0*)?,1(?:\.0*)?)\}"
)


def without_colours(formula: str) -> str:
    r"""Remove the colours. Beside white ink, every other ink becomes `black`."""
    if "color" not in formula:
        return formula
    colours = [found for found in _COLOUR.finditer(formula) if found["name"]]
    # On a coloured ground white can be read like any other ink.
    has_ground = any(found["box"] and not _is_white(found) for found in colours)
    hides = not has_ground and any(found["ink"] and _is_white(found) for found in colours)

    def replacement(found: re.Match[str]) -> str:
        if not found["name"]:
            return found[0]
        if found["box"]:
            return r"\mbox" if found["box"] == "colorbox" else r"\fbox"
        if found["ink"] and hides:
            command = r"\color" if found["ink"] == "color" else r"\textcolor"
            return command + ("{white}" if _is_white(found) else "{black}")
        # The space keeps a letter that follows from joining a command that came before.
        return "" if formula.startswith("{", found.end()) else " "

    return _COLOUR.sub(replacement, formula)


def _is_white(colour: re.Match[str]) -> bool:
    return _WHITE.fullmatch("".join(colour["name"].lower().split())) is not None
