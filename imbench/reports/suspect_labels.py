"""Write the page where a person corrects suspect labels, or labels rows where two runs differ."""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from imbench.benchmark.evaluating.pictures import inputs_again
from imbench.benchmark.store.stored_run import StoredRun
from imbench.comparing.disagreements import Disagreement, Disagreements
from imbench.comparing.suspects import Suspect, Suspects
from imbench.errors import ImbenchError
from imbench.latex.tokens import words
from imbench.reports.comparison_text import disagreement_sentence
from imbench.reports.html_pages import write_page
from imbench.reports.row_cards import CARDS, Rows, card_data, read_rows


def run_names(runs: Sequence[StoredRun]) -> list[str]:
    """Call each run by its model, or by its folder where two have one name."""
    counts = Counter(run.summary.model.name for run in runs)
    return [
        run.summary.model.name if counts[run.summary.model.name] == 1 else str(run.folder)
        for run in runs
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
_PARTS = (*CARDS, "decisions.js", "suspects.js", "suspects.css")


def write_suspects(found: Suspects, path: Path) -> list[str]:
    """Write the page, and return sentences on what it lacks."""
    listed, names = found.rows[:MOST_ROWS], run_names(found.runs)
    images, notes = _images(
        found.runs, [{one.run: one.place for one in row.rival} for row in listed]
    )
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
        sentences=[*sentences(found), *notes],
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
