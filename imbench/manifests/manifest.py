"""A manifest says which files make a dataset, and pins them.

The first classes are the keys of its TOML file, which docs/datasets.md explains.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_args
from urllib.parse import quote

from msgspec import Meta, field
from msgspec.structs import asdict

from imbench.errors import InputError
from imbench.formats.rows import IMAGE_SUFFIX
from imbench.formats.typed import FilledText, Text, TomlTable, checked, read_toml
from imbench.manifests.dataset import Sample, Treatment
from imbench.manifests.digests import content_digest

Layout = Literal["im2markup", "table", "captions", "opennmt", "numbered", "inkml", "hub"]
Column = Literal["id", "reference", "render_reference", "image", "split", "subset"]

_Sha256 = Annotated[str, Meta(pattern=r"\A[0-9a-fA-F]{64}\Z", description="64 hexadecimal digits")]
_Md5 = Annotated[str, Meta(pattern=r"\A[0-9a-fA-F]{32}\Z", description="32 hexadecimal digits")]

FORMAT = 1
SUBSET = "{subset}"
DEMO = "demo"
"""This is the one built-in dataset that has no manifest. It is rendered on first use."""

COLUMNS: tuple[str, ...] = get_args(Column)
_LAYOUTS_OF = {
    "references": ("im2markup", "opennmt"),
    "render_references": ("im2markup",),
    "encoding": ("im2markup", "opennmt", "numbered", "table", "captions"),
    "subsets": ("numbered",),
    "images": ("im2markup", "table", "captions", "opennmt", "numbered"),
    "columns": ("table",),
    "hub": ("hub",),
}


class AddressTable(TomlTable, frozen=True):
    url: FilledText
    revision: Text = ""
    sha256: _Sha256 | None = None
    md5: _Md5 | None = None
    in_digest: bool = False

    def __post_init__(self) -> None:
        if not self.url.startswith(("https://", "http://")):
            raise ValueError("`url` must start with https:// or http://.")
        if self.revision not in self.url:
            raise ValueError("`url` must hold the revision, or that pins nothing.")
        if (self.sha256 and self.md5) or not (self.sha256 or self.md5 or self.revision):
            raise ValueError("give one checksum, `sha256` or `md5`, or else a `revision`.")


class Hub(TomlTable, frozen=True):
    """This names a dataset on the Hugging Face Hub, and its columns."""

    repository: FilledText
    revision: FilledText
    reference: FilledText
    image: Text = "image"
    id: Text | None = None
    config: Text | None = None
    where: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", self.repository):
            raise ValueError("the repository must be written OWNER/NAME.")
        if not re.fullmatch("[0-9a-f]{40}", self.revision):
            raise ValueError(
                "the revision must be a commit's 40 hexadecimal digits. A branch or a tag can move."
            )


class SplitTable(TomlTable, frozen=True):
    file: FilledText
    references: Text | None = None
    images: Text | None = None
    subsets: Mapping[str, int | None] = field(default_factory=dict)
    """Each name, in place of `{subset}` in `file` and `images`, gives this many rows."""
    rows: int | None = None
    digest: Text | None = None
    fingerprints: Text | None = None


class OptionalKeys(TomlTable, frozen=True, kw_only=True):
    """These mean the same in a file and in a manifest that a folder's layout implies."""

    target: Text = ""
    licence: Text = ""
    citation: Text = ""
    notes: tuple[str, ...] = ()
    root: Text | None = None
    bring: Text = ""
    """This says how the user gets files that cannot be fetched."""
    references: Text | None = None
    render_references: Text | None = None
    normalize_references: bool = False
    encoding: Text | None = None
    images: Text | None = None
    image_treatment: Treatment = "none"
    hub: Hub | None = None


class ManifestFile(OptionalKeys, frozen=True):
    format: int
    name: FilledText
    version: FilledText
    layout: Layout
    splits: Annotated[Mapping[str, SplitTable], Meta(min_length=1)]
    columns: Mapping[Column, Text] = field(default_factory=dict)
    sources: Mapping[str, AddressTable | Annotated[list[AddressTable], Meta(min_length=1)]] = field(
        default_factory=dict
    )


@dataclass(frozen=True)
class Address:
    """An address is one place to download a file from, and what pins the bytes that it gives."""

    url: str
    algorithm: str
    checksum: str
    """This is empty where none is published. Then `revision` says which commit `url` names."""
    revision: str = ""
    in_digest: bool = False

    @property
    def key(self) -> str:
        """Return what stands for those bytes before they are fetched."""
        return self.checksum or content_digest([[self.url, self.revision]])


