"""Turn `--model` and its options into a `Model`: which adapter file to run, and how."""

import ast
import hashlib
import importlib.util
import math
import os
import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from imbench.adapters.builtin.catalog import Builtin, find_builtin
from imbench.adapters.reads import Reads, checksum, name_of
from imbench.adapters.redaction import redact_options
from imbench.errors import InputError
from imbench.extras import MODULES, require_extra
from imbench.latex.pages.rules import MAX_PAGE_CHARACTERS
from imbench.latex.tokens import MAX_CHARACTERS
from imbench.storage import real_path

ADAPTER = Path(__file__).parents[1] / "baselines" / "adapter.py"
SMALL = ADAPTER.with_name("small")
"""This folder is a checkpoint, and also an export whose graphs read that checkpoint's weights."""

_CHECKPOINT_FILES = ("imbench-model.json", "weights.safetensors")
_EXPORT_FILES = ("imbench-export.json", "encoder.onnx", "begin.onnx", "step.onnx")
_GPU_BATCH_SIZE = 512
"""On a GPU, one step of `small` takes about as long for hundreds of images as for one."""

DEFAULT_BATCH_SIZE = 16
DEFAULT_TIMEOUT = 600.0
PAGE_BATCH_SIZE = 1
"""A page can take many minutes on a CPU, and nothing is stored until its batch is done."""
PAGE_TIMEOUT = 3600.0
"""This is for each page, which has many times the pixels and the tokens of a formula."""
LONGEST_PAGE = MAX_PAGE_CHARACTERS + 1
"""A page that was cut here is still over the limit, so it fails as it would from a file."""
MAX_SEED = 2**32 - 1
"""NumPy takes no larger one."""


@dataclass(frozen=True)
class Model:
    name: str
    adapter: Path
    digest: str
    """SHA-256 of the adapter, and for a built-in adapter also of the model that it loads."""
    options: Mapping[str, str] = field(repr=False)
    device: str | None
    """Several, between commas, get a worker each. `None` leaves the choice to the worker."""
    batch_size: int
    timeout: float
    """Seconds for one call of the model."""
    python: str
    seed: int = 0
    attention: bool = False
    """Whether to keep the attention maps that the adapter returns."""
    longest: int = MAX_CHARACTERS
    """An answer is cut to this many characters."""
    incidental: frozenset[str] = frozenset()
    """Options that stay out of the provenance, so they may differ when a run continues."""
    folder: Path | None = None
    """A user's adapter runs here, if not in the working folder."""
    on_pages: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """These fields change when `hf:` or `openai:` is asked for whole pages."""

    @property
    def is_builtin(self) -> bool:
        return ADAPTER.parents[1].resolve() in self.adapter.resolve().parents

    def asked_for(
        self, *, attention: bool = False, n_best: int | None = None, pages: bool = False
    ) -> "Model":
        """Pass the request on to a built-in model. Other adapters decide what they return."""
        extras = {"attention": "1"} if attention else {}
        extras |= {"n_best": str(n_best)} if n_best else {}
        options = {**self.options, **extras} if self.adapter == ADAPTER else self.options
        asked = replace(self, options=options, attention=attention)
        return replace(asked, longest=LONGEST_PAGE, **self.on_pages) if pages else asked

    def telling_options(self) -> dict[str, str]:
        """Return the options that can change the model's answers."""
        return {key: value for key, value in self.options.items() if key not in self.incidental}

    def public_options(self) -> dict[str, str]:
        """Return the options that belong in the provenance, with any secret hidden."""
        return redact_options(self.telling_options())

    def digest_with_files(self, reads: Reads | None = None) -> str:
        """Also cover the files that options name, except those that the adapter wrote."""
        if self.is_builtin:
            return self.digest
        paths = (Path(self.folder or "", value) for _, value in sorted(self.options.items()))
        # Path.is_file raises on a value too long for a file name, such as a prompt.
        files = [Path(os.path.abspath(path)) for path in filter(os.path.isfile, paths)]  # noqa: PTH100
        home, reads = self.adapter.parent, reads or Reads()
        files = [file for file in files if not reads.is_output(name_of(file, home))]
        return _digest([self.adapter, *files]) if files else self.digest


