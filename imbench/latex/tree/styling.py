"""Reading the commands that only group, space, choose a font, or stand for other LaTeX."""

import re

from imbench.latex import commands as known
from imbench.latex.tokens import Cursor, commands, tokens_of
from imbench.latex.tree.arguments import skip_position_option, take_length
from imbench.latex.tree.atoms import WHITE, Atom, flatten
from imbench.latex.tree.reader import Handler, Reader
from imbench.latex.web import argument_count


def _alphabet(reader: Reader, command: str) -> list[Atom]:
    return reader.argument(reader.font._replace(alphabet=known.MATH_ALPHABETS[command]))


def _switch(reader: Reader, command: str) -> list[Atom]:
    font = reader.font
    if command in (r"\boldmath", r"\unboldmath"):
        reader.font = font._replace(heavy_next=command == r"\boldmath")
    elif font.math:
        reader.font = font._replace(alphabet=known.MATH_SWITCHES.get(command, font.alphabet))
    else:
        reader.font = font.text_changed(known.TEXT_SWITCHES.get(command, ""))
    return []


def _bold(reader: Reader, command: str) -> list[Atom]:
    font = reader.font._replace(heavy_next=True)
    # Unlike the other two, \bm keeps the alphabet around it.
    return reader.argument(font._replace(heavy=True) if command == r"\bm" else font.new_formula())


def _text(reader: Reader, command: str) -> list[Atom]:
    if command == r"\makebox":
        reader.tokens.option(), reader.tokens.option()
    elif command == r"\hbox" and reader.tokens.peek() != "{":
        return reader.unknown(command)
    font = reader.font._replace(math=False).text_changed(known.TEXT_FONTS[command])
    return reader.argument(font)


def _inline_formula(reader: Reader, command: str) -> list[Atom]:
    closer = "$" if command == "$" else r"\)"
    atoms = reader.row(reader.font.new_formula(), until=closer)
    reader.tokens.skip(closer)
    return atoms


def _own_formula(reader: Reader, command: str) -> list[Atom]:
    if command == r"\smash":
        skip_position_option(reader.tokens)
    elif command in (r"\cramped", r"\mathmakebox"):
        reader.tokens.option(), reader.tokens.option()
    keeps_font = reader.font.math == (command == r"\ensuremath")
    return reader.argument(reader.font if keeps_font else reader.font.new_formula())


def _ink(reader: Reader, command: str) -> list[Atom]:
    """Read white or black ink, which is all that `respell` leaves. White shows nothing."""
    font = reader.font._replace(white=reader.tokens.argument() == list(WHITE))
    if command == r"\textcolor":
        atoms = reader.argument(font)
    elif font.white:
        atoms = reader.row(font, until=r"\color")
    else:
        reader.font, atoms = font, []
    hidden = all(piece.alphabet == WHITE for piece in flatten(atoms) if piece.symbol)
    return [] if hidden else atoms


def _hidden(reader: Reader, command: str) -> list[Atom]:
    if command in known.TAKES_LENGTH:
        take_length(reader.tokens)
    else:
        if command in (r"\hspace", r"\vspace"):
            reader.tokens.skip("*")
        reader.tokens.argument()
    return []


def _setting(reader: Reader, command: str) -> list[Atom]:
    name = "".join(reader.tokens.argument())
    if name not in known.SPACING_SETTINGS:
        return reader.unknown(command + name)
    reader.tokens.argument()
    return []


STYLING_HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(known.MATH_ALPHABETS, _alphabet),
    **dict.fromkeys([*known.MATH_SWITCHES, *known.TEXT_SWITCHES], _switch),
    **dict.fromkeys(commands("boldmath unboldmath"), _switch),
    **dict.fromkeys(commands("boldsymbol bm pmb"), _bold),
    **dict.fromkeys(commands("color textcolor"), _ink),
    **dict.fromkeys(known.TEXT_FONTS, _text),
    **dict.fromkeys(("$", r"\("), _inline_formula),
    **dict.fromkeys(
        commands("ensuremath smash lefteqn mathclap cramped mathmakebox"), _own_formula
    ),
    **dict.fromkeys(known.HIDDEN_ARGUMENT | known.TAKES_LENGTH, _hidden),
    **dict.fromkeys(commands("renewcommand setlength"), _setting),
    **dict.fromkeys(known.CLASS_ONLY | {r"\vcenter"}, lambda reader, _: reader.argument()),
}


def _expansion(reader: Reader, command: str) -> list[Atom]:
    body, outer = known.EXPANSIONS[command], reader.tokens
    arguments = [" ".join(outer.argument()) for _ in range(argument_count(body))]
    source = re.sub(r"#(\d)", lambda n: f" {arguments[int(n[1]) - 1]} ", body)
    reader.tokens = Cursor(tokens_of(source))
    atoms = reader.lines("")
    if reader.tokens.peek():
        # An argument closed something that it had not opened.
        atoms += reader.unknown(" ".join(iter(reader.tokens.take, "")))
    reader.tokens = outer
    return atoms


EXPANSION_HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(known.EXPANSIONS, _expansion),
    **dict.fromkeys(known.UNINTERPRETED, Reader.unknown),
}
