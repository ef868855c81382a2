"""Describe suspect labels, and write the page where a person reviews them and saves errata."""

import zlib
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from imbench.benchmark.evaluating.pictures import inputs_again
from imbench.comparing.suspects import Suspect, Suspects
from imbench.errors import ImbenchError
from imbench.latex.tokens import words
from imbench.reports.html_pages import write_page
from imbench.reports.row_cards import CARDS, Rows, card_data, read_rows


def run_names(found: Suspects) -> list[str]:
    """Call each run by its model, or by its folder where two have one name."""
    counts = Counter(run.summary.model.name for run in found.runs)
    return [
        run.summary.model.name if counts[run.summary.model.name] == 1 else str(run.folder)
        for run in found.runs
    ]


def sentences(found: Suspects) -> list[str]:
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


def record(row: Suspect, names: list[str]) -> dict[str, Any]:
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


def write_suspects(found: Suspects, path: Path) -> list[str]:
    """Write the page, and return sentences on what it lacks."""
    listed, names = found.rows[:MOST_ROWS], run_names(found)
    images, notes = _images(found, listed)
    rows = [record(row, names) for row in listed]
    tables: list[Rows] = []
    # A row's card is that of the first run which wrote its rival.
    for number, run in enumerate(found.runs):
        if own := [i for i, row in enumerate(listed) if row.rival[0].run == number]:
            for position, i in enumerate(own):
                rows[i] |= {"table": len(tables), "i": position}
            inputs = {position: images[i] for position, i in enumerate(own) if i in images}
            table = read_rows(run, [listed[i].rival[0].place for i in own])
            tables.append(replace(table, chosen_inputs=inputs))
    if len(listed) < len(found.rows):
        notes.append(f"The page lists the first {MOST_ROWS:,}, and --json lists them all.")
    if lacking := len(listed) - len(images):
        notes.append(
            f"Rows of which the runs hold no image: {lacking:,}. If their data had none, score "
            "the predictions against --data that has them."
        )
    dataset = found.runs[0].summary.dataset
    # With these the page finds the earlier decisions on this data, also for rows it does not list.
    labels = [(name, _checksum(label)) for name, label in found.labels.items()]
    write_page(
        path,
        "suspects.html",
        (*CARDS, "decisions.js", "suspects.js", "suspects.css"),
        dataset=dataset,
        names=names,
        sentences=[*sentences(found), *notes],
        review={"dataset": dataset.name, "labels": labels, "rows": rows},
        cards=card_data(tables),
    )
    return notes


def _checksum(label: str) -> int:
    return zlib.crc32(" ".join(words(label)).encode())


def _images(found: Suspects, listed: list[Suspect]) -> tuple[dict[int, bytes], list[str]]:
    """Find each row's image in any run that wrote its rival, and a clean one if there is one.

    Also say what kept any from being read.
    """
    faults = []
    images: dict[int, bytes] = {}
    for number, run in sorted(enumerate(found.runs), key=lambda x: bool(x[1].summary.perturbation)):
        readings = ((i, one) for i, row in enumerate(listed) for one in row.rival)
        if places := {i: one.place for i, one in readings if one.run == number and i not in images}:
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
