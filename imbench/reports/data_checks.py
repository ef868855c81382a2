"""Describe what `data overlap` and `data suspects` found, and write their pages."""

import base64
import io
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from imbench.benchmark.evaluating.pictures import inputs_again
from imbench.benchmark.store.stored_run import StoredRun
from imbench.comparing.disagreements import Disagreement, Disagreements
from imbench.comparing.suspects import Suspect, Suspects
from imbench.errors import ImbenchError
from imbench.latex.tokens import words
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
from imbench.reports.comparison_text import disagreement_sentence
from imbench.reports.row_cards import CARDS, Rows, card_data, read_rows
from imbench.reports.writing import write_page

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
        scope=overlap_scope(overlap),
        verdict=overlap_verdict(overlap),
        gaps=gaps(overlap),
        sections=list(_sections(overlap)),
    )


def overlap_scope(overlap: Overlap) -> str:
    sizes = (f"{len(part.samples):,} in {name}" for part, name in labels(overlap).items())
    return f"Rows compared: {', '.join(sizes)}."


def overlap_heading(overlap: Overlap, tally: Tally) -> str:
    names, count = labels(overlap), len(tally.pairs)
    where = "repeated" if tally.first is tally.second else f"shared with {names[tally.first]}"
    rows = counted(count, "row")
    return f"{KINDS[tally.kind]}: {rows} of {names[tally.second]} {where}"


def overlap_verdict(overlap: Overlap) -> str:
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
            "heading": overlap_heading(overlap, tally),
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


def run_names(runs: Sequence[StoredRun]) -> list[str]:
    """Call each run by its model, or by its folder where two have one name."""
    counts = Counter(run.summary.model.name for run in runs)
    return [
        run.summary.model.name if counts[run.summary.model.name] == 1 else str(run.folder)
        for run in runs
    ]


def suspect_sentences(found: Suspects) -> list[str]:
    """Say what was found, and how much these runs can show."""
    rows, runs = f"{len(found.rows):,} of {len(found.labels):,}", len(found.runs)
    if found.models > 1:
        some = "both" if found.models == 2 else f"two or more of {found.models:,}"
        said = [
            f"Rows where {some} models agree against the label: {rows}.",
            "Models with the same base or training data share mistakes, so the image decides.",
        ]
    elif runs > 1:
        said = [
            f"Rows where two or more runs agree against the label: {rows}.",
            "These are runs of one model, which repeats its own mistakes. That is weak evidence "
            "against a label: add a run of another model, under a --name of its own.",
        ]
    else:
        rated = any(row.sureness is not None for row in found.rows)
        order = "The surest" if rated else "It has no confidence, so those nearest the label"
        said = [
            f"Rows that the run answered and missed: {rows}. {order} come first.",
            "One run cannot tell a wrong label from a wrong answer: add a run of another model.",
        ]
    if spellings := sum(row.same_formula for row in found.rows):
        said.append(f"Rivals that only spell the label another way, listed last: {spellings:,}.")
    return said


def suspect_record(row: Suspect, names: list[str]) -> dict[str, Any]:
    return {
        "id": row.id,
        "reference": row.label,
        "rival": row.rival[0].formula,
        "models": row.models,
        "for_rival": [names[reading.run] for reading in row.rival],
        "for_reference": [names[run] for run in row.for_label],
        "edits": row.rival[0].edits,
        "confidence_percentile": None if row.sureness is None else 100 * row.sureness,
        "same_formula": row.same_formula,
    }


MOST_ROWS = 2000
"""The page lists this many, which is a long day's work."""
_PARTS = (*CARDS, "decisions.js", "suspects.js", "suspects.css")


