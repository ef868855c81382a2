"""`imbench export`: trace a checkpoint into ONNX graphs, and check them against the network."""

import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor, nn
from torch.onnx.utils import register_custom_op_symbolic

from imbench.baselines.checkpoint import load_checkpoint
from imbench.baselines.description import START, Description, describe
from imbench.baselines.ink import take_ink
from imbench.baselines.networks.network import Network, TorchBackend
from imbench.baselines.onnx_backend import GRAPHS, OnnxBackend, write_record
from imbench.baselines.search import Backend, Flags, Floats, Numbers, Parts, read
from imbench.baselines.settings import Decoding
from imbench.errors import InputError
from imbench.storage import filling

OPSET = 17
Named = dict[str, Tensor]


TOLERANCE = 1e-3
"""No token's probability, and no cell's attention, may differ by more."""
SAMPLES = (
    ("", 12),
    ("x", 14),
    ("a + b = c", 16),
    ("f(x) = 2x + 1", 16),
    ("(1 + n) / 2\ny - 3", 18),
    ("E = mc2 + 4 (p - q) [r + s] / 7 - 50 t + u", 20),
    ("1\n2\n3\n4", 16),
)
"""These are texts to draw, each with its size of type."""
_DECODING = Decoding(beams=3, max_tokens=16)


@dataclass(frozen=True)
class Exported:
    architecture: str
    parameters: int
    bytes: int
    images_checked: int
    largest_difference: float


class CheckFailedError(Exception):
    """The graphs do not compute what the network does."""


def export(folder: Path, out: Path, *, int8: bool = False) -> Exported:
    checkpoint = load_checkpoint(folder)
    network, model = checkpoint.network, describe(checkpoint)
    if not all(weight.isfinite().all() for weight in network.state_dict().values()):
        raise InputError(f"{folder} has weights that are not finite numbers.")
    with filling(out) as scratch:
        for part, graph in trace(network).items():
            if int8:
                round_graph(graph)
            onnx.save(graph, scratch / GRAPHS[part])
        write_record(scratch, model, network.stride, int8=int8)
        if int8:
            round_network(network)
        exported = OnnxBackend(scratch, network.stride, threads=1)
        difference = largest_difference(TorchBackend(network), exported, model)
        if not difference <= TOLERANCE:
            raise CheckFailedError(
                f"On sample images, the export's probabilities differ from torch's by "
                f"{difference:.2g}, where {TOLERANCE:g} is allowed. Nothing was written."
            )
        size = sum(path.stat().st_size for path in scratch.iterdir())
    return Exported(model.architecture, model.parameters, size, len(SAMPLES), difference)


@dataclass(frozen=True)
class _Call:
    function: Callable[..., Sequence[Tensor]]
    inputs: Named
    outputs: Named


class _Part(nn.Module):
    """Holding the network gives each weight its name in the graph."""

    def __init__(self, network: Network, function: Callable[..., Sequence[Tensor]]) -> None:
        super().__init__()
        self.network, self.function = network, function

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.function(*inputs))


@torch.no_grad()
def trace(network: Network) -> dict[str, onnx.ModelProto]:
    """Trace `encode`, `begin` and `step`. An axis is dynamic if it differs between two trials."""
    register_custom_op_symbolic("aten::mT", _swap_last_axes, OPSET)
    first, second = _calls(network, 2, 3, 5, 14, 2), _calls(network, 5, 7, 23, 34, 3)
    return {name: _graph(network, first[name], second[name]) for name in first}


def _calls(
    network: Network, images: int, beams: int, rows: int, columns: int, steps: int
) -> dict[str, _Call]:
    size = rows * network.stride, columns * network.stride
    ink, sizes = torch.zeros(1, 1, *size), torch.tensor([size])
    grid, mask = network.encode(ink, sizes)
    grids, masks = torch.cat([grid] * images), torch.cat([mask] * images)
    source, first = network.decoder.begin(grids, masks)

    def begin(grid: Tensor, mask: Tensor) -> list[Tensor]:
        source, state = network.decoder.begin(grid, mask)
        return [*source, *state]

    def step(tokens: Tensor, *parts: Tensor) -> list[Tensor]:
        own, state = list(parts[: len(source)]), list(parts[len(source) :])
        logits, attention, state = network.decoder.step(tokens, own, state)
        return [logits.log_softmax(-1), attention, *state]

    tokens, state = torch.full((images, beams), START), [torch.cat([p] * beams, 1) for p in first]
    for _ in range(steps):
        before = state
        chances, attention, *state = step(tokens, *source, *before)
    sources = _numbered("source", source)
    return {
        "encoder": _Call(
            network.encode, {"ink": ink, "sizes": sizes}, {"grid": grid, "mask": mask}
        ),
        "begin": _Call(begin, {"grid": grids, "mask": masks}, sources | _numbered("state", first)),
        "step": _Call(
            step,
            {"tokens": tokens, **sources, **_numbered("state", before)},
            {"log_probabilities": chances, "attention": attention, **_numbered("next", state)},
        ),
    }


def _numbered(kind: str, parts: Sequence[Tensor]) -> Named:
    return {f"{kind}_{number}": part for number, part in enumerate(parts)}


