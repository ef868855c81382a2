"""Compare what shared and warm TeX runs give with what each formula gives in a run of its own.

python scripts/prove_sharing.py ../shared [--documents a,b] [--share 0.1]

Of the formulas in the folder's files it takes all that have an error or an unlisted command, and
some clean ones to stand between them. It also names those at which a run with no sandbox stops.
The exit code is 1 if there is one, or if any error or picture differs.
"""

import argparse
import random
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

from prove_drawing import BATCH, DOCUMENTS, batches, setting

from imbench.errors import SetupError
from imbench.metrics.cdm.words import NoBoxesError
from imbench.renderers.renderer import BatchRenderer, open_renderer
from imbench.renderers.tex.allow_list import is_allowed

CLEAN_SHARE = 0.01


def chosen(name: str, groups: list[list[str]], batch: BatchRenderer) -> list[str]:
    template, source_of = setting(name)
    chance, found = random.Random(0), []
    for group in groups:
        sources = set()
        for formula in group:
            with suppress(NoBoxesError):
                sources.add(source_of(formula))
        short = sorted(source for source in sources if len(source) <= template.max_characters)
        errors = batch.typesetter.find_errors(short)
        found += [
            s for s in short if errors[s] or not is_allowed(s) or chance.random() < CLEAN_SHARE
        ]
    found = list(dict.fromkeys(found))
    chance.shuffle(found)
    return found


def compare(batch: BatchRenderer, formulas: list[str], counts: Counter[str]) -> None:
    shared, errors = batch.together(formulas), batch.typesetter.find_errors(formulas)
    for formula, lone in batch.apart(formulas).items():
        counts["formulas"] += 1
        counts["with an error"] += bool(lone.error)
        counts["shared a run"] += formula in shared
        if shared.get(formula, lone) != lone or (
            errors[formula] != lone.error and not lone.undrawn
        ):
            counts["different"] += 1
            print(f"Different: {formula!r}")
        if formula not in shared:
            try:
                batch.typesetter.file_guard.check(formula)
            except SetupError as error:
                counts["need a sandbox"] += 1
                print(error)


def prove(name: str, groups: list[list[str]]) -> bool:
    counts = Counter({"different": 0, "need a sandbox": 0})
    with open_renderer(setting(name)[0]) as renderer:
        formulas = chosen(name, groups, renderer.batch_renderer)
        for start in range(0, len(formulas), BATCH):
            compare(renderer.batch_renderer, formulas[start : start + BATCH], counts)
            print(f"{name}, of {len(formulas):,}: {dict(counts)}", flush=True)
    return not counts["different"] and not counts["need a sandbox"]


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--documents", default=DOCUMENTS)
    parser.add_argument("--share", type=float, default=1, help="take this share, at random")
    asked = parser.parse_args()
    groups = batches(asked.folder, asked.share)
    results = [prove(name, groups) for name in asked.documents.split(",")]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
