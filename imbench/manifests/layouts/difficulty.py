"""HME100K lists its easy, medium and hard rows in a folder `subset` beside the captions."""

import json
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from imbench.errors import InputError
from imbench.formats.rows import IMAGE_SUFFIX
from imbench.formats.text_files import read_lines
from imbench.manifests.dataset import Dataset
from imbench.manifests.layouts.folders import list_folder, split_word

DIFFICULTIES = ("easy", "medium", "hard")


def with_difficulties(dataset: Dataset, captions: Path) -> Dataset:
    """Give each listed row its subset.

    The digest stays the same, so that runs compare whether or not their copy had the lists.
    """
    lists = _find_lists(captions.absolute().parent)
    if not lists or any(row.subset for row in dataset.samples):
        return dataset
    listed: dict[str, str] = {}
    for difficulty, path in lists.items():
        for name in _read_names(path):
            if (other := listed.setdefault(_key(name), difficulty)) != difficulty:
                raise InputError(f"{name!r} is in both {lists[other]} and {path}. Keep it in one.")
    samples = tuple(replace(row, subset=listed.get(_key(row.name), "")) for row in dataset.samples)
    return replace(dataset, samples=samples)


def _find_lists(folder: Path) -> dict[str, Path]:
    # The captions lie beside `subset`, or in a folder for their split, as `test/test_labels.txt`.
    for home in (folder, folder.parent) if split_word(folder.name) else (folder,):
        listing = list_folder(home)
        if (name := listing.container("subset")) in listing.subfolders():
            inner = listing.inside(str(name))
            files = {level: inner.files.get(f"{level}.json") for level in DIFFICULTIES}
            return {level: inner.folder / file for level, file in files.items() if file}
    return {}


def _read_names(path: Path) -> list[str]:
    try:
        names = json.loads("".join(read_lines(path)))
    except (ValueError, RecursionError):
        names = None
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise InputError(f'{path} is not a JSON list of names, such as ["test_1", "test_2.jpg"].')
    return names


def _key(name: str) -> str:
    """A list may give a name with or without its folder and its image's ending."""
    return IMAGE_SUFFIX.sub("", PureWindowsPath(name).name)