def resolve_model(
    model: str,
    *,
    options: Mapping[str, str],
    device: str | None,
    batch_size: int | None,
    timeout: float | None,
    python: str | None,
    seed: int = 0,
    folder: Path | None = None,
) -> Model:
    """Check what can be checked without running the model. `None` stands for a default.

    An adapter's file runs in `folder`, so the paths among its options start there.
    """
    if batch_size is not None and batch_size < 1:
        raise InputError(f"--batch-size must be at least 1, not {batch_size}.")
    if timeout is not None and (timeout <= 0 or math.isnan(timeout)):
        raise InputError(f"--timeout must be a positive number of seconds, not {timeout:g}.")
    if device is not None and not all(device.replace(" ", "").split(",")):
        raise InputError(f"--device {device!r}: write one device, or several as in cuda:0,cuda:1.")
    if "device" in options:
        raise InputError("-o device=... is not an option for the model: use --device.")
    settings = Model(
        name=model,
        adapter=Path(),
        digest="",
        options=dict(options),
        device=device and device.replace(" ", ""),
        batch_size=batch_size or DEFAULT_BATCH_SIZE,
        timeout=timeout or DEFAULT_TIMEOUT,
        python=sys.executable if python is None else _interpreter(python),
        seed=seed,
    )
    reference = find_reference_model(model, options, settings.device)
    if builtin := reference or find_builtin(model, options, settings.timeout):
        if python is None and builtin.extra:
            require_extra(builtin.extra, f"--model {model}")
        if timeout is None and builtin.timeout_per_image:
            # On a CPU, a sound model can take longer over a full batch than one image may.
            settings = replace(settings, timeout=DEFAULT_TIMEOUT * settings.batch_size)
        on_pages = _on_pages(builtin, batch_size, timeout)
        return replace(_with_builtin(settings, builtin, batch_size), on_pages=on_pages)
    adapter = _adapter_file(model)
    named_by_folder = adapter.stem.lower() == "adapter" and adapter.parent.name
    digest = _digest([adapter])
    name = named_by_folder or adapter.stem
    return replace(settings, name=name, adapter=adapter, digest=digest, folder=folder)


def _with_builtin(settings: Model, builtin: Builtin, batch_size: int | None) -> Model:
    model = replace(
        settings,
        name=builtin.name,
        adapter=builtin.adapter,
        digest=_digest([builtin.adapter, *builtin.files], builtin.source),
        options=builtin.options,
        device=settings.device or builtin.device,
        batch_size=batch_size or builtin.batch_size or DEFAULT_BATCH_SIZE,
        incidental=builtin.incidental,
    )
    if not builtin.remote:
        return model
    if model.device not in (None, "remote"):
        raise InputError(f"--model {settings.name} runs on a server, so it takes no --device.")
    batch_size = batch_size or max(DEFAULT_BATCH_SIZE, 2 * int(model.options["concurrency"]))
    # The adapter times each request. Ending a whole call would lose answers that were paid for,
    # and blame rows for a server that hangs.
    return replace(model, device="remote", batch_size=batch_size, timeout=math.inf)


def _on_pages(builtin: Builtin, batch_size: int | None, timeout: float | None) -> dict[str, Any]:
    """Make room for a page wherever the user has left the default."""
    if builtin.page_options is None:
        return {}
    options = {**builtin.options, **builtin.page_options}
    if builtin.remote:
        return {"options": options | {"timeout": str(timeout or PAGE_TIMEOUT)}}
    size = batch_size or PAGE_BATCH_SIZE
    return {"options": options, "batch_size": size, "timeout": timeout or PAGE_TIMEOUT * size}


def _adapter_file(model: str) -> Path:
    path = Path(os.path.expanduser(model))
    if path.suffix.lower() != ".py":
        inside = path / "adapter.py"
        hint = f" Did you mean {inside}?" if inside.is_file() else ""
        raise InputError(
            f"--model {model}: give `small` or the path of a .py adapter, or a folder that "
            "`imbench train` or `imbench export` wrote, hf:REPO, a transformers folder with a "
            f"config.json, or openai:MODEL.{hint}"
        )
    if not path.is_file():
        raise InputError(f"--model {model}: no such file.")
    return path.resolve()


