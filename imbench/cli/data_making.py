"""`imbench data split` and `synth`, which make new datasets."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from imbench.cli.options import (
    complete_protocols,
    data_argument,
    folder_option,
    jobs_option,
    json_option,
    no_images_option,
    table_options,
)
from imbench.cli.terminal import progress_bars, say, show, show_json, show_some, table
from imbench.plurals import counted
from imbench.storage import require_empty

_SHARE = re.compile(r"\s*([\w-]+)\s*=\s*([0-9]{0,9}\.?[0-9]{1,9})\s*%?\s*")
_SHOWN_REPEATS = 20


def _parse_shares(_: click.Context, __: click.Parameter, given: str) -> dict[str, float]:
    shares: dict[str, float] = {}
    for item in given.split(","):
        found = _SHARE.fullmatch(item.lower())
        if not (found and float(found[2])):
            raise click.BadParameter(f"{item!r} is not NAME=SHARE with a share above 0.")
        if found[1] in shares:
            raise click.BadParameter(f"{found[1]} is given twice.")
        shares[found[1]] = float(found[2])
    return shares


@click.command()
@data_argument
@folder_option("A new or empty folder.")
@click.option(
    "--shares",
    default="train=80,validate=10,test=10",
    show_default=True,
    callback=_parse_shares,
    metavar="NAME=SHARE,...",
)
@click.option("--seed", type=int, default=0, show_default=True)
@no_images_option
@table_options
@json_option
def split(
    data: str,
    out: Path,
    shares: dict[str, float],
    seed: int,
    no_images: bool,
    columns: tuple[tuple[str, str], ...],
    encoding: str | None,
    as_json: bool,
) -> None:
    """Deal all of a dataset's rows into new splits, keeping duplicates together."""
    from imbench.benchmark.data.demo import load_all
    from imbench.manifests import splitting
    from imbench.manifests.describing import TableOptions
    from imbench.manifests.overlap.groups import find_overlap, gaps, require_images
    from imbench.manifests.overlap.parts import without_images

    require_empty(out)
    with progress_bars() as progress:
        tables = TableOptions(columns, encoding)
        parts = load_all(data, progress, fetch_images=not no_images, options=tables)
        found = find_overlap(without_images(parts) if no_images else parts, progress)
        require_images(found)
        plan = splitting.plan_splits(found, shares, seed)
        splitting.write_splits(plan, out, progress)

    if as_json:
        kept = {name: [row.id for row in plan.kept if row.split == name] for name in shares}
        dropped = list(splitting.dropped_records(plan))
        show_json({"data": str(out / splitting.TABLE), "kept": kept, "dropped": dropped})
    else:
        sizes = Counter(row.split for row in plan.kept)
        groups = Counter(name for name, _ in {(row.split, row.group) for row in plan.kept})
        rows = [(name, f"{sizes[name]:,}", f"{groups[name]:,}") for name in shares]
        show(table([("split", "rows", "groups"), *rows]))
        show(f"\nKept {counted(len(plan.kept), 'row')}: {out / splitting.TABLE}")
        show(f"Dropped {counted(len(plan.dropped), 'exact repeat')}: {out / splitting.DROPPED}")
        repeats = [f"{r.sample.id} ({r.part.split}) repeats {kept.id}" for r, kept in plan.dropped]
        show_some(repeats, _SHOWN_REPEATS)
    for gap in gaps(found):
        say(gap)


_SHOWN_SKIPPED = 10


def _amount(name: str, least: float, most: float, meaning: str) -> Callable[..., Any]:
    def parse(_: click.Context, __: click.Parameter, text: str | None) -> tuple[float, ...] | None:
        if text is None:
            return None
        try:
            ends = sorted(map(float, text.split(":", 1)))
        except ValueError:
            raise click.BadParameter("write a number, or a range such as 1:2.") from None
        if not all(least <= end <= most for end in ends):
            raise click.BadParameter(f"must be from {least:g} to {most:g}.")
        return ends[0], ends[-1]

    return click.option(f"--{name}", callback=parse, metavar="A[:B]", help=meaning)


@click.command()
@click.argument("source", type=click.Path(path_type=Path))
@folder_option()
@click.option(
    "--inline", is_flag=True, help="Add a document's inline formulas, but not short ones."
)
@click.option(
    "--fonts",
    metavar="NAME,...",
    help="Render each formula in each of: computer-modern, times, palatino, sans, euler. Or all.",
)
@click.option(
    "--protocol",
    shell_complete=complete_protocols,
    help="Whose preamble to use.  [default: standard for a document, icml2017 for a list]",
)
@click.option("--split", default="test", show_default=True, help="The rows' split.")
@_amount("scale", 0.1, 4, "A factor on the usual 100 dpi.")
@_amount("rotate", -180, 180, "Degrees, anticlockwise.")
@_amount("blur", 0, 20, "A Gaussian's deviation, in pixels.")
@_amount("noise", 0, 255, "A Gaussian's deviation, in grey levels.")
@_amount("jpeg", 1, 100, "The quality of a JPEG round trip.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@jobs_option
@json_option
def synth(
    source: Path,
    out: Path,
    inline: bool,
    fonts: str | None,
    protocol: str | None,
    split: str,
    seed: int,
    jobs: int | None,
    as_json: bool,
    **amounts: Any,
) -> None:
    """Render the formulas of a LaTeX document, or a list of formulas, into a dataset.

    SOURCE is a .tex file, a folder, an arXiv source archive, a table, or a list with one formula
    on each line. Each image gets the amount A, or one drawn from the range A:B.
    """
    from imbench.benchmark.data.documents import holds_documents, synthesize_documents
    from imbench.benchmark.data.fonts import choose_fonts
    from imbench.benchmark.data.synthesis import TABLE, SynthesisSettings, read_formulas, synthesize
    from imbench.manifests.images.perturbations import Degradation
    from imbench.protocols.protocol import load_protocol

    is_document = holds_documents(source)
    if inline and not is_document:
        raise click.UsageError(f"--inline is for a document, and {source} is a list of formulas.")
    recipe = SynthesisSettings(
        load_protocol(protocol or ("standard" if is_document else "icml2017")),
        Degradation(invert=False, **amounts),
        seed,
        split,
        jobs,
        () if fonts is None else choose_fonts(fonts),
    )
    if is_document:
        with progress_bars() as progress:
            result = synthesize_documents(source, out, recipe, progress, inline=inline)
        rows, details = result.rows, result.summary()
        for note in result.notes:
            say(note)
        lines = result.describe()
    else:
        with progress_bars() as progress:
            made = synthesize(read_formulas(source), out, recipe, progress)
        rows, details = made.rows, {"skipped": made.skipped}
        lines = [f"Skipped {source}, line {n}: {why}" for n, why in made.skipped.items()]
    if as_json:
        show_json({"data": str(out / TABLE), "n": rows, **details})
        return
    show_some(lines, len(lines) if is_document else _SHOWN_SKIPPED)
    show(f"{counted(rows, 'row')}. Use them with --data {out / TABLE}")
