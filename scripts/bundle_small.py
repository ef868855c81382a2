"""Export the bundled checkpoint into its own folder, with no second copy of its weights.

python scripts/bundle_small.py    (after a change to its weights, or to what its network computes)
python scripts/bundle_small.py --calibrate IM2LATEX_SAMPLE    (to fit its confidence again first)

Each graph's weights become ONNX external data: places in weights.safetensors.
"""

import argparse
import json
from pathlib import Path

import onnx
from msgspec import to_builtins

from imbench.adapters.model import SMALL
from imbench.baselines.checkpoint import CONFIG, WEIGHTS, load_checkpoint
from imbench.baselines.description import describe
from imbench.baselines.exporting import to_float, trace
from imbench.baselines.ink import take_ink
from imbench.baselines.onnx_backend import GRAPHS, write_record
from imbench.baselines.training.corpus import Example
from imbench.baselines.training.loop import calibrate, read_examples
from imbench.manifests.images.loading import load_image
from imbench.manifests.loading import load_dataset

TYPES = {"F16": onnx.TensorProto.FLOAT16, "F32": onnx.TensorProto.FLOAT}


def point_to_weights(graph: onnx.GraphProto, weights: Path) -> None:
    content = weights.read_bytes()
    body = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:body])
    for weight in graph.initializer:
        if stored := header.get(weight.name.removeprefix("network.")):
            start, end = stored["data_offsets"]
            graph.node.insert(0, to_float(f"{weight.name}.stored", weight.name))
            weight.name += ".stored"
            weight.data_type = TYPES[stored["dtype"]]
            onnx.external_data_helper.set_external_data(
                weight, weights.name, body + start, end - start
            )
            weight.ClearField("raw_data")


def write_calibration(sample: str) -> None:
    """Fit on the training split of im2markup's sample, which this model has never seen."""
    model = load_checkpoint(SMALL)
    imaging, beams = model.settings.image, model.settings.decoding.beams
    examples = [
        Example(take_ink(load_image(row), imaging, model.scale).pixels, row.reference.split())
        for row in load_dataset(sample, "train", need_images=True).samples
    ]
    answers = read_examples(model, examples, beams)
    # Saving the whole checkpoint would add training settings that this model was not trained with.
    config = json.loads((SMALL / CONFIG).read_text())
    config["calibration"] = to_builtins(calibrate(model, examples, answers, beams))
    (SMALL / CONFIG).write_text(json.dumps(config, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calibrate", metavar="IM2LATEX_SAMPLE")
    if sample := parser.parse_args().calibrate:
        write_calibration(sample)
    checkpoint = load_checkpoint(SMALL)
    for part, model in trace(checkpoint.network).items():
        point_to_weights(model.graph, SMALL / WEIGHTS)
        (SMALL / GRAPHS[part]).write_bytes(model.SerializeToString())
    write_record(SMALL, describe(checkpoint), checkpoint.network.stride, int8=False)


if __name__ == "__main__":
    main()
