"""Compare the pages that are put together from glyphs with those that Ghostscript draws.

python scripts/prove_drawing.py ../shared [--ghostscript GS ...] [--documents a,b] [--share 0.1]

Each formula in the folder's files is typeset once under each protocol's preamble and in CDM's
document. Each Ghostscript then draws it both ways: from glyphs, and itself, many to a sheet. A
page that reaches an edge, or that is not the same there, is drawn whole. The exit code is 1 if any
page then differs.
"""

import argparse
import csv
import json
import os
import random
import re
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from unittest.mock import patch

from stacked_pages import draw_stacked

from imbench.metrics.cdm.colouring import colour
from imbench.metrics.cdm.documents import document
from imbench.metrics.cdm.words import NoBoxesError
from imbench.protocols.protocol import load_protocol
from imbench.renderers.drawing.drawer import Drawer, FormulaPage, pages_of
from imbench.renderers.drawing.rasterizers import Rasterizer
from imbench.renderers.picture import Render
from imbench.renderers.renderer import open_renderer
from imbench.renderers.template import Template

Stacker = Callable[[Rasterizer, list[list[FormulaPage]]], dict[str, Render]]

BATCH = 1000
# The other protocols have the preamble of `standard`.
DOCUMENTS = "icml2017,standard,latex-ocr,cdm"
FORMULA_KEYS = re.compile(r"ref|pred|gt$|formula|latex|answer|target|input_latin1|normalize")
ROW_NAME = re.compile(r"^\S+\.(?:png|jpg)\b.*|^\d+ \w+ basic$")
DELIMITED = re.compile(r"\s*(?:\$\$?|\\\[)(.*?)(?:\$\$?|\\\])\s*", re.DOTALL)


def texts_in(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from texts_in(item, str(name))
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item, key)
    elif isinstance(value, str) and FORMULA_KEYS.search(key):
        yield value


def formulas_in(path: Path) -> Iterator[str]:
    lines = path.read_text(errors="replace").split("\n")
    if path.suffix == ".json":
        yield from texts_in(json.loads("\n".join(lines), strict=False))
    elif path.suffix == ".jsonl":
        yield from texts_in([json.loads(line) for line in lines if line])
    elif path.suffix == ".csv":
        yield from texts_in(list(csv.DictReader(lines)))
    else:
        for line in lines:
            # A row of several fields starts with its name.
            yield from line.split("\t")[1:3] or [ROW_NAME.sub("", line)]


def batches(folder: Path, share: float) -> list[list[str]]:
    """Put like formulas side by side, since a document's equal pages are drawn once."""
    suffixes = ".json", ".jsonl", ".csv", ".txt", ".lst"
    texts = (t for path in folder.rglob("*") if path.suffix in suffixes for t in formulas_in(path))
    found = {(bare[1] if (bare := DELIMITED.fullmatch(t)) else t).strip() for t in texts} - {""}
    formulas = sorted(found, key=lambda formula: (re.sub(r"[ {}]", "", formula), formula))
    groups = [formulas[start : start + BATCH] for start in range(0, len(formulas), BATCH)]
    print(f"{len(formulas):,} distinct formulas", flush=True)
    return random.Random(0).sample(groups, max(1, round(share * len(groups))))


def setting(name: str) -> tuple[Template, Callable[[str], str]]:
    if name == "cdm":
        return document(), lambda formula: colour(formula).source
    protocol = load_protocol(name)
    return protocol.template, protocol.tex


def compare(
    drawer: Drawer, stack: Stacker, documents: list[list[FormulaPage]], counts: Counter[str]
) -> None:
    composed = drawer.from_glyphs([page for pages in documents for page in pages])
    counts["from glyphs"] += len(composed)
    counts["slow route"] += sum(map(len, documents)) - len(composed)
    ours = {formula: replace(render, uncropped=b"") for formula, render in composed.items()}
    distinct = [{id(p.marks): p for p in pages if p.formula in ours} for pages in documents]
    stacked = stack(drawer.rasterizer, [list(pages.values()) for pages in distinct])
    # One Ghostscript run takes all documents of which the same pages are wanted.
    runs: dict[tuple[int, ...], list[list[FormulaPage]]] = {}
    for pages in distinct:
        unsettled = (p for p in pages.values() if stacked.get(p.formula) != ours[p.formula])
        if wanted := sorted(unsettled, key=lambda page: page.number):
            runs.setdefault(tuple(page.number for page in wanted), []).append(wanted)
    for numbers, files in runs.items():
        drawn = drawer.rasterize([pages[0].pdf for pages in files], numbers)
        counts["drawn whole"] += len(drawn)
        for page, theirs in zip(chain(*files), drawn, strict=True):
            if ours[page.formula] != theirs:
                counts["different"] += 1
                print(f"Different with {drawer.rasterizer.version}: {page.formula!r}")


def prove(name: str, groups: list[list[str]], programs: list[str], *, alone: bool) -> bool:
    template, source_of = setting(name)
    with ExitStack() as stack:
        drawers: dict[Drawer, Counter[str]] = {}
        for program in programs:
            with patch.dict(os.environ, PATH=f"{Path(program).parent}:{os.environ['PATH']}"):
                batch = stack.enter_context(open_renderer(template)).batch_renderer
            drawers[batch.drawer] = Counter(different=0)
        stacker = partial(draw_stacked, batch.typesetter.launcher, colour=template.colour)
        for done, group in enumerate(groups, 1):
            sources = []
            for formula in group:
                with suppress(NoBoxesError):
                    sources.append(source_of(formula))
            sources = [s for s in dict.fromkeys(sources) if len(s) <= template.max_characters]
            with ExitStack() as files:
                shared = files.enter_context(batch.typesetter.together(sources))
                rest = [source for source in sources if source not in shared.errors]
                lone = files.enter_context(batch.typesetter.apart(rest if alone else []))
                documents = [pages_of(typeset) for typeset in shared.documents + lone.documents]
                for drawer, counts in drawers.items():
                    counts["no page"] += len(sources) - sum(map(len, documents))
                    compare(drawer, stacker, documents, counts)
            if done % 10 == 0 or done == len(groups):
                for drawer, counts in drawers.items():
                    progress = f"{name}, {drawer.rasterizer.version}, {done}/{len(groups)} batches"
                    print(f"{progress}: {dict(counts)}", flush=True)
    return all(drawer.uses_glyphs and not counts["different"] for drawer, counts in drawers.items())


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ghostscript", nargs="+", default=[shutil.which("gs")])
    parser.add_argument("--documents", default=DOCUMENTS)
    parser.add_argument("--share", type=float, default=1, help="take this share, at random")
    parser.add_argument(
        "--no-lone", action="store_true", help="skip those that need a TeX run each"
    )
    asked = parser.parse_args()
    groups = batches(asked.folder, asked.share)
    names, alone = asked.documents.split(","), not asked.no_lone
    results = [prove(name, groups, asked.ghostscript, alone=alone) for name in names]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
