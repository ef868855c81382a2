"""Read InkML, the pen strokes and labels of CROHME and MathWriting, and draw the strokes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from imbench.errors import InputError
from imbench.storage import read_bytes

SYMBOL_PIXELS = 40
LINE_PIXELS = 3
MARGIN = 8
MAX_INK_SIZE = (2000, 1000)
OVERSAMPLING = 3

INK_SUFFIX = ".inkml"
MAX_INK_BYTES = 16 << 20
MAX_COORDINATE = 1e15
LABEL_TYPES = ("normalizedLabel", "truth", "label")

Stroke = NDArray[np.float64]
"""Shape (points, 2): x to the right, y downwards."""


@dataclass(frozen=True)
class InkFile:
    path: Path
    root: ElementTree.Element

    def label(self) -> str:
        # Children only: each symbol's group has a `truth` of its own.
        texts = {note.get("type"): note.text for note in self.root.findall("{*}annotation")}
        label = next((texts[kind] or "" for kind in LABEL_TYPES if kind in texts), None)
        if label is None:
            raise InputError(f"{self.path} has no annotation of type {' or '.join(LABEL_TYPES)}.")
        if "\N{REPLACEMENT CHARACTER}" in label:
            raise InputError(f"{self.path}: its label is not UTF-8. Save the file as UTF-8.")
        return label.strip()

    def strokes(self) -> list[Stroke]:
        channels = [channel.get("name") for channel in self.root.iterfind(".//{*}channel")]
        x, y = map(channels.index, "XY") if {"X", "Y"} <= set(channels) else (0, 1)
        strokes = []
        for number, trace in enumerate(self.root.iterfind(".//{*}trace"), 1):
            points = filter(None, (point.split() for point in (trace.text or "").split(",")))
            try:
                stroke = np.array([(float(point[x]), float(point[y])) for point in points])
                if not (np.abs(stroke) < MAX_COORDINATE).all():
                    raise ValueError
            except (ValueError, IndexError) as error:
                raise InputError(
                    f"{self.path}, trace {number}: expected points of plain numbers, "
                    "as in `10 20, 11 22`."
                ) from error
            if len(stroke) and trace.get("type") != "penUp":
                strokes.append(stroke)
        if not strokes:
            raise InputError(f"{self.path} has no strokes.")
        return strokes


def read_ink(path: Path) -> InkFile:
    # CROHME has a stray Latin-1 byte in MathML that nothing here reads.
    text = read_bytes(path, MAX_INK_BYTES).decode("utf-8-sig", "replace")
    # A NUL would make the parser read UTF-16, in which the next check sees nothing.
    if "\0" in text:
        raise InputError(f"{path} is not InkML in UTF-8.")
    # Without a document type there are no entities, to expand or to read files with.
    if "<!DOCTYPE" in text:
        raise InputError(f"{path} has a DOCTYPE, which is refused. InkML needs none.")
    try:
        return InkFile(path, ElementTree.fromstring(text))
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not InkML: {error}.") from error


def draw(strokes: Sequence[Stroke]) -> Image.Image:
    """Draw black on white, with symbols of one size whatever units the tablet used."""
    points = np.concatenate(strokes)
    corner, extent = points.min(axis=0), np.ptp(points, axis=0)
    scale = _scale(strokes, extent)
    width, height = (round(side * scale) + 2 * MARGIN + 1 for side in extent.tolist())
    canvas = Image.new("L", (width * OVERSAMPLING, height * OVERSAMPLING), "white")
    pen, thickness = ImageDraw.Draw(canvas), LINE_PIXELS * OVERSAMPLING
    radius = thickness // 2
    for stroke in strokes:
        placed = np.floor(((stroke - corner) * scale + MARGIN + 0.5) * OVERSAMPLING)
        path = [(x, y) for x, y in placed.tolist()]
        pen.line(path, fill="black", width=thickness)
        # Round joints and ends. They also draw a dot, which is a stroke of one point.
        for x, y in set(path):
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), fill="black")
    return canvas.reduce(OVERSAMPLING)


def _scale(strokes: Sequence[Stroke], extent: Stroke) -> float:
    sizes = np.array([np.ptp(stroke, axis=0).max() for stroke in strokes])
    # Dots say nothing about the size of the writing.
    sizes = sizes[sizes > sizes.max() / 20]
    typical = float(np.median(sizes)) if len(sizes) else float(extent.max())
    units_a_pixel = max(typical / SYMBOL_PIXELS, *(extent / MAX_INK_SIZE).tolist(), 1e-12)
    return 1 / float(units_a_pixel)
