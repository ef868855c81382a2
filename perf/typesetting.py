"""Predictions that do not compile, or are outside the allow-list, against clean ones.

python perf/typesetting.py [ROWS] [PROTOCOL ...]

Each set of real predictions is scored by the command, with a cold cache and the protocol's metrics.
"""

import json
import sys
import tempfile
from itertools import cycle
from pathlib import Path

from measure import HELD_OUT, check, imbench, real_pairs

from imbench.protocols.protocol import load_protocol
from imbench.renderers.renderer import open_renderer
from imbench.renderers.tex.allow_list import is_allowed

Pairs = list[tuple[str, str]]
# The first four are the commonest errors of real predictions.
BREAKS = (
    r"\begin{array}{c} %s & x \end{array}",
    "{ %s",
    r"%s \frac { a } { b",
    r"%s \right)",
    "%s x ^ 1 ^ 2",
    r"\nosuch %s",
)
UNLISTED = (
    r"\def\R{x} %s \R",
    r"\newcommand{\mine}{y} \mine %s",
    r"%s \mathring{a}",
    r"%s \mbox{\textemdash}",
    r"\textcolor{black}{%s}",
)


def clean_pairs(protocol_name: str, rows: int) -> Pairs:
    protocol, pairs = load_protocol(protocol_name), real_pairs(HELD_OUT[0])[: 2 * rows]
    with open_renderer(protocol.template) as renderer:
        errors = renderer.typesetter.find_errors([protocol.tex(b) for _, b in pairs])
    clean = [(a, b) for a, b in pairs if is_allowed(b) and not errors[protocol.tex(b)]]
    return clean[:rows]


def altered(pairs: Pairs, shapes: tuple[str, ...]) -> Pairs:
    return [(a, shape % b) for (a, b), shape in zip(pairs, cycle(shapes))]


def cpu_seconds(protocol: str, pairs: Pairs) -> float:
    with tempfile.TemporaryDirectory() as name:
        rows = ({"id": str(n), "reference": a, "prediction": b} for n, (a, b) in enumerate(pairs))
        (table := Path(name) / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        files = "--predictions", table, "--data", table
        return imbench(Path(name), "score", "--protocol", protocol, *files).cpu


def meets_targets(protocol: str, rows: int) -> bool:
    pairs = clean_pairs(protocol, rows)
    clean = cpu_seconds(protocol, pairs)
    half = altered(pairs, tuple(shape for broken in BREAKS for shape in (broken, "%s")))
    broken, unlisted = (cpu_seconds(protocol, x) for x in (half, altered(pairs, UNLISTED)))
    print(f"{protocol}, {len(pairs):,} clean rows: {clean:.1f} s of CPU")
    results = [
        check("Half do not compile, over clean", broken / clean, most=2),
        check("All outside the allow-list, over clean", unlisted / clean, most=2),
    ]
    return all(results)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 4000
    met = [meets_targets(name, count) for name in sys.argv[2:] or ("icml2017", "standard")]
    sys.exit(not all(met))
