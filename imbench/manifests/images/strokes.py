"""Draws pen strokes, black on white, at one size of symbol whatever the tablet's units."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from imbench.manifests.images.inkml import Stroke

SYMBOL_PIXELS = 40
LINE_PIXELS = 3
MARGIN = 8
MAX_INK_SIZE = (2000, 1000)
OVERSAMPLING = 3


def draw(strokes: Sequence[Stroke]) -> Image.Image:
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
