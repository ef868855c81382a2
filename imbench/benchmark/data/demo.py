"""The bundled demo set is rendered and processed as IM2LATEX images are, on first use."""

import hashlib
from dataclasses import replace
from importlib.resources import files

from imbench.benchmark.data.synthesis import TABLE, SynthesisSettings, synthesize
from imbench.manifests.dataset import Dataset
from imbench.manifests.describing import NO_OPTIONS, Data, TableOptions
from imbench.manifests.loading import load_dataset, load_splits
from imbench.manifests.manifest import DEMO
from imbench.manifests.overlap.parts import DatasetSplit, load_parts
from imbench.manifests.sources.fetching import locked
from imbench.manifests.unlabelled import load_with_or_without_labels
from imbench.progress import Progress
from imbench.protocols.protocol import load_protocol
from imbench.storage import cache_dir


def load_data(
    data: Data,
    split: str | None,
    *,
    need_images: bool,
    progress: Progress,
    options: TableOptions = NO_OPTIONS,
    need_labels: bool = True,
) -> Dataset:
    """Load one split of whatever `--data` names."""
    place = locate(data, progress) if isinstance(data, str) else data
    load = load_dataset if need_labels else load_with_or_without_labels
    dataset = load(place, split, need_images=need_images, progress=progress, options=options)
    return replace(dataset, name=DEMO) if data == DEMO else dataset


def load_all(
    data: Data, progress: Progress, *, fetch_images: bool = True, options: TableOptions = NO_OPTIONS
) -> list[DatasetSplit]:
    """Load every split of whatever `--data` names."""
    if not isinstance(data, str):
        splits = load_splits(data, need_images=False).values()
        return [
            DatasetSplit(split.name, split.split, split.samples, split.digest) for split in splits
        ]
    parts = load_parts(locate(data, progress), progress, fetch_images=fetch_images, options=options)
    return [replace(part, data=data) for part in parts]


def locate(data: str, progress: Progress) -> str:
    """Return the demo set's table. Any other name stands for itself."""
    if data != DEMO:
        return data
    listed = files("imbench.manifests").joinpath("demo_formulas.txt").read_bytes()
    folder = cache_dir() / "demo" / hashlib.sha256(listed).hexdigest()[:16]
    with locked(folder):
        if not folder.exists():
            recipe = SynthesisSettings(load_protocol("icml2017"))
            synthesize(dict(enumerate(listed.decode().splitlines(), 1)), folder, recipe, progress)
    return str(folder / TABLE)
