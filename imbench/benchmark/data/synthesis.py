"""Rendering a list of formulas into a dataset."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image

from imbench.errors import InputError
from imbench.formats.reading import TABLE_SUFFIXES, read_rows
from imbench.formats.rows import table_suffix
from imbench.latex.text import readable
from imbench.latex.tokens import BLANKS
from imbench.latex.unicode import boxed_characters
from imbench.latex.unwrap import unwrap
from imbench.manifests.images.perturbations import Degradation, degrade
from imbench.manifests.images.preprocessing import preprocess
from imbench.manifests.layouts.label_files import read_records
from imbench.progress import Progress
from imbench.protocols.protocol import Protocol
from imbench.renderers.picture import Render
from imbench.renderers.renderer import open_renderer
from imbench.storage import filling

TABLE = "data.jsonl"
_WIDEST_PAPER_MM = 1000
_FORMULAS_AT_ONCE = 20_000


@dataclass(frozen=True)
class SynthesisSettings:
    protocol: Protocol
    degradation: Degradation = field(default_factory=Degradation)
    seed: int = 0
    split: str = "test"
    jobs: int | None = None


@dataclass(frozen=True)
class Synthesized:
    rows: int
    skipped: dict[int, str]
    """By line number, why the line has no row."""


def read_formulas(path: Path) -> dict[int, str]:
    """A plain list's, or a table's, by the number of their line or row."""
    if table_suffix(path) in TABLE_SUFFIXES:
        return {row.line: row.reference() for row in read_rows(path)}
    return dict(enumerate(read_records(path), 1))


def synthesize(
    lines: Mapping[int, str], out: Path, recipe: SynthesisSettings, progress: Progress
) -> Synthesized:
    """`out` appears whole or not at all. A row's id is its line number, from 1."""
    formulas = {n: unwrap(line).strip(BLANKS) for n, line in lines.items() if line.strip()}
    with filling(out) as scratch:
        (scratch / "images").mkdir()
        skipped = _write(scratch, formulas, recipe, progress)
        if len(skipped) == len(formulas):
            causes = [f" Line {number}: {cause}" for number, cause in skipped.items()]
            raise InputError("The list has no formula that renders." + "".join(causes[:1]))
    return Synthesized(len(formulas) - len(skipped), skipped)


def _write(
    folder: Path, formulas: dict[int, str], recipe: SynthesisSettings, progress: Progress
) -> dict[int, str]:
    skipped = {}
    renders = zip(formulas.items(), _renders(list(formulas.values()), recipe), strict=True)
    with (folder / TABLE).open("w", encoding="ascii") as table:
        for done, ((number, formula), render) in enumerate(renders, 1):
            progress("render", done, len(formulas))
            if render.error or not render.visible:
                skipped[number] = render.error or "It is blank, or does not fit one page."
                continue
            # Seeded by line, so that a row's image does not depend on the other rows.
            random = np.random.default_rng([recipe.seed, number])
            clean = preprocess(Image.open(io.BytesIO(render.visible.png)))
            image = f"images/{number:06}.png"
            degrade(clean.convert("L"), recipe.degradation, random).save(folder / image)
            row = {"id": f"{number:06}", "image": image, "reference": readable(formula)}
            table.write(json.dumps({**row, "split": recipe.split}) + "\n")
    return skipped


def _renders(formulas: Sequence[str], recipe: SynthesisSettings) -> Iterator[Render]:
    """A formula that may have run off the page is set again on a wider one."""
    template = recipe.protocol.template
    width, height = template.paper_mm
    wide = replace(template, paper_mm=(max(width, _WIDEST_PAPER_MM), min(height, 297)))
    for start in range(0, len(formulas), _FORMULAS_AT_ONCE):
        sources = list(map(recipe.protocol.tex, formulas[start : start + _FORMULAS_AT_ONCE]))
        with open_renderer(template, jobs=recipe.jobs) as renderer:
            renders = dict(zip(sources, renderer.render(sources), strict=True))
        for source in filter(boxed_characters, sources):
            renders[source] = Render(None, "TeX has no glyph for one of its characters.")
        if long := [f for f, render in renders.items() if _fills(render, template.columns)]:
            with open_renderer(wide, jobs=recipe.jobs) as renderer:
                for source, render in zip(long, renderer.render(long), strict=True):
                    too_wide = _fills(render, wide.columns)
                    renders[source] = Render(None, "It is too wide.") if too_wide else render
        yield from map(renders.__getitem__, sources)


def _fills(render: Render, columns: int) -> bool:
    return render.visible is not None and render.visible.width > 0.6 * columns
