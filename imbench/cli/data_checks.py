"""`imbench data audit`, `overlap` and `suspects`, which look for faults in a dataset."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from imbench.cli.options import (
    complete_datasets,
    complete_metrics,
    complete_protocols,
    data_argument,
    jobs_option,
    json_option,
    no_images_option,
    page_option,
    table_options,
)
from imbench.cli.terminal import progress_bars, say, show, show_json, show_some, table
from imbench.plurals import counted

if TYPE_CHECKING:
    from imbench.benchmark.store.stored_run import StoredRun
    from imbench.manifests.overlap.groups import Group, Overlap


_SHOWN_FAULTS = 10


@click.command()
@data_argument
@click.option("--split", metavar="S", help="[default: test]")
@click.option(
    "--protocol",
    shell_complete=complete_protocols,
    metavar="P",
    help="[default: icml2017 for IM2LATEX data, else standard]",
)
@click.option(
    "--metrics",
    shell_complete=complete_metrics,
    metavar="A,B",
    help="For the ceiling.  [default: the protocol's]",
)
@click.option("--no-images", is_flag=True, help="Neither fetch nor check the images.")
@jobs_option
@json_option
def audit(
    data: str,
    split: str | None,
    protocol: str | None,
    metrics: str | None,
    no_images: bool,
    jobs: int | None,
    as_json: bool,
) -> None:
    """List a dataset's faulty rows, and what a perfect model could score."""
    from imbench.benchmark.data import audit as auditing
    from imbench.benchmark.data.demo import load_data
    from imbench.manifests.manifest import builtin_manifests
    from imbench.metrics.catalog import find_metrics
    from imbench.protocols.protocol import load_protocol
    from imbench.scoring.scorer import Scorer

    with progress_bars() as progress:
        fetch_images = not no_images and data in builtin_manifests()
        dataset = load_data(data, split, need_images=fetch_images, progress=progress)
        default = "icml2017" if dataset.samples[0].render_verbatim else "standard"
        recipe = load_protocol(protocol or default)
        usual = [*recipe.metrics, *find_metrics("compile_rate")]
        chosen = find_metrics(usual if metrics is None else metrics.split(","))
        images = not no_images and any(sample.image for sample in dataset.samples)
        found = auditing.audit(dataset, Scorer(recipe, chosen, jobs=jobs), progress, images=images)

    rows = len(dataset.samples)
    if as_json:
        about = {"dataset": dataset.name, "split": dataset.split, "digest": dataset.digest}
        show_json({**about, "protocol": recipe.name, "n": rows, **asdict(found)})
        return
    show(f"{dataset.name} ({dataset.split}, {counted(rows, 'row')}), protocol {recipe.name}\n")
    for kind, label in auditing.KINDS.items():
        faults = found.faults.get(kind)
        show(f"{label}: {'not checked' if faults is None else f'{len(faults):,}'}")
        show_some([f"{fault.id}  {fault.detail}" for fault in faults or ()], _SHOWN_FAULTS)
    show("\nA model that writes every reference exactly would score:")
    show(table([("metric", "ceiling"), *((k, f"{v:.2f}%") for k, v in found.ceiling.items())]))


_SHOWN_PAIRS = 20


