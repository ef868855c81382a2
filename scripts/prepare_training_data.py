"""Make the two datasets of perf/README.md, each a table with train, validate and test rows.

python scripts/prepare_training_data.py printed FORMULA_FOLDER IM2LATEX_SAMPLE OUT
python scripts/prepare_training_data.py handwritten CROHME OUT
"""

import argparse
import json
import random
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from imbench.manifests.dataset import Sample
from imbench.manifests.images.loading import ImageError, load_image
from imbench.manifests.layouts.label_files import read_records
from imbench.manifests.loading import load_dataset, load_splits

Tokens = list[str]

LISTS = ("tgt-val.txt", "train-first3000.formulas.norm.txt")
VALIDATION_ROWS = 200
GREEK = "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi "
GREEK += "varphi chi psi omega Gamma Delta Theta Lambda Pi Sigma Phi Psi Omega"
CLASSES = (
    list("abcdefghijklmnopqrstuvwxyz"),
    list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
    list("0123456789"),
    ["+", "-"],
    [f"\\{name}" for name in GREEK.split()],
)
CLASS_OF = {symbol: members for members in CLASSES for symbol in members}
BREAKS = {"=", "+", "-", ",", "\\quad", "\\qquad", "\\equiv"}
OPENING, CLOSING = re.compile(r"\{$|\\left(?![a-z])"), re.compile(r"\}$|\\right(?![a-z])")
# Their arguments are words or column letters, which a swap would turn into noise.
VERBATIM = re.compile(r"\\(begin|operatorname|mathrm|[hv]space|kern|label)")


def groups(tokens: Tokens) -> Iterator[tuple[int, int]]:
    """The inside of each script and of each fraction's numerator."""
    opened = []
    for i, token in enumerate(tokens):
        if token == "{":
            opened.append(i)
        elif (
            token == "}" and opened and tokens[(start := opened.pop()) - 1] in ("^", "_", "\\frac")
        ):
            yield start + 1, i


def terms(tokens: Tokens, rng: random.Random) -> Tokens:
    """A few neighbouring terms of the outermost level."""
    depth, cuts = 0, [-1]
    for i, token in enumerate(tokens):
        depth += bool(OPENING.match(token)) - bool(CLOSING.match(token))
        if depth == 0 and token in BREAKS:
            cuts.append(i)
    cuts.append(len(tokens))
    first = rng.randrange(len(cuts) - 1)
    return tokens[cuts[first] + 1 : cuts[min(first + rng.randint(1, 3), len(cuts) - 1)]]


def recombinations(formulas: Sequence[str], rng: random.Random) -> Iterator[str]:
    """Parts of formulas, with a brace group of another and some symbols swapped in their class."""
    sources = [formula.split() for formula in formulas if "\\begin" not in formula]
    donors = defaultdict(list)
    for tokens in sources:
        for start, end in groups(tokens):
            donors[tokens[start - 2]].append(tokens[start:end])
    while True:
        tokens = terms(rng.choice(sources), rng)
        if not VERBATIM.search(" ".join(tokens)):
            if places := list(groups(tokens)):
                start, end = rng.choice(places)
                tokens[start:end] = rng.choice(donors[tokens[start - 2]])
            tokens = [rng.choice(CLASS_OF.get(t, [t])) if rng.random() < 0.3 else t for t in tokens]
        if len(tokens) >= 4:
            yield " ".join(tokens)


def bare(formula: str) -> str:
    """Equal for spellings that differ only in braces and spaces."""
    return re.sub(r"[\s{}]", "", formula)


def write_table(splits: Mapping[str, Sequence[Sample]], out: Path) -> None:
    with (out / "data.jsonl").open("w", encoding="ascii") as table:
        for split, samples in splits.items():
            for row in samples:
                fields = {"id": f"{split}-{row.id}", "reference": row.reference, "split": split}
                print(json.dumps({**fields, "image": str(row.image)}), file=table)
    print({split: len(samples) for split, samples in splits.items()})


def printed(folder: Path, sample: Path, out: Path, rows: int) -> None:
    rng = random.Random(0)
    taken = {
        bare(formula)
        for path in (folder / "tgt-test.txt", sample / "formulas.norm.lst")
        for formula in read_records(path)
    }
    listed = {bare(formula): formula for name in LISTS for formula in read_records(folder / name)}
    formulas = [formula for key, formula in listed.items() if key and key not in taken]
    rng.shuffle(formulas)
    taken |= listed.keys()
    print(f"{len(formulas):,} listed formulas are in neither the test set nor the sample.")
    made = recombinations(formulas[VALIDATION_ROWS:], rng)
    while len(formulas) < rows:
        if bare(formula := next(made)) not in taken:
            taken.add(bare(formula))
            formulas.append(formula)
    (out / "formulas.txt").write_text("\n".join(formulas), encoding="utf-8")
    synth = ["data", "synth", str(out / "formulas.txt"), "--out", str(out / "renders")]
    subprocess.run([sys.executable, "-m", "imbench", *synth], check=True)
    renders = load_dataset(str(out / "renders" / "data.jsonl"), need_images=True).samples
    splits = {
        "train": [row for row in renders if int(row.id) > VALIDATION_ROWS],
        "validate": [row for row in renders if int(row.id) <= VALIDATION_ROWS],
        "test": load_dataset(str(sample), need_images=True).samples,
    }
    write_table(splits, out)


def drawn(samples: Sequence[Sample], folder: Path) -> Iterator[Sample]:
    """The rows as PNG files, so that each later run need not draw the ink again."""
    folder.mkdir()
    for number, row in enumerate(samples):
        try:
            load_image(row).convert("L").save(path := folder / f"{number:05}.png", compress_level=1)
        except ImageError as error:
            print(f"Skipped {row.id}: {error}")
        else:
            yield Sample(row.id, row.name, row.reference, row.reference, path)


def handwritten(crohme: Path, out: Path) -> None:
    # Without the published test bitmaps, which the loader prefers, both splits are drawn alike.
    (ink := out / "ink").mkdir()
    for path in [*crohme.glob("*_caption.txt"), *crohme.glob("*inkml*")]:
        (ink / path.name).symlink_to(path)
    splits = load_splits(str(ink), need_images=True)
    rows = list(drawn(splits["train"].samples, out / "train"))
    # Many people wrote each formula. All of its rows go to one side.
    formulas = sorted({bare(row.reference) for row in rows})
    share = VALIDATION_ROWS / len(rows)
    held = set(random.Random(0).sample(formulas, round(share * len(formulas))))
    parts = {
        "train": [row for row in rows if bare(row.reference) not in held],
        "validate": [row for row in rows if bare(row.reference) in held],
        "test": list(drawn(splits["test"].samples, out / "test")),
    }
    write_table(parts, out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for make, folders in (printed, ("folder", "sample", "out")), (handwritten, ("crohme", "out")):
        command = commands.add_parser(make.__name__)
        command.set_defaults(make=make)
        for name in folders:
            command.add_argument(name, type=lambda text: Path(text).resolve())
    commands.choices["printed"].add_argument("--rows", type=int, default=25_000)
    arguments = vars(parser.parse_args())
    arguments["out"].mkdir(parents=True)
    arguments.pop("make")(**arguments)


if __name__ == "__main__":
    main()