def _interpreter(python: str) -> str:
    found = shutil.which(os.path.expanduser(python))
    if found is None:
        raise InputError(
            f"--python {python}: no such program. Give an interpreter, such as ENV/bin/python."
        )
    # Not resolved: a virtual environment's python is a link to one that lacks its packages.
    return str(Path(found).absolute())


def _digest(files: Iterable[Path], source: str = "") -> str:
    digest = hashlib.sha256(os.fsencode(source))
    for path in files:
        if not (content := checksum(path)):
            raise InputError(
                f"{path}: cannot be read. Check that it is there, and its permissions."
            )
        digest.update(bytes.fromhex(content))
    return digest.hexdigest()


def require_known_options(model: Model) -> None:
    """Refuse options that the adapter's `load` does not take, without running the file.

    If its signature cannot be read for certain, the worker checks the options later.
    """
    try:
        module = ast.parse(model.adapter.read_bytes())
    except (SyntaxError, ValueError, RecursionError):  # It may be written for another Python.
        return
    loads = [
        node for node in module.body if isinstance(node, ast.FunctionDef) and node.name == "load"
    ]
    rebound = any(isinstance(node, ast.Name) and node.id == "load" for node in ast.walk(module))
    if len(loads) != 1 or rebound or loads[0].decorator_list or loads[0].args.kwarg:
        return
    given = loads[0].args
    after_device = given.args if given.posonlyargs else given.args[1:]
    names = [parameter.arg for parameter in (*after_device, *given.kwonlyargs)]
    if unknown := [name for name in model.options if name not in names]:
        raise InputError(
            f"load() in {model.adapter} has no option {unknown[0]!r}. "
            f"It takes {', '.join(names) or 'none'}."
        )


def checkpoint_folder(model: str) -> Path:
    """Return the folder of a model whose torch weights are needed."""
    folder = _folder(model)
    if (folder / _CHECKPOINT_FILES[0]).is_file():
        return folder
    what = "is an export already" if (folder / _EXPORT_FILES[0]).is_file() else "is no checkpoint"
    raise InputError(f"{model} {what}. Give `small`, or a folder that `imbench train` wrote.")


def find_reference_model(
    model: str, options: Mapping[str, str], device: str | None
) -> Builtin | None:
    """Find the adapter for `small`, a checkpoint's folder or an export's folder.

    `small` runs as its export on a CPU, and in torch on a GPU. The adapter checks the options.
    """
    folder = _folder(model)
    on_cpu = set((device or "cpu").split(",")) == {"cpu"}
    names: tuple[str, ...]
    if model == "small":
        names = (*_EXPORT_FILES, *_CHECKPOINT_FILES)
    elif (folder / _CHECKPOINT_FILES[0]).is_file():
        names = _CHECKPOINT_FILES
    elif not (folder / _EXPORT_FILES[0]).is_file():
        return None
    elif on_cpu:
        names = _EXPORT_FILES
    else:
        raise InputError(f"--device {device}: an export runs on the CPU only. Use its checkpoint.")
    files = tuple(folder / name for name in names)
    given, incidental = {**options, "model": str(files[0])}, frozenset({"model", "threads"})
    if model == "small" and (not on_cpu if device else _may_have_gpu()):
        return Builtin(
            model, ADAPTER, "torch", given, incidental, files=files, batch_size=_GPU_BATCH_SIZE
        )
    if names == _CHECKPOINT_FILES:
        return Builtin(folder.name, ADAPTER, "torch", given, incidental, files=files)
    return Builtin(folder.name, ADAPTER, None, given, incidental, files=files, device="cpu")


def _may_have_gpu() -> bool:
    """Only torch can tell for certain, but importing it would slow every run on a CPU."""
    return bool(shutil.which("nvidia-smi")) and all(map(importlib.util.find_spec, MODULES["torch"]))


def _folder(model: str) -> Path:
    return SMALL if model == "small" else real_path(os.path.expanduser(model))
