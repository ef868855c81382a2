"""A row's official label graph is in a `symLg` folder beside its captions, or in its InkML."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from imbench.errors import InputError
from imbench.formats.rows import IMAGE_SUFFIX
from imbench.latex.label_graph import LabelGraph, lg_graph, mathml_graph
from imbench.manifests.dataset import Sample
from imbench.manifests.digests import content_digest
from imbench.manifests.images.inkml import INK_SUFFIX, read_ink
from imbench.manifests.sources.dataset_files import DatasetFiles
from imbench.manifests.unicode_names import composed
from imbench.storage import read_bytes

FOLDER = "symLg"
MAX_GRAPH_BYTES = 1 << 20


def with_graph_files(data_files: DatasetFiles, split: str, rows: list[Sample]) -> list[Sample]:
    """Give each row the file that may hold its graph. Only a graph metric reads that file."""
    layout = data_files.manifest.layout
    if layout not in ("captions", "inkml", "table"):
        return rows
    graphs = {} if layout == "inkml" else _graph_files(data_files, split)

    def with_file(row: Sample) -> Sample:
        name = composed(IMAGE_SUFFIX.sub("", PureWindowsPath(row.name).name)) if graphs else ""
        path = graphs.get(name) or _ink_file(row, layout)
        return replace(row, graph_file=path) if path else row

    return list(map(with_file, rows))


def _graph_files(data_files: DatasetFiles, split: str) -> dict[str, Path]:
    manifest = data_files.manifest
    listed = manifest.splits[split].file
    folders = []
    if manifest.root in manifest.sources:
        # Only the parts of a fetched archive that are asked for are unpacked.
        with suppress(InputError):
            folders = [data_files.file((Path(listed).parent / FOLDER).as_posix())]
    elif listed not in manifest.sources:
        folders = list(data_files.file(listed).parent.glob("[sS][yY][mM][lL][gG]"))
    return {composed(path.stem): path for folder in folders for path in folder.glob("*.[lL][gG]")}


def _ink_file(row: Sample, layout: str) -> Path | None:
    if not row.image or row.crop:
        return None
    if row.image.suffix.lower() == INK_SUFFIX:
        return row.image if row.image.is_file() else None
    # CROHME's bitmaps may lie beside the InkML that they were drawn from.
    beside = row.image.parent / f"{row.image.stem}{INK_SUFFIX}"
    return beside if layout == "captions" and beside.is_file() else None


def official_graph(row: Sample) -> LabelGraph | None:
    """Read a row's official graph. Without one, the graph of its label is the truth."""
    if not (path := row.graph_file):
        return None
    try:
        if _source(path) == "symlg":
            text = read_bytes(path, MAX_GRAPH_BYTES).decode("utf-8-sig", "replace")
            graph = lg_graph(text.splitlines())
        else:
            graph = _ink_graph(path)
    except ValueError as error:
        raise InputError(f"{path} gives no label graph: {error}. Mend or remove it.") from error
    return graph if graph.symbols else None


def _ink_graph(path: Path) -> LabelGraph:
    try:
        root = read_ink(path).root
    except InputError:  # The dataset's notes already name such a file.
        return LabelGraph()
    labels = {
        link.get("href", ""): label.strip()
        for group in root.iterfind(".//{*}traceGroup")
        for link in group.findall("{*}annotationXML[@href]")
        if (label := group.findtext("{*}annotation"))
    }
    math = root.find("{*}annotationXML/{*}math")
    return LabelGraph() if math is None else mathml_graph(math, labels)


def _source(path: Path) -> str:
    return "mathml" if path.suffix.lower() == INK_SUFFIX else "symlg"


def truth_fields(rows: Sequence[Sample], graphs: Sequence[LabelGraph | None]) -> dict[str, str]:
    """Give the fields of a signature that say where the graphs came from, and which they are.

    Several sources are written with their rows, as in `mathml=985,label=1`.
    """
    official = [(row, graph) for row, graph in zip(rows, graphs, strict=True) if graph]
    if not official:
        return {"truth": "label"}
    counts = Counter(sorted(_source(row.graph_file or Path()) for row, _ in official))
    counts += Counter(label=len(rows) - len(official))
    sources = [f"{name}={n}" if len(counts) > 1 else name for name, n in counts.items()]
    digest = content_digest(
        (row.id, *sorted(map(" ".join, symbols)), *sorted(f"{a} {b} {r}" for (a, b), r in edges))
        for row, (symbols, edges) in official
    )
    return {"truth": ",".join(sources), "graphs": digest[:16]}


def rows_by_source(fields: Iterable[tuple[str, str]], n: int) -> dict[str, int]:
    """Read back, from a signature on `n` rows, how many have their graph from each source."""
    parts = re.findall(r"([a-z]+)(?:=([0-9]{1,12}))?", dict(fields).get("truth", ""))
    return {source: int(rows or n) for source, rows in parts}
