"""The bundled demo set, rendered and processed as IM2LATEX images are, on first use."""

import hashlib
import io
import json
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from PIL import Image

from imbench.errors import SetupError
from imbench.manifests.dataset import Dataset
from imbench.manifests.loading import load_dataset
from imbench.manifests.preprocessing import preprocess
from imbench.protocols.protocol import load_protocol
from imbench.renderers.renderer import open_renderer
from imbench.storage import cache_dir, replacing

DEMO = "demo"


def load_demo(split: str | None, jobs: int | None) -> Dataset:
    listed = files("imbench.manifests").joinpath("demo_formulas.txt").read_bytes()
    table = cache_dir() / "demo" / hashlib.sha256(listed).hexdigest()[:16] / "demo.jsonl"
    if not table.exists():
        _make(table, listed.decode().splitlines(), jobs)
    return replace(load_dataset(str(table), split, need_images=True), name=DEMO)


def _make(table: Path, formulas: list[str], jobs: int | None) -> None:
    protocol = load_protocol("icml2017")
    with open_renderer(protocol.template, jobs=jobs) as renderer:
        renders = renderer.render(map(protocol.tex, formulas))
    lines = []
    for number, (formula, render) in enumerate(zip(formulas, renders, strict=True), 1):
        if render.error or not render.visible:
            raise SetupError(f"Demo formula {number} does not render: {render.error}")
        name = f"demo-{number:03}.png"
        with replacing(table.with_name(name)) as scratch:
            preprocess(Image.open(io.BytesIO(render.visible.png))).save(scratch, "PNG")
        lines.append(json.dumps({"id": name, "image": name, "reference": formula}) + "\n")
    with replacing(table) as scratch:
        scratch.write_text("".join(lines), encoding="ascii")
