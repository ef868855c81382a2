"""Find the image files that a table names, where people wrote the names by hand."""

import os
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from imbench.errors import InputError
from imbench.formats.rows import IMAGE_SUFFIX
from imbench.manifests.dataset import Sample
from imbench.manifests.unicode_names import composed

_NAMES_TRIED = 100
_FOLDERS_SEARCHED = 300
_DEEPEST = 3
_IMAGE_WORD = re.compile(r"(image|img|pic|picture|photo|scan|png|jpg|crop|page)s?$", re.IGNORECASE)


class NoImagesError(InputError):
    """A table's images are not where imbench looked. They seem to be in `folder`."""

    def __init__(self, cause: str, folder: Path) -> None:
        super().__init__(f"{cause} They seem to be in {folder}: name that folder with --images.")
        self.folder = folder


class _LooseFinder:
    """This forgives letter case and a missing suffix. It lists each folder at most once."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, folder: Path, name: Path) -> Path | None:
        """Return the file that `name` means, or None unless exactly one fits."""
        if os.path.isfile(folder / name):  # noqa: PTH113 (Path.is_file raises on a long name.)
            return folder / name
        for part in name.parent.parts:
            fits = [part] if os.path.isdir(folder / part) else self._fits(folder, part)  # noqa: PTH112
            if len(fits) != 1:
                return None
            folder /= fits[0]
        files = [folder / fit for fit in self._fits(folder, name.name) if IMAGE_SUFFIX.search(fit)]
        # Of `a.png` and `A.png`, only the first has the letters of `a`.
        exact = [file for file in files if composed(name.name) == composed(file.stem)]
        return (exact or files)[0] if len(exact or files) == 1 else None

    def _fits(self, folder: Path, name: str) -> list[str]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            with suppress(OSError, ValueError):
                for real in os.listdir(folder):  # noqa: PTH208
                    for key in {real, IMAGE_SUFFIX.sub("", real)}:
                        listing.setdefault(composed(key).casefold(), []).append(real)
        return self._listings[folder].get(composed(name).casefold(), [])


def with_found_images(rows: Sequence[Sample], folders: Sequence[Path]) -> list[Sample]:
    """Give each row its image's real path, from the first of the folders that has any."""
    names = [row.image for row in rows]
    finder = _LooseFinder()
    for folder in folders:
        found = {name: finder.find(folder, name) for name in names if name}
        if paths := _unshared(found):
            return [
                replace(row, image=paths[row.image]) if row.image in paths else row for row in rows
            ]
    return list(rows)


def with_images_in(rows: Sequence[Sample], folder: Path) -> list[Sample]:
    """Place the rows' images in the folder that `--images` names, whether or not they are there."""
    finder, names = _LooseFinder(), _image_names(rows)
    paths = _unshared(
        {
            name: next(filter(None, (finder.find(folder, ending) for ending in endings)), None)
            for name, endings in _own_endings(names).items()
        }
    )
    return [
        replace(row, image=paths.get(name, folder / name))
        for row, name in zip(rows, names, strict=True)
    ]


def _unshared(found: Mapping[Path, Path | None]) -> dict[Path, Path]:
    """If `a.png` is missing, its row must not get the `A.png` of another row."""
    counts = Counter(found.values())
    return {
        name: path
        for name, path in found.items()
        if path and (counts[path] == 1 or name.name in (path.name, path.stem))
    }


def _image_names(rows: Sequence[Sample]) -> list[Path]:
    """A table with no `image` column names its images by its ids."""
    return [row.image or Path(row.name or row.id) for row in rows]


def _own_endings(names: Iterable[Path]) -> dict[Path, list[Path]]:
    """List the ways to read each path from another folder: `C:/a/b.png`, `a/b.png`, `b.png`.

    An ending that two paths share is left out, so that no row gets the image of another.
    """
    endings = {
        name: [Path(*name.parts[start:]) for start in range(bool(name.anchor), len(name.parts))]
        for name in names
    }
    counts = Counter(ending for listed in endings.values() for ending in listed)
    return {
        name: [ending for ending in listed if ending == name or counts[ending] == 1]
        for name, listed in endings.items()
    }


def folder_with_images(rows: Sequence[Sample], home: Path) -> Path | None:
    """Search near a table for the folder that has most of its images. This is only a hint."""
    finder = _LooseFinder()
    tried = _own_endings(_image_names(rows)[:_NAMES_TRIED]).values()
    # A few names may fit by chance, and most folders beside the table's are other projects.
    best, most = None, len(tried) // 4
    beside = (one for one in _folders_below(home.parent, 1) if _IMAGE_WORD.search(one.name))
    below = (_folders_below(start, _DEEPEST) for start in dict.fromkeys([home, Path.cwd()]))
    for folders in *below, beside:
        for folder in islice(folders, _FOLDERS_SEARCHED):
            count = sum(any(finder.find(folder, ending) for ending in one) for one in tried)
            if count > most:
                best, most = folder, count
            if most == len(tried):
                break
        if best:
            return Path(os.path.relpath(best))
    return None


def _folders_below(start: Path, deepest: int) -> Iterator[Path]:
    """Yield the nearest folders first."""
    waiting = deque([(start, 0)])
    while waiting:
        folder, depth = waiting.popleft()
        yield folder
        if depth < deepest:
            with suppress(OSError), os.scandir(folder) as entries:
                inner = sorted(one.name for one in entries if one.is_dir() and one.name[0] != ".")
                waiting.extend((folder / name, depth + 1) for name in inner)
