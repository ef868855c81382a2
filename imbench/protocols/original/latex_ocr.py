"""The scripts of Genthial's im2latex, which LaTeX_OCR inherits, score texts and halved images."""

import io
from collections.abc import Collection, Sequence

import numpy as np
from PIL import Image, ImageOps
from rapidfuzz.distance import Levenshtein

from imbench.metrics.evidence import Workspace
from imbench.metrics.pair import ORDERS, ngram_statistics
from imbench.protocols.original.figures import Share, ShareOf, ToolRow, fits_spaced
from imbench.renderers.picture import Picture

MAX_TOKENS = 150
"""Its loader skips longer references, in the test split too."""
PAGE_WIDTH = 955
"""Its page is this many pixels wide, as a line of text is, and cuts a longer formula off."""

fits = fits_spaced


def shares(rows: Sequence[ToolRow], names: Collection[str], work: Workspace) -> ShareOf:
    if with_images := "image_match" in names or "image_edit" in names:
        counted = filter(_is_counted, rows)
        work.start_rendering(text for row in counted for text in (row.reference, row.submitted))

    def share_of(row: ToolRow) -> Share:
        if not _is_counted(row):
            return {}
        return _text(row) | (_images(row, work) if with_images else {})

    return share_of


def _is_counted(row: ToolRow) -> bool:
    return row.submitted is not None and len(_on_spaces(row.reference)) <= MAX_TOKENS


def _text(row: ToolRow) -> Share:
    a, b = _on_spaces(row.reference), _on_spaces(row.submitted)
    length, counts = max(len(a), len(b)), ngram_statistics(a, b)
    return {
        "exact_match": (a == b, 1),
        "token_edit": (length - Levenshtein.distance(a, b), length),
        # NLTK's quirk: a prediction too short to have an n-gram is charged for one.
        "bleu": counts[:-ORDERS] + [max(1, n) for n in counts[-ORDERS:]],
    }


def _images(row: ToolRow, work: Workspace) -> Share:
    reference, prediction = (work.render(text).picture for text in (row.reference, row.submitted))
    if not reference:
        return {}
    a, b = _halved_columns(reference), _halved_columns(prediction) if prediction else []
    length = max(len(a), len(b))
    return {"image_match": (a == b, 1), "image_edit": (length - Levenshtein.distance(a, b), length)}


def _halved_columns(picture: Picture) -> list[bytes]:
    ink = Image.open(io.BytesIO(picture.png)).convert("L")
    ink = ink.crop((0, 0, min(ink.width, PAGE_WIDTH), ink.height))
    padded = ImageOps.expand(ink, 8, "white")
    halved = padded.resize((padded.width // 2, padded.height // 2), Image.Resampling.LANCZOS)
    columns = np.packbits(np.asarray(halved).T <= 128, axis=1)
    return [column.tobytes().rstrip(b"\0") for column in columns]


def _on_spaces(text: str) -> list[str]:
    return text.strip().split(" ")
