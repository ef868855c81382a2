"""Which model to run, and how: what `--model` and the options beside it come to."""

import hashlib
import importlib.util
import math
import os
import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from imbench.adapters.redaction import redact_options
from imbench.errors import InputError, SetupError

DEFAULT_BATCH_SIZE = 16
DEFAULT_TIMEOUT = 600.0

_SMALL = Path(__file__).parents[1] / "baselines" / "small"
_SMALL_FILES = ("adapter.py", "network.py", "vocabulary.txt", "weights.safetensors")


@dataclass(frozen=True)
class Model:
    name: str
    adapter: Path
    digest: str
    """SHA-256 of the adapter (for a bundled model, all of it) and of files that options name."""
    options: Mapping[str, str] = field(repr=False)
    device: str | None
    """Several, between commas, get a worker each. `None` leaves the choice to the worker."""
    batch_size: int
    timeout: float
    """Seconds for one call of the model."""
    python: str
    seed: int = 0

    def describe(self) -> dict[str, object]:
        """Provenance, as JSON values that are safe to publish."""
        options = redact_options(self.options)
        return {"name": self.name, "digest": self.digest, "options": options, "seed": self.seed}


def resolve_model(
    model: str,
    *,
    options: Mapping[str, str],
    device: str | None,
    batch_size: int | None,
    timeout: float | None,
    python: str | None,
    seed: int = 0,
) -> Model:
    """Check what can be checked without running the model. `None` stands for a default."""
    if batch_size is not None and batch_size < 1:
        raise InputError(f"--batch-size must be at least 1, not {batch_size}.")
    if timeout is not None and (timeout <= 0 or math.isnan(timeout)):
        raise InputError(f"--timeout must be a positive number of seconds, not {timeout:g}.")
    if device is not None and not all(device.replace(" ", "").split(",")):
        raise InputError(f"--device {device!r}: write one device, or several as in cuda:0,cuda:1.")
    if "device" in options:
        raise InputError("-o device=... is not an option for the model: use --device.")
    if model == "small":
        if python is None:
            _require_torch_extra()
        name, files = model, [_SMALL / file for file in _SMALL_FILES]
    else:
        adapter = _adapter_file(model)
        named_by_folder = adapter.stem.lower() == "adapter" and adapter.parent.name
        name, files = named_by_folder or adapter.stem, [adapter]
    # Path.is_file raises on a value too long for a file name, such as a prompt.
    named = [Path(value) for _, value in sorted(options.items()) if os.path.isfile(value)]  # noqa: PTH113
    return Model(
        name=name,
        adapter=files[0],
        digest=_digest([*files, *named]),
        options=dict(options),
        device=device and device.replace(" ", ""),
        batch_size=batch_size or DEFAULT_BATCH_SIZE,
        timeout=timeout or DEFAULT_TIMEOUT,
        python=sys.executable if python is None else _interpreter(python),
        seed=seed,
    )


def _require_torch_extra() -> None:
    for package in ("torch", "safetensors"):
        if importlib.util.find_spec(package) is None:
            raise SetupError(
                f"--model small needs {package}, which is not installed. It comes with the "
                'torch extra: run pip install ".[torch]" in the imbench checkout.'
            )


def _adapter_file(model: str) -> Path:
    path = Path(model).expanduser()
    if path.suffix.lower() != ".py":
        inside = path / "adapter.py"
        hint = f" Did you mean {inside}?" if inside.is_file() else ""
        raise InputError(f"--model {model}: give `small` or the path of a .py adapter.{hint}")
    if not path.is_file():
        raise InputError(f"--model {model}: no such file.")
    return path.resolve()


def _interpreter(python: str) -> str:
    found = shutil.which(Path(python).expanduser() if python.startswith("~") else python)
    if found is None:
        raise InputError(
            f"--python {python}: no such program. Give an interpreter, such as ENV/bin/python."
        )
    # Not resolved: a virtual environment's python is a link to one that lacks its packages.
    return str(Path(found).absolute())


def _digest(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        try:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}.") from error
    return digest.hexdigest()
