"""Near-duplicates planted among 10,000 rendered formulas, and the cost of ten times the rows.

python perf/overlap.py [FORMULAS]
"""

import io
import json
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations, cycle
from pathlib import Path

from measure import REFERENCES, Cost, check, imbench
from PIL import Image, ImageOps

from imbench.latex.tree import read_tree
from imbench.manifests.images.loading import preprocess
from imbench.protocols.protocol import load_protocol
from imbench.renderers.renderer import open_renderer

Entry = tuple[str, str, bytes]
"""An id, a formula and an image file. Copies share the part of the id before a hyphen."""

SMOOTH = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)
BLOCKY = (Image.Resampling.BOX, Image.Resampling.NEAREST)
CHANGES = ("scale", "jpeg", "pad", "scale+jpeg", "pad+scale+jpeg", "blocky scale")
KNOWN_MISS = "pad+blocky scale"
"""Planted and shown, but outside the recall's target."""
SYMBOLS = "abcdefghijklmnopqrstuvwxyz0123456789+-="
chance = random.Random(1)


def rendered(formulas: list[str], count: int, known: set[object]) -> dict[str, bytes]:
    """The first `count` whose tree and picture are not yet `known`, as IM2LATEX images."""
    protocol, images = load_protocol("icml2017"), dict[str, bytes]()
    with open_renderer(protocol.template) as renderer:
        renders = renderer.render(map(protocol.tex, formulas))
    for formula, render in zip(formulas, renders, strict=True):
        picture, tree = render.visible, read_tree(formula)
        if picture and len(images) < count and known.isdisjoint({tree, picture.digest}):
            known |= {tree, picture.digest}
            images[formula] = saved(preprocess(opened(picture.png)).convert("L"))
    return images


def opened(file: bytes) -> Image.Image:
    return Image.open(io.BytesIO(file))


def saved(image: Image.Image, quality: int | None = None) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG" if quality else "PNG", quality=quality, compress_level=1)
    return file.getvalue()


def copied(file: bytes, change: str) -> bytes:
    image = opened(file)
    if "pad" in change:
        left, top, right, bottom = (chance.randrange(1, 40) for _ in range(4))
        image = ImageOps.expand(image, (left, top, right, bottom), "white")
    if "scale" in change:
        scale = 2 ** chance.uniform(-1, 1)
        method = chance.choice(BLOCKY if "blocky" in change else SMOOTH)
        image = image.resize((round(image.width * scale), round(image.height * scale)), method)
    return saved(image, chance.randint(40, 95) if "jpeg" in change else None)


def with_one_symbol_changed(formula: str) -> str:
    tokens = formula.split()
    if places := [i for i, token in enumerate(tokens) if len(token) == 1 and token in SYMBOLS]:
        place = chance.choice(places)
        tokens[place] = chance.choice(SYMBOLS.replace(tokens[place], ""))
    return " ".join(tokens)


def overlap(entries: Iterable[Entry]) -> tuple[Cost, list[list[str]]]:
    """The command's cost, and the groups of ids that it finds to have the same image."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "data.jsonl").open("w") as table:
            for row, formula, file in entries:
                (folder / row).write_bytes(file)
                split = "test" if "-" in row else "train"
                record = {"id": row, "image": row, "reference": formula, "split": split}
                print(json.dumps(record), file=table)
        cost = imbench(folder, "data", "overlap", "data.jsonl", "--json")
        output = (folder / "output.txt").read_text()
    # A leak and a crash both exit 1.
    if "\n[" not in output:
        sys.exit(output[-3000:])
    groups = json.JSONDecoder().raw_decode(output, output.index("\n[") + 1)[0]
    images = (group for group in groups if group["kind"] in ("bytes", "pixels", "near"))
    return cost, [[row["id"] for row in group["rows"]] for group in images]


def accuracy(originals: dict[str, bytes], twins: dict[str, bytes]) -> list[bool]:
    entries = [(str(i), *item) for i, item in enumerate(originals.items())]
    planted = {}
    changes = cycle((*CHANGES, KNOWN_MISS))
    for row, formula, file in chance.sample(entries, len(entries) * 14 // 100):
        planted[row] = next(changes)
        entries.append((f"{row}-copy", formula, copied(file, planted[row])))
    for i, (formula, file) in enumerate(twins.items()):
        changed = copied(file, chance.choice(CHANGES)) if i % 2 else file
        entries.append((f"twin{i}-", formula, changed))
    pairs = {pair for group in overlap(entries)[1] for pair in combinations(sorted(group), 2)}
    found = Counter(planted[a] for a, b in pairs if b == f"{a}-copy")
    totals = Counter(planted.values())
    print(f"{len(originals):,} formulas, and {len(twins):,} that differ from one in one symbol")
    print("Found:", ", ".join(f"{c} {found[c]} of {total}" for c, total in totals.items()))
    print(f"False pairs: {len(pairs) - found.total()} of {len(pairs)}")
    recall = sum(found[change] for change in CHANGES) / sum(totals[change] for change in CHANGES)
    return [
        check("Precision, %", 100 * found.total() / len(pairs), least=99),
        check("Recall, %", 100 * recall, least=95),
    ]


def spliced(originals: dict[str, bytes], count: int) -> Iterator[Entry]:
    """The left half of one formula and the right half of another. Every 20th row is a copy."""
    items, file, formula = list(originals.items()), b"", ""
    for i in range(count):
        if i % 20 == 19:
            yield f"{i - 1}-copy", formula, copied(file, chance.choice(CHANGES))
            continue
        (start, left), (end, right) = chance.sample(items, 2)
        a, b = opened(left), opened(right)
        a, b = a.crop((0, 0, a.width // 2, a.height)), b.crop((b.width // 2, 0, *b.size))
        image = Image.new("L", (a.width + b.width, max(a.height, b.height)), "white")
        image.paste(a)
        image.paste(b, (a.width, 0))
        formula, file = start[: len(start) // 2] + end[len(end) // 2 :], saved(image)
        yield str(i), formula, file


def main(count: int) -> bool:
    formulas = [json.loads(line)["reference"] for line in REFERENCES.read_text().splitlines()]
    known: set[object] = set()
    originals = rendered(formulas[: count * 11 // 10], count, known)
    edited = map(with_one_symbol_changed, chance.sample(list(originals), count * 11 // 100))
    results = accuracy(originals, rendered(list(edited), count // 10, known))
    # The small run comes before and after, since the machine's speed drifts.
    before, large, after = (overlap(spliced(originals, count * n))[0] for n in (1, 10, 1))
    print(f"CPU: {before.cpu:.1f} s and {after.cpu:.1f} s for {count:,} rows")
    print(f"CPU: {large.cpu:.1f} s for {10 * count:,} rows")
    ratio = 2 * large.cpu / (before.cpu + after.cpu)
    results.append(check("CPU for ten times the rows", ratio, most=12))
    results.append(check("Peak memory, MB", large.megabytes, most=2000))
    return all(results)


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000))