def _graph(network: Network, call: _Call, other: _Call) -> onnx.ModelProto:
    others = other.inputs | other.outputs
    free = {
        name: {
            axis: f"{name}_axis_{axis}"
            for axis, size in enumerate(tensor.shape)
            if size != others[name].shape[axis]
        }
        for name, tensor in (call.inputs | call.outputs).items()
    }
    file: Any = io.BytesIO()
    # torch warns of values that may have become constants. `export` tests whether they did.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Part(network, call.function).eval(),
            tuple(call.inputs.values()),
            file,
            input_names=list(call.inputs),
            output_names=list(call.outputs),
            dynamic_axes=free,
            opset_version=OPSET,
            # Unfolded, the weights stay the checkpoint's own. onnxruntime folds as it loads.
            do_constant_folding=False,
            dynamo=False,
        )
    return _compact(onnx.load_from_string(file.getvalue()))


def _swap_last_axes(graph: Any, x: Any) -> Any:
    rank = x.type().dim()
    return graph.op("Transpose", x, perm_i=[*range(rank - 2), rank - 1, rank - 2])


def _compact(model: onnx.ModelProto) -> onnx.ModelProto:
    """Number the inner values, whose long names would be a tenth of a small int8 model."""
    graph = model.graph
    kept = {"", *(value.name for value in (*graph.input, *graph.output, *graph.initializer))}
    names = {name: name for name in kept}
    for node in graph.node:
        node.ClearField("name")
        for values in node.input, node.output:
            values[:] = [names.setdefault(name, f"v{len(names)}") for name in values]
    graph.ClearField("value_info")
    return model


def round_network(network: Network) -> None:
    """Give the network the very weights that its graphs have after `round_graph`."""
    for weight in network.parameters():
        if weight.ndim > 1:
            levels, scales = _rounded(weight.detach().numpy())
            weight.data.copy_(torch.from_numpy(levels * scales))


# Only the weights are rounded, with a scale for each output channel. Rounding the activations too
# would make a row depend on the others in its batch, whose range sets their scale.
def round_graph(model: onnx.ModelProto) -> None:
    graph = model.graph
    for weight in list(graph.initializer):
        if len(weight.dims) > 1 and weight.data_type == onnx.TensorProto.FLOAT:
            name = weight.name
            levels, scales = _rounded(numpy_helper.to_array(weight))
            weight.CopyFrom(numpy_helper.from_array(levels, f"{name}.int8"))
            graph.initializer.append(numpy_helper.from_array(scales, f"{name}.scale"))
            # onnxruntime works these two out once. It would run a DequantizeLinear at each step.
            product = helper.make_node("Mul", [f"{name}.float", f"{name}.scale"], [name])
            graph.node.insert(0, product)
            graph.node.insert(0, to_float(weight.name, f"{name}.float"))


def to_float(given: str, made: str) -> onnx.NodeProto:
    return helper.make_node("Cast", [given], [made], to=onnx.TensorProto.FLOAT)


def _rounded(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    largest = np.abs(weight).max(axis=tuple(range(1, weight.ndim)), keepdims=True)
    scales = np.where(largest > 0, largest / np.float32(127), np.float32(1))
    return np.rint(weight / scales).astype(np.int8), scales


class _PairedBackend:
    """Runs two backends, returns the first one's results, and records how much they differ."""

    on_gpu = False

    def __init__(self, first: Backend, second: Backend) -> None:
        self.first, self.second, self.stride = first, second, first.stride
        self.differences: list[float] = []

    def encode(self, ink: Floats, sizes: Numbers) -> tuple[Floats, Flags]:
        """Each grid has the first's features and then the second's."""
        (one, mask), (other, its_mask) = (
            self.first.encode(ink, sizes),
            self.second.encode(ink, sizes),
        )
        self.differences.append(float(not np.array_equal(mask, its_mask)))
        return np.concatenate([one, other], axis=-1), mask

    def begin(self, grid: Floats, mask: Flags) -> tuple[Parts, Parts]:
        grids = map(np.ascontiguousarray, np.split(grid, 2, axis=-1))
        one, other = self.first.begin(next(grids), mask), self.second.begin(next(grids), mask)
        return one[0] + other[0], one[1] + other[1]

    def step(self, tokens: Numbers, source: Parts, state: Parts) -> tuple[Floats, Floats, Parts]:
        sources, states = len(source) // 2, len(state) // 2
        one = self.first.step(tokens, source[:sources], state[:states])
        other = self.second.step(tokens, source[sources:], state[states:])
        self.differences.append(np.abs(np.exp(one[0]) - np.exp(other[0])).max())
        self.differences.append(np.abs(one[1] - other[1]).max())
        return one[0], one[1], one[2] + other[2]

    def take(self, part: Any, rows: Numbers) -> Any:
        return part[rows]


def largest_difference(network: Backend, export: Backend, model: Description) -> float:
    """Run a beam search over the samples with both, fed the same tokens."""
    both = _PairedBackend(network, export)
    inks = [take_ink(_drawn(*sample), model.image, model.scale).pixels for sample in SAMPLES]
    read(both, inks, _DECODING)
    return float(np.max(both.differences))


def _drawn(text: str, size: int) -> Image.Image:
    image = Image.new("L", (480, 120), "white")
    ImageDraw.Draw(image).text((8, 8), text, "black", ImageFont.load_default(size))
    return image
