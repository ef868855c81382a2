"""An export's files, and running its graphs in onnxruntime on the CPU."""

import hashlib
import json
import platform
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, to_builtins
from numpy.typing import NDArray

from imbench.baselines.description import Description, read_versioned
from imbench.baselines.search import Flags, Floats, Numbers, Parts
from imbench.errors import InputError, SetupError

FORMAT = 1
RECORD = "imbench-export.json"
GRAPHS = {part: f"{part}.onnx" for part in ("encoder", "begin", "step")}


class Export(Struct, frozen=True):
    format: int
    weights: Literal["float32", "int8"]
    stride: int
    sha256: dict[str, str]
    """These are the digests of the graphs, in which damage could go unnoticed."""
    model: Description


def write_record(folder: Path, model: Description, stride: int, *, int8: bool) -> None:
    digests = {name: _digest(folder / name) for name in GRAPHS.values()}
    record = Export(FORMAT, "int8" if int8 else "float32", stride, digests, model)
    (folder / RECORD).write_text(json.dumps(to_builtins(record), indent=1) + "\n", encoding="ascii")


def read_record(folder: Path) -> Export:
    record = read_versioned(folder / RECORD, Export, FORMAT)
    for name in GRAPHS.values():
        if _digest(folder / name) != record.sha256.get(name):
            raise InputError(
                f"{folder / name} is not the file that {RECORD} describes. Export the model again."
            )
    return record


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class MissingRuntimeError(SetupError):
    stops_run = True
    """The worker then shows the message without a traceback."""


try:
    import onnxruntime
except ImportError as error:
    raise MissingRuntimeError(
        f"`small` and exports need onnxruntime, which this Python {platform.python_version()} "
        f"cannot import: {error}.\n"
        "Try `pip install onnxruntime`. If it has no wheel for this Python, install imbench with "
        "an older one. In a checkout, delete .venv and run: make demo PYTHON=python3.13\n"
        "Scoring and other models work without it."
    ) from error


class _Graph:
    def __init__(self, path: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # The steps are tiny, and threads that spin between them starve a busy machine.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # It would keep a plan of its memory for each set of shapes, and these seldom recur.
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.inputs = [value.name for value in self.session.get_inputs()]
        self.outputs = [value.name for value in self.session.get_outputs()]

    def __call__(self, given: dict[str, Any]) -> list[Any]:
        """A graph lacks any input that its network does not read."""
        return list(self.session.run(self.outputs, {name: given[name] for name in self.inputs}))


class OnnxBackend:
    on_gpu = False

    def __init__(self, folder: Path, stride: int, threads: int) -> None:
        """With 0 `threads`, there is one for each core."""
        self.stride = stride
        self._encoder, self._begin, self._step = (
            _Graph(folder / name, threads) for name in GRAPHS.values()
        )
        self._sources = sum(name.startswith("source") for name in self._begin.outputs)

    def encode(self, ink: Floats, sizes: Numbers) -> tuple[Floats, Flags]:
        grid, mask = self._encoder({"ink": ink, "sizes": sizes})
        return grid, mask

    def begin(self, grid: Floats, mask: Flags) -> tuple[Parts, Parts]:
        parts = self._begin({"grid": grid, "mask": mask})
        return parts[: self._sources], parts[self._sources :]

    def step(self, tokens: Numbers, source: Parts, state: Parts) -> tuple[Floats, Floats, Parts]:
        given = dict(zip(self._begin.outputs, (*source, *state), strict=True), tokens=tokens)
        chances, attention, *state = self._step(given)
        return chances, attention, state

    def take(self, part: NDArray[Any], rows: Numbers) -> NDArray[Any]:
        return part.take(rows, axis=0)
