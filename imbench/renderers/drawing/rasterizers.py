"""A rasteriser turns PDF pages into pixels: Ghostscript, ImageMagick or poppler."""

import importlib.util
import io
import re
import struct
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import IO, TypeVar, cast

import numpy as np
from PIL import Image

from imbench.errors import InputError
from imbench.extras import require_extra
from imbench.renderers.picture import PNG_SIGNATURE, Page
from imbench.renderers.sandbox.launcher import Command, Launcher, Outcome
from imbench.renderers.sandbox.programs import ask, find_program, own_files
from imbench.renderers.template import DPI

T = TypeVar("T")

MAX_PAGE_PIXELS = 32_000_000
UNKNOWN_VERSION = "unknown"

# What ImageMagick passes to Ghostscript, but for the device.
_GHOSTSCRIPT = (
    "-sstdout=%stderr -dQUIET -dSAFER -dBATCH -dNOPAUSE -dNOPROMPT -dMaxBitmap=500000000 "
    f"-dAlignToPixels=0 -dGridFitTT=2 -dTextAlphaBits=4 -dGraphicsAlphaBits=4 -r{DPI}x{DPI}"
)
# An opaque device would blend the edges of glyphs with the paper, into other colours.
_COLOUR_DEVICE = ["-sDEVICE=pngalpha", "-dPrinted=false"]
_POPPLER = f"""
import sys, pdf2image
last = int(sys.argv[2]) or None
for page in pdf2image.convert_from_path(sys.argv[1], {DPI}, grayscale=True, last_page=last):
    page.save(sys.stdout.buffer, "PPM")
"""
_RESOURCES = "share/ghostscript share/color share/fonts share/poppler share/ImageMagick-* "
_RESOURCES += "etc/ghostscript etc/fonts etc/ImageMagick-* etc/paper* var/lib/ghostscript"


class RasterError(Exception):
    """The rasteriser did not give the pages that TeX made."""


class RasterLimitError(RasterError):
    """A page is larger, or takes longer to draw, than the limits allow."""


@dataclass(frozen=True)
class Rasterizer:
    name: str
    version: str
    program: Path
    files: tuple[Path, ...]

    @property
    def streams(self) -> bool:
        """Say whether one process takes many files, and holds only one page at a time."""
        return self.name == "ghostscript"


def find_rasterizer(name: str) -> Rasterizer:
    if name == "poppler":
        program = find_program("pdftoppm", fix="Install poppler-utils (poppler on macOS).")
        require_extra("poppler", "--rasterizer poppler")
        package = importlib.util.find_spec("pdf2image")
        assert package
        python = [Path(sys.prefix), Path(sys.base_prefix), Path(str(package.origin)).parent.parent]
        files = (*_files(program), program.parent, *python)
        return Rasterizer(name, f"poppler {_number(ask(program, '-v'))}", program, files)
    if name not in ("ghostscript", "imagemagick"):
        raise InputError(f"Unknown rasteriser {name!r}. Use ghostscript, imagemagick or poppler.")
    gs = find_program("gs", fix="Install Ghostscript: apt or brew install ghostscript.")
    version = f"Ghostscript {_number(ask(gs, '--version'))}"
    if name == "ghostscript":
        return Rasterizer(name, version, gs, _files(gs))
    program = find_program("magick", "convert", fix="Install ImageMagick.")
    version = f"ImageMagick {_number(ask(program, '-version'))} with {version}"
    return Rasterizer(name, version, program, (*_files(program), *_files(gs)))