@click.command()
@click.argument("first", shell_complete=complete_datasets, metavar="D")
@click.argument("second", shell_complete=complete_datasets, metavar="[D2]", required=False)
@click.option("--split", metavar="A,B", help="The splits of D to compare.  [default: all]")
@click.option("--split2", metavar="A,B", help="The splits of D2.  [default: all]")
@no_images_option
@table_options
@page_option("overlap")
@json_option
def overlap(
    first: str,
    second: str | None,
    split: str | None,
    split2: str | None,
    no_images: bool,
    columns: tuple[tuple[str, str], ...],
    encoding: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    """Find rows shared within and between splits, or between two datasets. Exits 1 on a leak."""
    from imbench.benchmark.data.demo import load_all
    from imbench.manifests.describing import TableOptions
    from imbench.manifests.overlap.groups import find_overlap, gaps, lost_images, require_images
    from imbench.manifests.overlap.parts import (
        DatasetSplit,
        choose_parts,
        require_splits,
        without_images,
    )
    from imbench.reports.data_checks import overlap_verdict, write_overlap_report
    from imbench.reports.writing import new_page_path

    if split2 is not None and second is None:
        raise click.UsageError("--split2 needs a second dataset.")
    page, tables = new_page_path(out, "overlap"), TableOptions(columns, encoding)
    parts: list[DatasetSplit] = []
    with progress_bars() as progress:
        for data, splits, option in (first, split, "--split"), (second, split2, "--split2"):
            if data is not None:
                loaded = load_all(data, progress, fetch_images=not no_images, options=tables)
                parts += loaded if splits is None else choose_parts(loaded, splits, option)
        require_splits(parts)
        found = find_overlap(without_images(parts) if no_images else parts, progress)
    require_images(found)
    write_overlap_report(found, page)
    if as_json:
        show_json([_group_record(group) for group in found.groups])
    else:
        _show_overlap(found)
    (say if as_json else show)("\n".join([overlap_verdict(found), *gaps(found), f"Page: {page}"]))
    sys.exit(1 if found.has_leak else 2 if len(parts) > 1 and lost_images(found) else 0)


def _group_record(group: "Group") -> dict[str, Any]:
    rows = [{"data": r.part.data, "split": r.part.split, "id": r.sample.id} for r in group.rows]
    return {"kind": group.kind, "leak": group.is_leak, "rows": rows}


def _show_overlap(found: "Overlap") -> None:
    from imbench.manifests.overlap.groups import tallies
    from imbench.reports.data_checks import overlap_heading, overlap_scope

    show(f"{overlap_scope(found)}\n")
    for tally in tallies(found):
        show(f"{'LEAK  ' if tally.is_leak else ''}{overlap_heading(found, tally)}")
        show_some([f"{a.sample.id}  {b.sample.id}" for a, b in tally.pairs], _SHOWN_PAIRS)
        show()


_SHOWN_SUSPECTS = 10
_SHOWN_CHARACTERS = 160


@click.command()
@click.argument(
    "folders", metavar="RUN...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option(
    "--protocol", metavar="FILE", help="For unlabelled runs: their protocol, if your own."
)
@page_option("suspects")
@json_option
def suspects(
    folders: tuple[Path, ...], protocol: str | None, out: Path | None, as_json: bool
) -> None:
    """Rank the rows where models agree against the label, on a page that saves errata.

    For two unlabelled runs, list the rows where they differ, on a page that saves labels.
    """
    from imbench.benchmark.store.stored_run import load_run
    from imbench.comparing.suspects import find_suspects
    from imbench.reports import data_checks
    from imbench.reports.writing import new_page_path

    page = new_page_path(out, "suspects")
    runs = list(map(load_run, folders))
    if any(run.summary.unlabelled for run in runs):
        _list_disagreements(runs, protocol, page, as_json=as_json)
        return
    found = find_suspects(runs)
    notes = data_checks.write_suspects(found, page)
    names, tell = data_checks.run_names(found.runs), say if as_json else show
    tell("\n".join(data_checks.suspect_sentences(found)))
    if as_json:
        show_json([data_checks.suspect_record(row, names) for row in found.rows])
    elif found.rows:
        lines = [
            f"{row.id}\n    label  {_short(row.label)}\n    rival  {_short(row.rival[0].formula)}"
            for row in found.rows
        ]
        show()
        show_some(lines, _SHOWN_SUSPECTS)
        show()
    tell("\n".join([*notes, f"Page: {page}"]))


def _list_disagreements(
    runs: list["StoredRun"], protocol: str | None, page: Path, *, as_json: bool
) -> None:
    from imbench.comparing.disagreements import find_disagreements
    from imbench.reports import data_checks
    from imbench.reports.comparison_text import disagreement_sentence

    if len(runs) != 2 or not all(run.summary.unlabelled for run in runs):
        raise click.UsageError("Give runs that have references, or exactly two that have none.")
    found = find_disagreements(runs[0], runs[1], protocol)
    notes, tell = data_checks.write_disagreements(found, page), say if as_json else show
    tell(disagreement_sentence(found))
    if as_json:
        show_json([data_checks.disagreement_record(row) for row in found.rows])
    elif found.rows:
        lines = [
            f"{row.id}\n    A  {_short(row.formulas[0])}\n    B  {_short(row.formulas[1])}"
            for row in found.rows
        ]
        show()
        show_some(lines, _SHOWN_SUSPECTS)
        show("\nLabel them from the top of the page, then give `imbench compare` the --labels.")
    tell("\n".join([*notes, f"Page: {page}"]))


def _short(formula: str) -> str:
    text = " ".join(formula.split())
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]} ..."
