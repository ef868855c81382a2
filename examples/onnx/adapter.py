"""An encoder and a decoder in ONNX, laid out as Optimum exports a vision encoder-decoder.

In its environment: pip install onnxruntime tokenizers pillow
"""

import json
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image
from tokenizers import Tokenizer


def load(device, folder, max_tokens="512"):
    global encoder, decoder, tokenizer, special, preparation, limit
    folder, limit = Path(folder), int(max_tokens)
    kind, _, index = device.partition(":")
    provider = f"{kind.upper()}ExecutionProvider"
    providers = [(provider, {"device_id": index} if index else {})]
    encoder = onnxruntime.InferenceSession(folder / "encoder_model.onnx", providers=providers)
    decoder = onnxruntime.InferenceSession(folder / "decoder_model.onnx", providers=providers)
    if provider not in decoder.get_providers():  # It would go on with the CPU.
        raise ValueError(f"This onnxruntime cannot use {device}. Give --device cpu.")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    special = json.loads((folder / "generation_config.json").read_bytes())
    preparation = json.loads((folder / "preprocessor_config.json").read_bytes())


def prepare(image):
    """As TrOCR does. Change this if your model was trained on crops or padding."""
    size = preparation["size"]["width"], preparation["size"]["height"]
    pixels = np.asarray(image.resize(size, Image.Resampling(preparation["resample"]))) / 255
    pixels = (pixels - preparation["image_mean"]) / preparation["image_std"]
    return pixels.transpose(2, 0, 1)[None].astype(np.float32)


def predict(image):
    states = encoder.run(["last_hidden_state"], {"pixel_values": prepare(image)})[0]
    ids = [special["decoder_start_token_id"]]
    for _ in range(limit):
        inputs = {"input_ids": np.array([ids], np.int64), "encoder_hidden_states": states}
        token = int(decoder.run(["logits"], inputs)[0][0, -1].argmax())
        if token == special["eos_token_id"]:
            break
        ids.append(token)
    return {"text": tokenizer.decode(ids[1:]), "truncated": len(ids) > limit}