def write_suspects(found: Suspects, path: Path) -> list[str]:
    """Write the page, and return sentences on what it lacks."""
    listed, names = found.rows[:MOST_ROWS], run_names(found.runs)
    images, notes = _images(
        found.runs, [{one.run: one.place for one in row.rival} for row in listed]
    )
    rows = [suspect_record(row, names) for row in listed]
    tables: list[Rows] = []
    # A row's card is that of the first run which wrote its rival.
    for number, run in enumerate(found.runs):
        if own := [i for i, row in enumerate(listed) if row.rival[0].run == number]:
            for position, i in enumerate(own):
                rows[i] |= {"table": len(tables), "i": position}
            inputs = {position: images[i] for position, i in enumerate(own) if i in images}
            table = read_rows(run, [listed[i].rival[0].place for i in own])
            tables.append(replace(table, chosen_inputs=inputs))
    notes += _lacking(len(found.rows), len(images))
    dataset = found.runs[0].summary.dataset
    # With these the page finds the earlier decisions on this data, also for rows it does not list.
    labels = [(name, _checksum(label)) for name, label in found.labels.items()]
    write_page(
        path,
        "suspects.html",
        _PARTS,
        dataset=dataset,
        names=names,
        sentences=[*suspect_sentences(found), *notes],
        review={"dataset": dataset.name, "labels": labels, "rows": rows, "unlabelled": False},
        cards=card_data(tables),
    )
    return notes


def disagreement_record(row: Disagreement) -> dict[str, str]:
    return {"id": row.id, "a": row.formulas[0], "b": row.formulas[1]}


def write_disagreements(found: Disagreements, path: Path) -> list[str]:
    """Write the page for two unlabelled runs, and return sentences on what it lacks."""
    listed, dataset = found.rows[:MOST_ROWS], found.runs[0].summary.dataset
    images, notes = _images(found.runs, [dict(enumerate(row.places)) for row in listed])
    notes += _lacking(len(found.rows), len(images))
    tables = [
        replace(read_rows(run, [row.places[side] for row in listed]), chosen_inputs=images)
        for side, run in enumerate(found.runs if listed else ())
    ]
    # The browser keeps a decision under its row's id and label. The data's digest stands in for
    # the label, so that other images with the same names do not get these decisions.
    rows = [disagreement_record(row) | {"reference": dataset.digest} for row in listed]
    labels = [(name, _checksum(dataset.digest)) for name in found.ids]
    names = run_names(found.runs)
    write_page(
        path,
        "suspects.html",
        _PARTS,
        dataset=dataset,
        names=[f"A is {names[0]}", f"B is {names[1]}"],
        sentences=[disagreement_sentence(found), *notes],
        review={"dataset": dataset.name, "labels": labels, "rows": rows, "unlabelled": True},
        cards=card_data(tables),
    )
    return notes


def _lacking(rows: int, images: int) -> list[str]:
    notes = []
    if rows > MOST_ROWS:
        notes.append(f"The page lists the first {MOST_ROWS:,}, and --json lists them all.")
    if lacking := min(rows, MOST_ROWS) - images:
        notes.append(
            f"Rows of which the runs hold no image: {lacking:,}. If their data had none, score "
            "the predictions against --data that has them."
        )
    return notes


def _checksum(label: str) -> int:
    return zlib.crc32(" ".join(words(label)).encode())


def _images(
    runs: Sequence[StoredRun], listed: Sequence[Mapping[int, int]]
) -> tuple[dict[int, bytes], list[str]]:
    """Find each row's image, and a clean one if there is one. A row has its place by run.

    Also say what kept any from being read.
    """
    faults = []
    images: dict[int, bytes] = {}
    for number, run in sorted(enumerate(runs), key=lambda x: bool(x[1].summary.perturbation)):
        wanted = ((i, row) for i, row in enumerate(listed) if i not in images)
        if places := {i: row[number] for i, row in wanted if number in row}:
            pictures = read_rows(run, list(places.values())).pictures
            cells = ((i, pictures.cell("input", position)) for position, i in enumerate(places))
            images |= {i: image for i, image in cells if image}
            left_out = {
                place: i
                for position, (i, place) in enumerate(places.items())
                if pictures.cell("input_left_out", position)
            }
            try:
                again = inputs_again(run, list(left_out))
                images |= {left_out[place]: image for place, image in again.items()}
            except ImbenchError as error:
                faults.append(f"The images that {run.folder} left out cannot be read: {error}")
    return images, faults
