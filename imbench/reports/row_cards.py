"""Prepare the row cards that pages show: each row's texts, verdicts and pictures.

To put cards on a page:

1. `write_page(path, "mine.html", (*CARDS, "mine.js"), cards=card_data([read_rows(run, places)]))`
2. In the template, write `{% include "cards.html" %}` where the rows go.
3. In the script, call `browseRows` of `row_browser.js` with `rowCard` of `row_card.js`.
"""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from isal import isal_zlib
from markupsafe import Markup
from numpy.typing import NDArray

from imbench.benchmark.store.run_folder import PICTURES
from imbench.benchmark.store.stored_run import StoredRun
from imbench.benchmark.store.summary import IMAGE_FAULT, Summary
from imbench.benchmark.store.tables import NO_PICTURES, RENDERS, Columns, Pictures, read_pictures
from imbench.latex.tokens import tokens_of
from imbench.metrics.catalog import EVIDENCE
from imbench.renderers.drawing.layouts import NUMBER, START, Glyph, whole_layout
from imbench.reports.glyph_symbols import font_family, symbol_of
from imbench.reports.writing import script_json


@dataclass(frozen=True)
class Rows:
    summary: Summary
    columns: Columns
    pictures: Pictures
    chosen_inputs: Mapping[int, bytes] = field(default_factory=dict)
    """These rows' input images are on the page, whatever its budget."""


def read_rows(run: StoredRun, places: Sequence[int] | None = None) -> Rows:
    """Read all rows, or those at these places of the run, in the order given."""
    path, wanted = run.folder / PICTURES, None if places is None else sorted(set(places))
    columns = run.columns(wanted)
    pictures = read_pictures(path, run.summary.n, wanted) if path.exists() else NO_PICTURES
    if places is None:
        return Rows(run.summary, columns, pictures)
    positions = {place: position for position, place in enumerate(wanted or ())}

    def ordered(table: Columns) -> Columns:
        return {name: [cells[positions[p]] for p in places] for name, cells in table.items()}

    return Rows(run.summary, ordered(columns), Pictures(ordered(pictures.columns), pictures.glyphs))


ERROR_CLASSES = {
    "symbol": "Some symbols are wrong, in the right places.",
    "alphabet": "The symbols are right, and some are in another alphabet, such as bold.",
    "lacks symbols": "Some of the reference's symbols are left out.",
    "adds symbols": "Some symbols are not in the reference.",
    "structure": "Scripts, fractions or cells are arranged wrongly.",
    "loops": "A part repeats far more than in the reference.",
    "does not compile": "TeX raises an error.",
    "no answer": "The model gave nothing, or nothing in which one formula was found.",
    "no image": "The model is not to blame: the image is missing or unreadable.",
    "bad reference": "The model is not to blame: the label shows nothing, or has a stray brace.",
}
_LABELS = {"missing": "lacks symbols", "extra": "adds symbols"}
_FAULTS_WITHOUT_LABELS = {
    "loops": "A phrase repeats far more than it does in real formulas.",
    "cut off": "The model stopped at its limit, before the end of its answer.",
}


def class_label(stored: str, answer: str) -> str:
    """Give a page's name for a row's `error_class`."""
    if stored == "missing" and not answer.strip():
        return "no answer"
    return _LABELS.get(stored, stored)


ALL_CHARACTERS = 8_000_000
SHOWN_CHARACTERS = 6000
"""Where a run's texts pass ALL_CHARACTERS, each is cut to this many."""
_ERRORS = {"error": "Model error"} | {
    column: label for kind in EVIDENCE.values() for column, label in kind.error_labels.items()
}


