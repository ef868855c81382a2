"""Datasets on the Hugging Face Hub, read through `datasets` and cached as plain files."""

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from msgspec.structs import asdict

from imbench.errors import InputError, SetupError
from imbench.extras import require_extra
from imbench.formats.typed import checked
from imbench.manifests.dataset import Sample, SplitRows, number_repeats
from imbench.manifests.digests import content_digest
from imbench.manifests.manifest import Hub
from imbench.manifests.sources.fetching import locked
from imbench.progress import Progress
from imbench.storage import cache_dir, replacing

SCHEME = "hf://"


def parse_address(address: str) -> Hub:
    """Reads `hf://OWNER/NAME@REVISION?reference=COLUMN&id=COLUMN&where.COLUMN=VALUE`."""
    place, _, query = address.removeprefix(SCHEME).removeprefix("datasets/").partition("?")
    repository, _, revision = place.partition("@")
    options = dict(parse_qsl(query, keep_blank_values=True))
    if not (revision and options.get("reference")):
        raise InputError(
            f"{address} needs a revision and the column of formulas. "
            f"Write {SCHEME}OWNER/NAME@REVISION?reference=COLUMN."
        )
    filters = [key for key in options if key.startswith("where.")]
    where = {key.removeprefix("where."): options.pop(key) for key in filters}
    entry = {"where": where, **options, "repository": repository, "revision": revision}
    return checked(entry, Hub, address)


def rows_path(hub: Hub, split: str) -> Path:
    """Where a split's rows are once it is fetched."""
    key = content_digest([[json.dumps(asdict(hub), sort_keys=True), split]])
    return _home(hub) / key[:16] / "rows.json"


def split_names(hub: Hub) -> list[str]:
    path = _home(hub) / "splits.json"
    with locked(path):
        if not path.exists():
            _save(path, list(_open(hub)))
    return list(_load(path))


def read_hub(hub: Hub, split: str, progress: Progress | None) -> SplitRows:
    path = rows_path(hub, split)
    with locked(path):
        if not path.exists():
            _save(path, list(_copy_rows(hub, split, path.parent, progress)))
    rows = (
        Sample(name, name, text, text, path.parent / image if image else None)
        for name, text, image in _load(path)
    )
    return SplitRows(number_repeats(rows, f"{hub.repository}, split {split!r},"))


def _home(hub: Hub) -> Path:
    key = content_digest([[hub.repository, hub.revision, hub.config]])
    return cache_dir() / "data" / key


def _save(path: Path, content: object) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(content), encoding="ascii")


def _load(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged. Delete it, and it is fetched again.") from error


def _open(hub: Hub) -> Any:
    require_extra("hub", f"Reading {hub.repository} from the Hugging Face Hub")
    import datasets

    # Or `datasets` reports each load to a second host.
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    try:
        # Out of reach of the Hub, `datasets` gives its newest copy, whatever the revision.
        # A cache for this revision alone holds no other. The prefix rules out a local folder.
        return datasets.load_dataset(
            f"{SCHEME}datasets/{hub.repository}",
            hub.config,
            revision=hub.revision,
            cache_dir=str(_home(hub) / "datasets"),
        )
    # It raises what its HTTP client, its file readers and its own checks do, with no common base.
    except Exception as error:
        raise SetupError(f"Cannot fetch {hub.repository} at {hub.revision}: {error}") from error


def _copy_rows(
    hub: Hub, split: str, folder: Path, progress: Progress | None
) -> Iterator[tuple[str, str, str | None]]:
    table = _checked_split(hub, split)
    batches = table.with_format("arrow").iter(batch_size=256)
    for number, row in enumerate(row for batch in batches for row in batch.to_pylist()):
        where = f"{hub.repository}, split {split!r}, row {number + 1}"
        if all(str(row[column]) == value for column, value in hub.where.items()):
            name, text = row[hub.id] if hub.id else number, row[hub.reference]
            if not isinstance(text, str) or not isinstance(name, str | int):
                column = hub.id if isinstance(text, str) else hub.reference
                raise InputError(f"{where}: `{column}` is null, or is not text.")
            content = _image_bytes(hub, row[hub.image], where)
            yield str(name), text, _keep(content, folder) if content else None
        if progress:
            progress(f"copy {split}", number + 1, len(table))


def _checked_split(hub: Hub, split: str) -> Any:
    splits = _open(hub)
    if split not in splits:
        raise InputError(f"{hub.repository} has no split {split!r}. It has: {', '.join(splits)}.")
    columns = splits[split].column_names
    for column in hub.id, hub.reference, hub.image, *hub.where:
        if column and column not in columns:
            raise InputError(
                f"{hub.repository} has no column {column!r}. It has: {', '.join(columns)}."
            )
    return splits[split]


def _image_bytes(hub: Hub, cell: object, where: str) -> bytes | None:
    from huggingface_hub.constants import HF_HUB_CACHE

    match cell:
        case None | bytes():
            return cell
        case {"bytes": bytes(content)}:
            return content
        # A repository of image files. A row may not name any other file on this machine.
        case {"path": str(name)}:
            path = Path(os.path.normpath(name))
            if (
                path.is_relative_to(HF_HUB_CACHE) or path.is_relative_to(_home(hub))
            ) and path.is_file():
                return path.read_bytes()
    raise InputError(f"{where}: `{hub.image}` does not hold an image, or one of the repository's.")


def _keep(content: bytes, folder: Path) -> str:
    name = hashlib.sha256(content).hexdigest()
    (folder / name).write_bytes(content)
    return name
