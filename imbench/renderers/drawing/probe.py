"""A probe is a page that shows whether a Ghostscript rounds and blends as `marks.py` expects.

Real formulas seldom come near a rounding boundary, so the probe's glyphs and rules are aimed at
them. They also overlap, and run off the side of the page.
"""

import random
from collections.abc import Iterator, Mapping
from dataclasses import replace

from imbench.renderers.drawing.glyphs import Glyphs
from imbench.renderers.drawing.marks import SCALE, TO_NEAREST, Face, measure_run, read_marks
from imbench.renderers.drawing.pdf import Font, PdfPage

_LINES, _RUNS_A_LINE, _RULES = 24, 12, 160
_MARGIN = 54
"""The marks start this many points from the top and the bottom, which none may cross."""
_PENS = 0.398, 0.478, 0.598, 0.996


def probe_page(known: PdfPage, glyphs: Glyphs, *, colour: bool, seed: int = 0) -> PdfPage:
    """Make a probe on the paper of a known-good page, from those of its glyphs that are given."""
    chance = random.Random(seed)
    keys = {font.name: (key, font) for key, font in known.fonts.items() if font}
    codes: dict[Face, list[int]] = {}
    for face, code in sorted(glyphs):
        if face.name in keys and code in keys[face.name][1].widths:
            codes.setdefault(face, []).append(code)

    def paint() -> bytes:
        # These are levels that CDM uses. Grey pages take only dark ones.
        steps = chance.choices(range(18 if colour else 12), k=3)
        levels = b" ".join(b"%.5f" % (step / 17) for step in steps)
        return b"%b rg %b RG\n" % (levels, levels)

    parts = []
    for line in range(_LINES):
        y = _MARGIN + (known.height - 2 * _MARGIN) * line / (_LINES - 1)
        runs = _runs(chance, known.width, y, keys, codes)
        parts.append(b"BT\n%bET\n" % b"".join(paint() + run for run in runs))
    parts += [paint() + _rule(chance, known) for _ in range(_RULES)]
    marks = read_marks(replace(known, content=part) for part in parts)
    certain = [part for part, read in zip(parts, marks, strict=True) if read.certain]
    return replace(known, content=b"".join(certain))


def _runs(
    chance: random.Random,
    width: float,
    height: float,
    keys: Mapping[str, tuple[bytes, Font]],
    codes: Mapping[Face, list[int]],
) -> Iterator[bytes]:
    x = 0.0
    for i in range(_RUNS_A_LINE):
        face = chance.choice(list(codes))
        key, font = keys[face.name]
        first, last, following = (
            b"(%b)" % b"".join(b"\\%03o" % code for code in chance.choices(codes[face], k=count))
            for count in (2, 1, 1)
        )
        x += (step := round((i + chance.random()) * width / _RUNS_A_LINE - x, 3))
        place = (x + measure_run(font, face, first).advance) * SCALE + TO_NEAREST
        # 32-bit floats decide on which side of the boundary the last glyph lands.
        miss = place - round(place) + chance.uniform(-2e-7, 2e-7) * place
        shown = b"%b%.5f%b" % (first, 1000 * miss / (face.size * SCALE), last)
        move = step, chance.uniform(-1, 1) + (0 if i else height)
        yield b"%b %r Tf %.3f %.3f Td [%b]TJ\n" % (key, face.size, *move, shown)
        yield b" [%b]TJ\n" % following


def _rule(chance: random.Random, page: PdfPage) -> bytes:
    def near_edge(limit: float) -> float:
        # The edge of a pixel, of a subpixel, or the nearest place that pdfTeX can write.
        points = chance.choice([0.36, 0.09])
        return chance.randrange(int(limit / points)) * points + chance.randint(-1, 1) / 1000

    pen, length, side = chance.choice(_PENS), 0.9 + near_edge(30), chance.choice([-0.5, 0.5])
    x, y = near_edge(page.width), _MARGIN + near_edge(page.height - 2 * _MARGIN)
    stroke = b"[]0 d 0 J %.3f w 0 0 m %.3f %.3f l S"
    x, y, drawing = chance.choice(
        [
            (x, y + side * pen, stroke % (pen, length, 0)),
            (x + side * pen, y, stroke % (pen, 0, length)),
            (x, y, b"0 0 %.3f %.3f re f" % (length, 1.08 + near_edge(4))),
        ]
    )
    return b"q\n1 0 0 1 %.3f %.3f cm\n%b\nQ\n" % (x, y, drawing)