@dataclass(frozen=True)
class Source:
    """A source is a file to fetch. Its addresses give the same rows, if not the same bytes."""

    name: str
    addresses: tuple[Address, ...]

    @property
    def key(self) -> str:
        """Return what stands for the file in a digest, whichever address it came from."""
        marked = (address for address in self.addresses if address.in_digest)
        return next(marked, self.addresses[0]).key

    @property
    def has_checksums(self) -> bool:
        return all(address.checksum for address in self.addresses)

    @property
    def is_folder(self) -> bool:
        """Say whether this is a folder of images, which are fetched one by one."""
        return all(one.url.endswith("/") and not one.checksum for one in self.addresses)

    def member(self, name: str) -> "Source":
        """Return one file of a folder. The data chose its name, so the cache uses another."""
        addresses = (replace(one, url=one.url + quote(name, safe="")) for one in self.addresses)
        suffix = IMAGE_SUFFIX.search(name)
        return Source(f"image{suffix[0] if suffix else ''}", tuple(addresses))


class Split(SplitTable, frozen=True):
    samples: tuple[Sample, ...] = ()
    """These are the rows of a table that was read to find its splits."""


class Manifest(OptionalKeys, frozen=True):
    """Each file name is a key of `sources`, or else a path in `root`, or from `folder`."""

    origin: Path | str
    """This is what errors call the manifest."""
    folder: Path
    name: str
    layout: Layout
    splits: Mapping[str, Split]
    version: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)
    sources: Mapping[str, Source] = field(default_factory=dict)

    @property
    def names_only(self) -> bool:
        lists = (split.references or self.references for split in self.splits.values())
        return self.layout == "im2markup" and not all(lists)

    @property
    def lists_rows(self) -> bool:
        """Say whether the layout finds its rows without looking at the images."""
        return self.layout in ("im2markup", "opennmt", "table")

    @property
    def pinned_at_first_fetch(self) -> bool:
        """Say whether some of its content has a revision but no checksum known beforehand."""
        unchecked = self.hub or any(not source.has_checksums for source in self.sources.values())
        return bool(unchecked) and not all(split.digest for split in self.splits.values())


def builtin_manifests() -> dict[str, Path]:
    """Return the manifest files that ship with imbench, by name."""
    paths = Path(__file__).with_name("builtin").glob("*.toml")
    return dict(sorted((path.stem, path) for path in paths))


def read_manifest(path: Path) -> Manifest:
    keys = read_toml(path, FORMAT)
    file = checked(keys, ManifestFile, path)
    if file.encoding is not None:
        check_encoding(file.encoding, file.layout, path)
    _check_layout(keys, path)
    fields = asdict(file)
    del fields["format"]
    fields["splits"] = {name.lower(): Split(**asdict(split)) for name, split in file.splits.items()}
    fields["sources"] = {
        name: _source(name, entry, f"{path}, [sources.{name}]")
        for name, entry in file.sources.items()
    }
    return Manifest(path, path.parent, **fields)


def check_encoding(encoding: str, layout: str, where: object) -> None:
    if layout not in _LAYOUTS_OF["encoding"]:
        raise InputError(f"{where}: the {layout} layout takes no `encoding`. Save it as UTF-8.")
    try:
        usable = b"a\n\\u".decode(encoding) == "a\n\\u"
    except (LookupError, ValueError):
        usable = False
    if not usable:
        raise InputError(f"{where}: {encoding!r} is not an encoding that extends ASCII.")


def _check_layout(keys: dict[str, Any], path: Path) -> None:
    """Refuse a key that the layout has no use for, and the lack of one that it needs."""
    layout = keys["layout"]
    if layout == "hub" and "hub" not in keys:
        raise InputError(f"{path}: the hub layout needs a table [hub].")
    for split in keys["splits"].values():
        given = keys | split
        if layout == "table" and given.keys() & {"references", "render_references"}:
            raise InputError(f"{path}: a table holds its own references. Remove the keys for them.")
        for key, layouts in _LAYOUTS_OF.items():
            if key in given and layout not in layouts:
                raise InputError(f"{path}: the {layout} layout takes no `{key}`.")
        if layout in _LAYOUTS_OF["references"] and not given.get("references"):
            raise InputError(f"{path}: the {layout} layout needs `references`, a list of formulas.")
        if layout == "numbered" and not given.get("images"):
            raise InputError(f"{path}: the numbered layout needs `images`, a folder.")


def _source(name: str, entry: AddressTable | list[AddressTable], where: str) -> Source:
    if not re.fullmatch(r"\w[\w.+-]*", name):
        raise InputError(f"{where}: the name must be a plain file name, with no folder.")
    tables = entry if isinstance(entry, list) else [entry]
    if sum(table.in_digest for table in tables) > 1:
        raise InputError(f"{where}: only one address can have `in_digest`.")
    return Source(name, tuple(map(_address, tables)))


def _address(table: AddressTable) -> Address:
    algorithm, checksum = ("md5", table.md5) if table.md5 else ("sha256", table.sha256 or "")
    return Address(table.url, algorithm, checksum.lower(), table.revision, table.in_digest)
