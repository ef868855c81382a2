"""Find the image files of a split's rows, also where people wrote their names by hand."""

import os
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

from msgspec import structs

from imbench.errors import InputError
from imbench.formats.rows import IMAGE_SUFFIX
from imbench.manifests.dataset import Sample
from imbench.manifests.describing import TableOptions
from imbench.manifests.digests import file_checksum
from imbench.manifests.layouts.folders import IMAGE_FOLDERS
from imbench.manifests.layouts.label_files import (
    pictures,
)
from imbench.manifests.manifest import Manifest
from imbench.manifests.sources.archives import is_archive
from imbench.manifests.sources.dataset_files import (
    DatasetFiles,
    how_to_provide,
)
from imbench.manifests.unicode_names import FileFinder, composed

_NAMES_TRIED = 100
_FOLDERS_SEARCHED = 300
_DEEPEST = 3
_IMAGE_WORD = re.compile(r"(image|img|pic|picture|photo|scan|png|jpg|crop|page)s?$", re.IGNORECASE)
# Label Studio puts eight digits before an upload's name, and a spreadsheet makes 7 of `007`.
_LOST_START = re.compile(r"^(?:[0-9a-f]{8}-|0+(?=\d+$))")


class NoImagesError(InputError):
    """A table's images are not where imbench looked. They seem to be in `folder`."""

    def __init__(self, cause: str, folder: Path) -> None:
        super().__init__(f"{cause} They seem to be in {folder}: name that folder with --images.")
        self.folder = folder


def with_real_names(
    data_files: DatasetFiles, name: str, rows: list[Sample], options: TableOptions
) -> list[Sample]:
    """Find a table's images by loose names. A written manifest pins what exact names find."""
    split = data_files.manifest.splits[name]
    if options.images:
        return with_images_in(rows, _image_folder(data_files, split.images or ""))
    if options.exact_names or not split.samples or not any(row.image for row in rows):
        return rows
    if split.images:
        return _with_found_images(rows, [_image_folder(data_files, split.images)])
    home = data_files.file(split.file).parent
    inner = (home / name for name in IMAGE_FOLDERS)
    return _with_found_images(rows, [home, *filter(os.path.isdir, inner)])


def find_images(
    data_files: DatasetFiles, name: str, rows: list[Sample], need_images: bool
) -> list[tuple[Path | None, str | None]]:
    """Say for each row where its image is and what stands for the image in the digest."""
    files = zip(rows, image_files(data_files, name, rows, need_images), strict=True)
    return [
        (path, f"{key}{list(row.crop)}" if key and row.crop else key) for row, (path, key) in files
    ]


def image_files(
    data_files: DatasetFiles, name: str, rows: list[Sample], need_images: bool
) -> list[tuple[Path | None, str | None]]:
    manifest = data_files.manifest
    split = manifest.splits[name]
    images = split.images or manifest.images
    find = FileFinder().find
    if not manifest.lists_rows:
        paths = [row.image for row in rows]
    elif source := manifest.sources.get(images or ""):
        names = [row.image.name if row.image else "" for row in rows]
        files = data_files.members(source, set(names) - {""}) if need_images else {}
        key = source.key
        return [(files.get(n), f"{key}/{n}") if n else (None, None) for n in names]
    elif images or manifest.layout != "im2markup":
        if images:
            folder = _image_folder(data_files, images)
        elif split.file in manifest.sources:
            folder = manifest.folder.absolute()
        else:
            folder = data_files.file(split.file).parent
        paths = [row.image and folder / row.image for row in rows]
    else:
        paths = [None] * len(rows)
    found = (path and find(path) for path in paths)
    # Many rows may be on one page.
    checksum = cache(file_checksum)
    return [(path, checksum(path) if path else None) for path in found]


def _image_folder(data_files: DatasetFiles, images: str) -> Path:
    folder = data_files.folder(images)
    if is_archive(data_files.file(images)):
        # The folder's name inside an archive is whatever its packer chose.
        homes = {path.parent for path in pictures(folder)}
        return homes.pop() if len(homes) == 1 else folder
    return folder


def with_image_folder(manifest: Manifest, images: Path) -> Manifest:
    """Put the folder or archive of `--images` in the place of the manifest's own."""
    if manifest.layout in ("hub", "inkml") or manifest.sources:
        raise InputError(f"{manifest.name} brings its own images. Leave out --images.")
    place = str(require_image_folder(images))
    splits = {name: structs.replace(split, images=place) for name, split in manifest.splits.items()}
    return structs.replace(manifest, splits=splits)


def require_image_folder(images: Path) -> Path:
    if not (images.is_dir() or (images.is_file() and is_archive(images))):
        raise InputError(f"--images {images}: there is no such folder. Name the images' folder.")
    return images.absolute()


def no_images(manifest: Manifest, example: Sample, listed: Sequence[Sample]) -> InputError:
    start = f"{manifest.origin} has no images to give a model."
    may_search = manifest.lists_rows and not (manifest.sources or manifest.bring)
    if may_search and (folder := folder_with_images(listed, manifest.folder.absolute())):
        return NoImagesError(start, folder)
    if manifest.bring:
        cause = how_to_provide(manifest)
    elif example.image:
        cause = f"None of its image files is there: the first would be {str(example.image)!r}."
        cause += "" if manifest.sources else " Name their folder with --images DIR."
    elif manifest.layout == "table":
        cause = "Add an `image` column, with paths relative to the table, or --column image=NAME."
    elif manifest.layout == "im2markup" and manifest.references and not manifest.version:
        cause = "Put them in a folder there called images_processed or, for raw pages, images."
    else:
        cause = "Name their folder or archive with --images."
    return InputError(f"{start} {cause}")


class _LooseFinder:
    """This forgives letter case, and a missing or wrong suffix. It lists each folder once."""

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
        stem = IMAGE_SUFFIX.sub("", name.name)
        fits = self._fits(folder, name.name) or self._fits(folder, stem)
        files = [folder / fit for fit in fits if IMAGE_SUFFIX.search(fit)]
        # Of `a.png` and `A.png`, only the first has the letters of `a`.
        exact = [file for file in files if composed(name.name) == composed(file.stem)]
        return (exact or files)[0] if len(exact or files) == 1 else None

    def _fits(self, folder: Path, name: str) -> list[str]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            with suppress(OSError, ValueError):
                for real in os.listdir(folder):  # noqa: PTH208
                    stem = IMAGE_SUFFIX.sub("", real)
                    for key in {real, stem, _LOST_START.sub("", stem)}:
                        listing.setdefault(composed(key).casefold(), []).append(real)
        return self._listings[folder].get(composed(name).casefold(), [])


def _with_found_images(rows: Sequence[Sample], folders: Sequence[Path]) -> list[Sample]:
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
