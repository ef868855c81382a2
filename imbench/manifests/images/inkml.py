"""InkML, in which CROHME and MathWriting keep a formula's pen strokes and its label."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from imbench.errors import InputError
from imbench.storage import read_bytes

INK_SUFFIX = ".inkml"
MAX_INK_BYTES = 16 << 20
MAX_COORDINATE = 1e15
LABEL_TYPES = ("normalizedLabel", "truth", "label")

Stroke = NDArray[np.float64]
"""Shape (points, 2): x to the right, y downwards."""


@dataclass(frozen=True)
class Ink:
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


def read_ink(path: Path) -> Ink:
    # CROHME has a stray Latin-1 byte in MathML that nothing here reads.
    text = read_bytes(path, MAX_INK_BYTES).decode("utf-8-sig", "replace")
    # A NUL would make the parser read UTF-16, in which the next check sees nothing.
    if "\0" in text:
        raise InputError(f"{path} is not InkML in UTF-8.")
    # Without a document type there are no entities, to expand or to read files with.
    if "<!DOCTYPE" in text:
        raise InputError(f"{path} has a DOCTYPE, which is refused. InkML needs none.")
    try:
        return Ink(path, ElementTree.fromstring(text))
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not InkML: {error}.") from error
