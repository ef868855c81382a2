"""Load a dataset of whole pages. Its rows are the formulas on them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from imbench.errors import InputError
from imbench.formats.memory_tables import MemoryTable
from imbench.formats.omnidocbench import is_annotation_file
from imbench.formats.pages import (
    Formula,
    Page,
    annotated_pages,
    files_in,
    formulas_in,
    page_columns,
    page_table_header,
)
from imbench.formats.reading import TABLE_SUFFIXES
from imbench.formats.rows import table_suffix
from imbench.latex.pages.omnidocbench import reference_rows
from imbench.latex.pages.rules import STRETCH
from imbench.manifests.dataset import DEFAULT_SPLIT, Dataset, Sample
from imbench.manifests.describing import NO_OPTIONS, Data, TableOptions, describe, is_named
from imbench.manifests.digests import content_digest
from imbench.manifests.images.finding import (
    NoImagesError,
    folder_with_images,
    image_files,
    require_image_folder,
    with_images_in,
)
from imbench.manifests.images.loading import has_image_file
from imbench.manifests.layouts.page_truth import find_truth, read_truth
from imbench.manifests.loading import (
    choose_split,
    load_described,
)
from imbench.manifests.manifest import Manifest
from imbench.manifests.sources.archives import opened
from imbench.manifests.sources.dataset_files import DatasetFiles, builtin_name
from imbench.progress import Progress

_OLMOCR_NOTE = (
    "These are olmOCR-bench's maths tests, with imbench's verdict, which does not pass `x=12` for "
    "`x=1`. The scores do not compare with its published figures. A test is right if over half "
    "of its page's repeats have it right."
)


def load_pages(
    data: Data,
    split: str | None = None,
    *,
    rules: str = "standard",
    need_images: bool,
    progress: Progress | None = None,
    options: TableOptions = NO_OPTIONS,
) -> Dataset:
    """Load the truth of whole pages. The rows and the digest depend on nothing but it and `rules`.

    Under the rules `omnidocbench`, the rows are the displays alone, cut as that tool cuts them.
    """
    dataset, pages = _read(
        data, split, need_images and not options.images, progress, replace(options, images=None)
    )
    if options.images:
        with opened(require_image_folder(options.images), progress) as folder:
            placed = with_images_in(_whole(pages), folder)
        pages = [replace(page, image=row.image) for page, row in zip(pages, placed, strict=True)]
    origin = data.path if isinstance(data, MemoryTable) else data
    samples = tuple(row for page in pages for row in page_rows(page, rules))
    if not samples:
        kind = "display formulas" if rules == "omnidocbench" else "formulas"
        raise InputError(
            f"The pages of {origin} have no {kind}. A page is Markdown, with its formulas "
            "between delimiters such as $$. If each row is one formula, leave out --pages."
        )
    for what, ids in ("pages", [p.id for p in pages]), ("rows", [row.id for row in samples]):
        name, count = Counter(ids).most_common(1)[0]
        if count > 1:
            raise InputError(f"{origin} has {count} {what} called {name!r}. Keep one of them.")
    whole = _whole(pages)
    absent = [page.id for page in whole if need_images and not has_image_file(page)]
    if len(absent) == len(whole):
        start = f"{origin} has no images of its pages to give a model."
        if likely := folder_with_images(whole, Path(origin).absolute().parent):
            raise NoImagesError(start, likely)
        raise InputError(
            f"{start} Put each beside the truth, named like {absent[0]}.png, or name their folder "
            "with --images. A table names them in its `image` column."
        )
    notes = [_OLMOCR_NOTE] if STRETCH in samples[0].tool_hints else []
    if absent:
        notes.append(f"Pages with no image: {len(absent):,} of {len(whole):,}, first {absent[0]}.")
        dataset = replace(dataset, image_note=notes[-1])
    rows = ((row.page, row.id, row.reference, row.subset, *row.tool_hints) for row in samples)
    digest = content_digest([*rows, *(("page", rules, page.id) for page in pages)])
    return replace(
        dataset, samples=samples, pages=whole, digest=digest, notes=(*dataset.notes, *notes)
    )


def _whole(pages: list[Page]) -> tuple[Sample, ...]:
    return tuple(Sample(page.id, page.id, "", "", page.image) for page in pages)


def page_rows(page: Page, rules: str) -> Iterator[Sample]:
    formulas = page.formulas
    if rules == "omnidocbench":
        formulas = [row for formula in formulas for row in _as_the_tool_cuts(formula)]
    for number, formula in enumerate((one for one in formulas if one.text), 1):
        name = formula.id or f"{page.id}[{number}]"
        yield Sample(
            name,
            name,
            formula.text,
            formula.text,
            page.image,
            formula.subset,
            crop=formula.crop,
            attributes=tuple(dict.fromkeys((*formula.attributes, *page.attributes))),
            tool_hints=formula.hints,
            page=page.id,
        )


def _as_the_tool_cuts(formula: Formula) -> list[Formula]:
    if STRETCH in formula.hints:
        return [formula]
    lines = reference_rows(formula.annotated) if formula.annotated else []
    return [formula._replace(text=line, hints=()) for line in lines]


def _read(
    data: Data,
    split: str | None,
    need_images: bool,
    progress: Progress | None,
    options: TableOptions,
) -> tuple[Dataset, list[Page]]:
    """Return what is known of the dataset apart from its rows, and its pages."""
    name, columns = (split or DEFAULT_SPLIT).lower(), options.columns
    if isinstance(data, MemoryTable):
        first = next(data.rows(), None)
        data = replace(
            data, columns=page_columns(first.header if first else (), "reference", columns)
        )
    elif not is_named(data) and data and (path := Path(data)).exists():
        with opened(path, progress, keep=[name]) as top:
            own_folder = (top / name).is_dir()
            if truth := find_truth(top / name if own_folder else top):
                if name != DEFAULT_SPLIT and not own_folder:
                    raise InputError(f"{path} has no split {name!r}. Leave out --split.")
                about = Dataset(path.resolve().name, name, (), "")
                return about, read_truth(truth, options.encoding)
        if top.is_dir() and not any(files_in(top, (".toml", ".gz", *TABLE_SUFFIXES))):
            raise InputError(f"{path} has no pages. Give a Markdown file for each, as PAGE.md.")
        if table_suffix(path) in TABLE_SUFFIXES:
            header = page_table_header(path, columns, options.encoding)
            options = replace(options, columns=page_columns(header, "reference", columns))
    manifest = describe(data, progress, options=options)
    is_written = manifest.layout == "table" and manifest.version
    if is_written and (annotated := _annotated(manifest, split, need_images, progress)):
        return annotated
    # A page's image may be absent, which `load_pages` reports in its own words.
    table = load_described(
        manifest, split, need_images and bool(manifest.sources), progress, options
    )
    pages = [
        Page(
            row.id,
            formulas_in(row.reference),
            row.image,
            (("pages", row.subset), *row.attributes) if row.subset else row.attributes,
        )
        for row in table.samples
    ]
    # An empty page is no fault.
    notes = tuple(note for note in table.notes if note != table.empty_note)
    return replace(table, notes=notes, empty_note=""), pages


def _annotated(
    manifest: Manifest, split: str | None, need_images: bool, progress: Progress | None
) -> tuple[Dataset, list[Page]] | None:
    """Read OmniDocBench's annotations, if those are what the manifest names."""
    files, name = DatasetFiles(manifest, progress), choose_split(manifest, split)[0]
    if not is_annotation_file(path := files.file(manifest.splits[name].file)):
        return None
    pages = annotated_pages(path, manifest.encoding)
    images = image_files(files, name, [Sample("", "", "", "", p.image) for p in pages], need_images)
    builtin = builtin_name(manifest)
    # The built-in manifest's note is about cropped formulas.
    notes = () if builtin else manifest.notes
    about = Dataset(
        manifest.name, name, (), "", manifest.version, notes, manifest.licence, manifest.citation
    )
    located = [replace(page, image=image) for page, (image, _) in zip(pages, images, strict=True)]
    return replace(about, builtin=builtin), located
