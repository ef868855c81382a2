"""A format file holds a preamble that is already loaded, which halves the time of a short run."""

import gzip
import hashlib
from dataclasses import replace

from imbench.errors import SetupError
from imbench.renderers.cache import read_format, write_format
from imbench.renderers.launcher import Launcher
from imbench.renderers.template import Template
from imbench.renderers.tex import dump_format
from imbench.renderers.toolchain import Toolchain, check_toolchain, tex_fault


def with_format(launcher: Launcher, tools: Toolchain, template: Template) -> Toolchain:
    """Return the toolchain with the template's preamble preloaded.

    TeX reads the job's own copy of the format, so nothing that happens to the cache can reach it.
    A cached format that is damaged is made again, and a new one is stored only once it has worked.
    """
    key = hashlib.sha256(f"{tools.fingerprint} {tools.build}".encode()).digest()

    def preload(content: bytes) -> Toolchain:
        copy = launcher.scratch.keep("preamble.fmt", content)
        return replace(tools, tex=replace(tools.tex, format=copy, files=(*tools.tex.files, copy)))

    if content := read_format(key):
        return preload(content)
    with launcher.folder() as folder:
        run = dump_format(launcher, tools.tex, template.head(), folder)
        if run.error:
            raise SetupError(tex_fault(tools.tex, run.error))
        # Uncompressed, it loads faster.
        content = gzip.decompress(run.product.read_bytes())
    preloaded = preload(content)
    check_toolchain(launcher, preloaded, template)
    write_format(key, content)
    return preloaded
