"""The splits that are compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from imbench.errors import InputError
from imbench.manifests.dataset import Sample
from imbench.manifests.loading import load_splits
from imbench.manifests.manifest import builtin_manifests, read_manifest
from imbench.progress import Progress


@dataclass(frozen=True, eq=False)
class Part:
    """One split of one dataset."""

    data: str
    """The dataset, as the user named it."""
    split: str
    samples: tuple[Sample, ...]
    digest: str


def load_parts(data: str, progress: Progress, *, fetch_images: bool = True) -> list[Part]:
    """Every split, with its images if the dataset has any."""
    fetch = fetch_images and has_remote_images(data)
    splits = load_splits(data, need_images=fetch, progress=progress)
    return [Part(data, name, split.samples, split.digest) for name, split in splits.items()]


def choose_parts(parts: Sequence[Part], splits: str, option: str) -> list[Part]:
    """`splits` is the option's value: names between commas."""
    by_name = {part.split: part for part in parts}
    wanted = dict.fromkeys(name.strip().lower() for name in splits.split(","))
    if unknown := [name for name in wanted if name not in by_name]:
        names = ", ".join(map(repr, list(by_name)[:20]))
        raise InputError(
            f"{parts[0].data} has no split {unknown[0]!r}. Choose with {option} from: {names}."
        )
    return [by_name[name] for name in wanted]


def has_remote_images(data: str) -> bool:
    """Whether rows get their images only when they are loaded with `need_images`."""
    path = builtin_manifests().get(data) or Path(data)
    if path.suffix.lower() != ".toml" or not path.is_file():
        return False
    manifest = read_manifest(path)
    folders = (split.images or manifest.images for split in manifest.splits.values())
    return any(folder in manifest.sources for folder in folders)
