"""`imbench data`, with its commands `list`, `fetch`, `verify`, `import` and `prepare`."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from imbench.cli.options import data_argument, folder_option, json_option, parse_pairs
from imbench.cli.terminal import progress_bars, show, show_json, show_some, table
from imbench.plurals import counted

if TYPE_CHECKING:
    from imbench.manifests.dataset import Dataset


from imbench.cli.data_checks import audit, overlap, suspects
from imbench.cli.data_making import split, synth

CHANGES_SHOWN = 20

_split = click.option("--split", metavar="S", help="[default: every split]")
_PATH = click.Path(path_type=Path)


@click.command("list")
@json_option
def list_data(as_json: bool) -> None:
    """Show the built-in datasets, and how each is pinned."""
    from imbench.manifests.inventory import list_builtins

    entries = list_builtins()
    if as_json:
        show_json(entries)
    else:
        show("\n\n".join(map(_describe_builtin, entries)))


@click.command()
@data_argument
@_split
@json_option
def fetch(data: str, split: str | None, as_json: bool) -> None:
    """Download a dataset into the cache, or resume doing so, and check it."""
    from imbench.benchmark.data.demo import locate
    from imbench.manifests.inventory import fetch_splits

    with progress_bars() as progress:
        datasets = fetch_splits(locate(data, progress), split, progress)
    _present(datasets, as_json)


@click.command()
@data_argument
@_split
@json_option
def verify(data: str, split: str | None, as_json: bool) -> None:
    """Check that a dataset is still what was pinned. Exits 1 if it has changed."""
    from imbench.benchmark.data.demo import locate
    from imbench.manifests import inventory

    with progress_bars() as progress:
        verdicts = inventory.verify(locate(data, progress), split, progress)
    changed = any(verdict.status == "changed" for verdict in verdicts)
    if as_json:
        splits = {entry.pop("split"): entry for entry in map(asdict, verdicts)}
        show_json({"changed": changed, "splits": splits})
        sys.exit(int(changed))
    for verdict in verdicts:
        rows = counted(verdict.rows or 0, "row")
        size = f", {rows}, digest {verdict.digest}" if verdict.digest else ""
        show(f"{verdict.split}: {verdict.status}{size}")
        show_some(verdict.changes, CHANGES_SHOWN)
    if any(verdict.status == "not pinned" for verdict in verdicts):
        show("No digest is recorded to compare with. `imbench data import` records one.")
    sys.exit(int(changed))


@click.command("import")
@data_argument
@click.option(
    "--out",
    type=_PATH,
    metavar="FILE",
    help="A .toml file, or a folder for manifest.toml.  [default: NAME.toml]",
)
@click.option("--name", help="[default: the file's or folder's]")
@click.option("--version", help="[default: 1]")
@click.option("--licence", "--license", "licence")
@click.option("--citation")
@click.option("--target", help='The form of the references, such as "raw LaTeX".')
@click.option("--images", type=_PATH, help="Their folder or archive, if it is not found.")
@click.option(
    "--image-treatment",
    type=click.Choice(["none", "im2markup", "dark-ink"], case_sensitive=False),
    help="[default: the layout's]",
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    callback=parse_pairs,
    metavar="OURS=THEIRS",
    help="A table's name for a column, as in reference=answer.",
)
@click.option("--encoding", help="Of plain lists of formulas, such as latin-1.")
@json_option
def import_(data: str, out: Path | None, as_json: bool, **declared: Any) -> None:
    """Write a manifest that names your data, and pins it as it is now."""
    from imbench.benchmark.data.demo import locate
    from imbench.manifests.inventory import import_data

    with progress_bars() as progress:
        path, datasets = import_data(locate(data, progress), out, progress=progress, **declared)
    _present(datasets, as_json, path)


@click.command()
@click.argument("folder", type=_PATH)
@folder_option("A new folder.")
@json_option
def prepare(folder: Path, out: Path, as_json: bool) -> None:
    """Apply im2markup's preprocessing, normaliser, filter and vocabulary to a raw folder."""
    from imbench.manifests import preparing

    with progress_bars() as progress:
        prepared = preparing.prepare(folder, out, progress)
    if as_json:
        show_json(asdict(prepared))
        return
    for name, kept in prepared.kept.items():
        reasons = Counter(prepared.dropped[name].values())
        show(f"{name}: {kept:,} kept" + "".join(f", {n:,} {why}" for why, n in reasons.items()))
    show(f"Vocabulary: {counted(prepared.vocabulary, 'word')}\nFolder: {out}")


def _describe_builtin(entry: dict[str, Any]) -> str:
    counts = entry["splits"] | entry["subsets"]
    lines = {
        "rows": ", ".join(
            f"{name} {rows:,}" if rows else f"{name} not counted" for name, rows in counts.items()
        ),
        "target": entry["target"],
        "image treatment": entry["image_treatment"],
        "licence": entry["licence"],
        "pinned by": entry["pinned_by"],
        "to get it": entry["bring"],
        "on this machine": ", ".join(entry["fetched"]) or "no",
    }
    body = "".join(f"\n  {key:<17}{value}" for key, value in lines.items() if value)
    return f"{entry['name']}, version {entry['version']}{body}"


def _present(datasets: Sequence["Dataset"], as_json: bool, manifest: Path | None = None) -> None:
    from imbench.manifests.images.loading import has_image_file

    first = datasets[0]
    splits: dict[str, dict[str, Any]] = {
        dataset.split: {
            "rows": len(dataset.samples),
            "images": sum(map(has_image_file, dataset.samples)),
            "digest": dataset.digest,
            "notes": dataset.notes,
        }
        for dataset in datasets
    }
    about = {key: getattr(first, key) for key in ("name", "version", "licence", "citation")}
    if as_json:
        show_json(about | {"splits": splits} | ({"manifest": str(manifest)} if manifest else {}))
        return
    rows = [
        (name, f"{split['rows']:,}", f"{split['images']:,}", split["digest"][:16])
        for name, split in splits.items()
    ]
    show(table([("split", "rows", "images", "digest"), *rows]))
    common = [note for note in first.notes if all(note in other.notes for other in datasets)]
    own = [f"{d.split}: {note}" for d in datasets for note in d.notes if note not in common]
    if manifest and not any(split["images"] for split in splits.values()):
        own.append(
            "No image was found, so this can score predictions but cannot run a model. "
            "--column image=NAME and --images say where they are."
        )
    closing = {"Licence": first.licence, "Cite": first.citation, "Manifest": manifest}
    for line in *common, *own, *(f"{key}: {value}" for key, value in closing.items() if value):
        show(line)


@click.group(
    commands=[
        list_data,
        fetch,
        verify,
        import_,
        prepare,
        audit,
        overlap,
        suspects,
        split,
        synth,
    ]
)
def data() -> None:
    """List, fetch, import and check datasets."""