def rasterize(
    launcher: Launcher,
    rasterizer: Rasterizer,
    pdfs: Sequence[Path],
    numbers: Sequence[int],
    convert: Callable[[Page], T],
    *,
    colour: bool = False,
) -> list[T]:
    """Draw these pages of each file, and return what `convert` makes of each. It may keep none.

    The numbers rise from 0. Only Ghostscript skips pages, takes several files or gives colour.
    """
    count = len(pdfs) * len(numbers)
    with launcher.folder() as folder:

        def run(arguments: list[str], read: Callable[[IO[bytes]], list[T]]) -> Outcome[list[T]]:
            readable = [*rasterizer.files, *pdfs]
            seconds = 10 + count // (10 if rasterizer.streams and not colour else 1)
            variables = {"MAGICK_THREAD_LIMIT": "1", "OPENBLAS_NUM_THREADS": "1"}
            command = Command(arguments, folder, seconds, readable, [folder], variables)
            return launcher.run(command, read)

        def read_stream(stream: IO[bytes]) -> list[T]:
            return (_read_pngs if colour else _read_netpbm)(stream, convert)

        # Each file is held to its own page count, so that none can push pages onto the next.
        program = str(rasterizer.program)
        if rasterizer.name == "ghostscript":
            device = _COLOUR_DEVICE if colour else ["-sDEVICE=pgmraw"]
            arguments = [program, *_GHOSTSCRIPT.split(), *device, "-sOutputFile=-"]
            arguments += [_page_option(numbers), *map(str, pdfs)]
            outcome = run(arguments, read_stream)
            pages = outcome.output
        elif rasterizer.name == "poppler":
            outcome = run([sys.executable, "-c", _POPPLER, str(pdfs[0]), str(count)], read_stream)
            pages = outcome.output
        else:
            arguments = [program, "-density", str(DPI), "-quality", "100"]
            outcome = run([*arguments, f"{pdfs[0]}[0-{count - 1}]", "%04d.png"], lambda _: [])
            pages = [convert(_read_png(path)) for path in sorted(folder.glob("*.png"))]
    if outcome.status or len(pages) != count:
        cause = outcome.stopped or outcome.complaint[:300] or f"gave {len(pages)} of {count} pages"
        kind = RasterLimitError if outcome.hit_limit else RasterError
        raise kind(f"{rasterizer.name}: {cause}")
    return pages


def _page_option(numbers: Sequence[int]) -> str:
    # Ghostscript 9.54 crashes when a list of pages applies to several files.
    if numbers[-1] == len(numbers) - 1:
        return f"-dLastPage={len(numbers)}"
    # An argument may have 2,048 characters, which is too few to name each page of a batch.
    runs = [
        [n + 1 for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])
    ]
    return "-sPageList=" + ",".join(f"{r[0]}-{r[-1]}" if len(r) > 1 else str(r[0]) for r in runs)


def _read_netpbm(stream: IO[bytes], convert: Callable[[Page], T]) -> list[T]:
    # One buffer for all pages: fresh memory for each costs more than reading it does.
    pages, buffer = [], np.empty(MAX_PAGE_PIXELS, np.uint8)
    while stream.readline(100) == b"P5\n":
        while (line := stream.readline(200)).startswith(b"#"):
            pass
        if not (size := re.fullmatch(rb"(\d+) (\d+)\n", line)) or not stream.readline(10):
            break
        width, height = int(size[1]), int(size[2])
        _check_size(width, height)
        pixels = buffer[: width * height]
        if cast(io.BufferedReader, stream).readinto(pixels.data) < len(pixels):
            break
        pages.append(convert(pixels.reshape(height, width)))
    return pages


def _read_pngs(stream: IO[bytes], convert: Callable[[Page], T]) -> list[T]:
    pages: list[T] = []
    while stream.read(8) == PNG_SIGNATURE:
        parts, kind = [PNG_SIGNATURE], b""
        while kind != b"IEND":
            if len(header := stream.read(8)) < 8:
                return pages
            length, kind = struct.unpack(">I4s", header)
            parts += [header, body := stream.read(length + 4)]
            if len(body) < length + 4:
                return pages
            if kind == b"IHDR":
                _check_size(*struct.unpack_from(">II", body))
        with Image.open(io.BytesIO(b"".join(parts)), formats=["PNG"]) as image:
            pages.append(convert(np.asarray(image)))
    return pages


def _read_png(path: Path) -> Page:
    try:
        with Image.open(path) as image:
            _check_size(*image.size)
            return np.asarray(image.convert("L"))
    except (OSError, Image.DecompressionBombError) as error:
        raise RasterError(f"imagemagick: {error}") from None


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PAGE_PIXELS:
        raise RasterLimitError(f"A page of {width} by {height} pixels is past the limit")


def _files(program: Path) -> tuple[Path, ...]:
    prefixes = {program.resolve().parent.parent, Path("/usr"), Path("/")}
    found = [path for top in prefixes for name in _RESOURCES.split() for path in top.glob(name)]
    return (*own_files(program), *found)


def _number(banner: str) -> str:
    found = re.search(r"\d+\.\d[\d.-]*", banner)
    return found[0] if found else UNKNOWN_VERSION
