"""Rendering a list of formulas into a dataset."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image

from imbench.benchmark.data.fonts import MathFont, in_font
from imbench.errors import InputError
from imbench.formats.reading import TABLE_SUFFIXES, read_rows
from imbench.formats.rows import table_suffix
from imbench.latex.encoding import readable
from imbench.latex.tokens import BLANKS
from imbench.latex.unicode import boxed_characters
from imbench.latex.unwrap import unwrap
from imbench.manifests.images.loading import BUCKETS, preprocess
from imbench.manifests.images.perturbations import Degradation, degrade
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
    fonts: tuple[MathFont, ...] = ()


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
        made = write_rows(scratch, formulas, {}, recipe, progress)
        if not made.rows:
            causes = [f" Line {number}: {cause}" for number, cause in made.skipped.items()]
            raise InputError("The list has no formula that renders." + "".join(causes[:1]))
    return made


def write_rows(
    folder: Path,
    formulas: Mapping[int, str],
    columns: Mapping[int, Mapping[str, object]],
    recipe: SynthesisSettings,
    progress: Progress,
    buckets: Sequence[tuple[int, int]] = BUCKETS,
) -> Synthesized:
    """Write the table and its images. `columns` has further cells for a formula's rows.

    A formula that fails in one font is left out of all, so that the subsets can be compared.
    """
    (folder / "images").mkdir()
    skipped = {}
    fonts = recipe.fonts or (None,)
    copies = zip(*(_renders(list(formulas.values()), recipe, font) for font in fonts), strict=True)
    with (folder / TABLE).open("w", encoding="ascii") as table:
        for done, (number, renders) in enumerate(zip(formulas, copies, strict=True), 1):
            progress("render", done, len(formulas))
            if cause := _failure(fonts, renders):
                skipped[number] = cause
                continue
            for font, render in zip(fonts, renders, strict=True):
                assert render.visible
                name = f"{number:06}-{font.name}" if font else f"{number:06}"
                # Seeded by line, so that a row's image does not depend on the other rows.
                random = np.random.default_rng([recipe.seed, number])
                clean = preprocess(Image.open(io.BytesIO(render.visible.png)), buckets)
                image = f"images/{name}.png"
                degrade(clean.convert("L"), recipe.degradation, random).save(folder / image)
                row = {"id": name, "image": image, "reference": readable(formulas[number])}
                more = {"split": recipe.split, **columns.get(number, {})}
                if font:
                    # A row has one `subset`. An attribute is scored as a subset too.
                    if "subset" in more:
                        more["gt_attribute"] = {"document": more["subset"]}
                    more["subset"] = font.name
                table.write(json.dumps(row | more) + "\n")
    return Synthesized((len(formulas) - len(skipped)) * len(fonts), skipped)


def _failure(fonts: Sequence[MathFont | None], renders: Sequence[Render]) -> str:
    failed = [(f, r) for f, r in zip(fonts, renders, strict=True) if r.error or not r.visible]
    if not failed:
        return ""
    font, render = failed[0]
    cause = render.error or "It is blank, or does not fit one page."
    return f"In {font.name}: {cause}" if font and len(failed) < len(fonts) else cause


def _renders(
    formulas: Sequence[str], recipe: SynthesisSettings, font: MathFont | None
) -> Iterator[Render]:
    """A formula that may have run off the page is set again on a wider one."""
    template = in_font(recipe.protocol.template, font)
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