def text_columns(rows: Rows) -> dict[str, Any]:
    """A text is left out where it equals the one that `card_data.js` takes in its place."""
    summary, columns = rows.summary, rows.columns
    references, predictions = columns["reference"], columns["prediction"]
    answers = columns.get("answer") or predictions
    whole = sum(map(len, references)) + sum(map(len, predictions)) <= ALL_CHARACTERS
    limit = ALL_CHARACTERS if whole else SHOWN_CHARACTERS
    tokens = columns["reference_tokens"], columns["prediction_tokens"]
    if summary.text.tokens != "words":
        # A tokeniser for prose cuts commands into fragments.
        tokens = _latex_tokens(references), _latex_tokens(answers)
    printed = [a or b for a, b in zip(columns["render_reference"], references, strict=True)]
    classes = zip(columns.get("error_class", ()), answers, strict=False)
    errors = {
        label: {i: text[:limit] for i, text in enumerate(columns.get(name, ())) if text}
        for name, label in _ERRORS.items()
    }
    no_image = [i for i, text in errors["Model error"].items() if text.startswith(IMAGE_FAULT)]
    errors["Image"] = {i: errors["Model error"].pop(i).removeprefix(IMAGE_FAULT) for i in no_image}
    return {
        "id": columns["id"],
        "status": columns["status"],
        "seconds": [value and float(f"{value:.3g}") for value in columns["seconds"]],
        "confidence": columns.get("confidence"),
        **_metric_columns(rows),
        "cutAt": limit,
        "reference": [text[:limit] for text in references],
        "printed": _where_different(printed, references, limit),
        "prediction": _where_different(predictions, references, limit),
        "answer": _where_different(answers, predictions, limit),
        "referenceTokens": _where_different(tokens[0], references, SHOWN_CHARACTERS),
        "predictionTokens": _where_different(tokens[1], answers, SHOWN_CHARACTERS),
        "corrections": {
            i: {"text": text[:limit], "missed": columns["missed_if_corrected"][i]}
            for i, text in enumerate(columns.get("correction", ()))
            if text
        },
        "perturbation": summary.perturbation or "",
        "errors": errors,
        "errorClass": {i: class_label(*row) for i, row in enumerate(classes) if row[0]}
        | dict.fromkeys(no_image, "no image"),
        "classMeanings": ERROR_CLASSES | (_FAULTS_WITHOUT_LABELS if summary.unlabelled else {}),
        "unlabelled": summary.unlabelled,
        "differences": _differences(columns) if "differences" in columns else None,
    }


def verdict_columns(rows: Rows) -> dict[str, list[int]]:
    """Give each metric that is true or false for a row. The one that decides misses is first."""
    summary, columns = rows.summary, rows.columns
    names = [name for name in summary.metrics if bool in map(type, columns.get(name, ())[:1])]
    if summary.unlabelled:  # A page takes a true verdict for a success. `error_class` has these.
        names = [name for name in names if not summary.metrics[name].lower_is_better]
    judged = {summary.missed_by: [int(not missed) for missed in columns["missed"]]}
    return judged | {name: list(map(int, columns[name])) for name in names}


def _metric_columns(rows: Rows) -> dict[str, Any]:
    summary, columns, verdicts = rows.summary, rows.columns, verdict_columns(rows)
    present = [name for name in summary.metrics if name in columns]
    return {
        "judge": summary.missed_by,
        "verdicts": verdicts,
        "scores": {
            name: (100 * np.array(columns[name], float)).round(1).tolist()
            for name in present
            if bool not in map(type, columns[name][:1])
        },
        "lowerIsBetter": [name for name in present if summary.metrics[name].lower_is_better],
    }


def _latex_tokens(formulas: Sequence[str]) -> list[str]:
    return [" ".join(tokens_of(formula[:SHOWN_CHARACTERS])) for formula in formulas]


def _where_different(texts: Sequence[str], others: Sequence[str], limit: int) -> dict[int, str]:
    rows = enumerate(zip(texts, others, strict=True))
    return {i: text[:limit] for i, (text, other) in rows if text != other}


def _differences(columns: Columns) -> dict[int, list[list[Any]]]:
    """Give each its two sides, and its kind and cost if the run recorded them."""
    kinds, costs = columns.get("difference_kinds"), columns.get("difference_costs")
    found = {i: pairs for i, pairs in enumerate(columns["differences"]) if pairs}
    if not (kinds and costs):
        return found
    return {
        i: [
            [*pair, kind, round(cost, 3)]
            for pair, kind, cost in zip(pairs, kinds[i], costs[i], strict=True)
        ]
        for i, pairs in found.items()
    }


NONE, LEFT_OUT = -1, -2
"""A row has these in place of a picture's number."""
LAYOUTS_A_BLOCK = 128


