"""The bundled demo set, rendered and processed as IM2LATEX images are, on first use."""

import hashlib
from dataclasses import replace
from importlib.resources import files

from filelock import FileLock

from imbench.benchmark.data.synthesis import TABLE, Recipe, synthesize
from imbench.manifests.dataset import Dataset
from imbench.manifests.loading import load_dataset
from imbench.progress import Progress
from imbench.protocols.protocol import load_protocol
from imbench.storage import cache_dir

DEMO = "demo"


def load_data(data: str, split: str | None, *, need_images: bool, progress: Progress) -> Dataset:
    """Whatever `--data` names, the demo set included."""
    if data != DEMO:
        return load_dataset(data, split, need_images=need_images, progress=progress)
    listed = files("imbench.manifests").joinpath("demo_formulas.txt").read_bytes()
    folder = cache_dir() / "demo" / hashlib.sha256(listed).hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            recipe = Recipe(load_protocol("icml2017"))
            synthesize(listed.decode().splitlines(), folder, recipe, progress)
    return replace(load_dataset(str(folder / TABLE), split, need_images=True), name=DEMO)
