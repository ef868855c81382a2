"""Describe the rows that datasets share, and write the page that shows them in pairs."""

import base64
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from imbench.manifests.images.loading import load_image
from imbench.manifests.overlap.groups import (
    KINDS,
    ComparedRow,
    Overlap,
    Tally,
    gaps,
    labels,
    leaked_rows,
    lost_images,
    tallies,
)
from imbench.plurals import counted
from imbench.reports.html_pages import write_page

SHOWN_PAIRS = 1500
"""On the whole page, shared evenly between its sections."""
PICTURE_BYTES = 15_000_000
SHOWN_CHARACTERS = 600
_THUMBNAIL = (800, 240)


def write_overlap_report(overlap: Overlap, path: Path) -> Path:
    return write_page(
        path,
        "overlap.html",
        title=" and ".join(dict.fromkeys(part.data for part in overlap.parts)),
        scope=scope(overlap),
        verdict=verdict(overlap),
        gaps=gaps(overlap),
        sections=list(_sections(overlap)),
    )


def scope(overlap: Overlap) -> str:
    sizes = (f"{len(part.samples):,} in {name}" for part, name in labels(overlap).items())
    return f"Rows compared: {', '.join(sizes)}."


def heading(overlap: Overlap, tally: Tally) -> str:
    names, count = labels(overlap), len(tally.pairs)
    where = "repeated" if tally.first is tally.second else f"shared with {names[tally.first]}"
    rows = counted(count, "row")
    return f"{KINDS[tally.kind]}: {rows} of {names[tally.second]} {where}"


def verdict(overlap: Overlap) -> str:
    """Say what leaks. An all-clear is only as wide as what was compared."""
    names = labels(overlap)
    if leaked := leaked_rows(overlap):
        shares = (f"{n:,} of {len(part.samples):,} in {names[part]}" for part, n in leaked.items())
        return f"Rows that are in another split too: {', '.join(shares)}."
    if len(overlap.parts) == 1:
        found = "Leaks were not checked: the rows are all one split, and only repeats are listed."
        if unread := ", ".join(repr(name[:40]) for name in list(overlap.parts[0].unread)[:20]):
            found += f" These columns were ignored: {unread}. --column split=NAME reads one."
        return found
    if lost := lost_images(overlap):
        return (
            f"A leak cannot be ruled out. Rows whose image is not there: {len(lost):,}. "
            f"{lost[0].image_fault} Mend the paths, or give --no-images."
        )
    if len({row.part for row in overlap.rows if row.picture}) < 2:
        return "No name or formula is in two splits. Their images were not compared."
    limit = " among what could be compared" if gaps(overlap) else ""
    return f"No leak across splits was found{limit}."


def _sections(overlap: Overlap) -> Iterator[dict[str, Any]]:
    found, names = tallies(overlap), labels(overlap)
    spent = 0
    for tally in found:
        pairs = []
        for pair in tally.pairs[: max(1, SHOWN_PAIRS // len(found))]:
            sides = [_side(row, names[row.part], spent < PICTURE_BYTES) for row in pair]
            spent += sum(len(side["picture"]) for side in sides)
            pairs.append(sides)
        yield {
            "heading": heading(overlap, tally),
            "leak": tally.is_leak,
            "pairs": pairs,
            "more": len(tally.pairs) - len(pairs),
        }


def _side(row: ComparedRow, part: str, with_picture: bool) -> dict[str, str]:
    file = io.BytesIO()
    if row.picture and with_picture:
        # It needs SciPy, which a page with no picture can do without.
        from imbench.manifests.overlap.ink import cropped_to_ink

        image = cropped_to_ink(load_image(row.sample))
        image.thumbnail(_THUMBNAIL)
        image.save(file, "WEBP", quality=80, method=0)
    return {
        "id": row.sample.id,
        "part": part,
        "text": row.text[:SHOWN_CHARACTERS] + ("…" if len(row.text) > SHOWN_CHARACTERS else ""),
        "picture": base64.b64encode(file.getvalue()).decode(),
    }