class PicturePool:
    def __init__(self) -> None:
        self.glyphs: dict[int, tuple[str, str, float]] = {}
        """An image that is a known glyph has its symbol, its family of fonts and its size."""
        self.size = 0
        """The images take this many bytes on the page."""
        self._images: dict[bytes, int] = {}
        self._triples = [np.empty((0, 3), NUMBER)]
        self._layouts = 0

    def add_renders(self, rows: Rows) -> dict[str, list[int]]:
        """Give each row the numbers of its two layouts. Equal pictures have the same."""
        pictures, n = rows.pictures, len(rows.columns["id"])
        glyphs, layouts = list(pictures.glyphs), list[bytes]()
        numbers: dict[bytes | None, int] = {None: NONE}
        columns = {side: pictures.columns.get(side, [None] * n) for side in RENDERS}
        for side, pngs in columns.items():
            for i, png in enumerate(pngs):
                if png in numbers:
                    continue
                numbers[png] = self._layouts + len(layouts)
                if not (layout := pictures.glyphs and pictures.cell(f"{side}_layout", i)):
                    layout = whole_layout(png, len(glyphs))
                    glyphs.append(Glyph(png))
                layouts.append(layout)
        self._add_layouts(layouts, glyphs)
        return {side: [numbers[png] for png in pngs] for side, pngs in columns.items()}

    def _add_layouts(self, layouts: list[bytes], glyphs: list[Glyph]) -> None:
        triples = np.frombuffer(b"".join(layouts), NUMBER).reshape(-1, 3).copy()
        is_glyph = triples[:, 0] != START
        own, images = triples[is_glyph, 0], np.zeros(len(glyphs), NUMBER)
        for number in np.flatnonzero(np.bincount(own)).tolist():
            png, font, size, code = glyphs[number]
            images[number] = image = self._image(png)
            if symbol := symbol_of(font, code):
                self.glyphs[image] = symbol, font_family(font), size
        triples[is_glyph, 0] = images[own]
        self._triples.append(triples)
        self._layouts += len(layouts)

    def packed_layouts(self) -> list[str]:
        """Pack the layouts in blocks, so that a page unpacks only those that it draws."""
        triples = np.concatenate(self._triples)
        starts = np.flatnonzero(triples[:, 0] == START)
        return list(map(_packed, np.split(triples, starts[LAYOUTS_A_BLOCK::LAYOUTS_A_BLOCK])))

    def add_inputs(self, rows: Rows, room: int) -> dict[str, dict[int, int]]:
        """Add as many input images, with their attention maps, as fit. Misses come first."""
        pictures, missed, end = rows.pictures, rows.columns["missed"], self.size + room
        numbers: dict[str, dict[int, int]] = {"input": {}, "attention": {}}
        for i in sorted(range(len(missed)), key=lambda i: not missed[i]):
            image = rows.chosen_inputs.get(i) or pictures.cell("input", i)
            if image and (self.size < end or i in rows.chosen_inputs):
                numbers["input"][i] = self._image(image)
                if maps := pictures.cell("attention", i):
                    numbers["attention"][i] = self._image(maps)
            elif image or pictures.cell("input_left_out", i):
                numbers["input"][i] = LEFT_OUT
        return numbers

    def joined_images(self) -> str:
        return b" ".join(map(base64.b64encode, self._images)).decode()

    def _image(self, content: bytes) -> int:
        if content not in self._images:
            self._images[content] = len(self._images)
            self.size += len(content) * 4 // 3 + 16
        return self._images[content]


def _packed(triples: NDArray[np.int32]) -> str:
    """Pack all glyph numbers, then all x, then all y, with places as steps, which repeat."""
    columns = triples.T.copy()
    columns[1:] = np.diff(columns[1:], prepend=0)
    return base64.b64encode(isal_zlib.compress(columns.tobytes(), 1)).decode()


CARDS = (
    *("dom.js", "address.js", "alignment.js", "card_data.js", "card_pictures.js", "card_marks.js"),
    *("card_overlay.js", "card_attention.js", "row_card.js", "row_browser.js", "cards.css"),
)
"""These are the parts of a page that has cards."""

DATA_BYTES = 11_300_000
"""Every text and render is on the page. Input images get what those leave of this."""
LEAST_INPUT_BYTES = 3_000_000


@dataclass(frozen=True)
class CardData:
    tables: Markup
    """This is JSON, with a table for each run."""
    images: Markup
    layouts: Markup
    """Images and blocks of layouts are in base 64, between spaces."""


def card_data(runs: Sequence[Rows]) -> CardData:
    pool = PicturePool()
    tables = [text_columns(rows) | {"renders": pool.add_renders(rows)} for rows in runs]
    layouts = " ".join(pool.packed_layouts())
    texts = script_json({"tables": tables, "glyphs": pool.glyphs, "block": LAYOUTS_A_BLOCK})
    room = max(LEAST_INPUT_BYTES, DATA_BYTES - len(texts) - len(layouts) - pool.size)
    inputs = [pool.add_inputs(rows, room // len(runs)) for rows in runs]
    data = Markup(f'{{"texts":{texts},"inputs":{script_json(inputs)}}}')
    return CardData(data, Markup(pool.joined_images()), Markup(layouts))
