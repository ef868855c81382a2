"""This traces any network into three ONNX graphs, through `encode`, `begin` and `step` alone."""

import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.onnx.utils import register_custom_op_symbolic

from imbench.baselines.description import START
from imbench.baselines.networks.network import Network

OPSET = 17
Named = dict[str, Tensor]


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
    """An axis is left free if it differs between two trials of unlike sizes."""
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
    # Its warnings are guesses at what a trace may have frozen. The export's check finds out.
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
