"""`--model hf:...`: a vision encoder-decoder or image-text-to-text model of transformers."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download

CHAT_PROMPT = "Transcribe the formula in this image as LaTeX. Reply with the LaTeX only."
# All else in a repo's generation config is dropped. Sampling is not repeatable, penalties count a
# batch's padding, and a forced end token would hide truncation.
KEPT_SETTINGS = (
    "bos_token_id",
    "eos_token_id",
    "pad_token_id",
    "decoder_start_token_id",
    "forced_bos_token_id",
    "bad_words_ids",
    "suppress_tokens",
    "begin_suppress_tokens",
)


class UnusableModelError(Exception):
    stops_run = True


@dataclass(frozen=True)
class Loaded:
    network: Any
    processor: Any
    tokenizer: Any
    text: str | None
    """The prompt as the network gets it."""
    max_tokens: int
    details: dict[str, Any]


class FirstStep:
    """Notes where new tokens begin: what models put before them differs."""

    start: int | None = None

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        if self.start is None:
            self.start = input_ids.shape[1]
        return scores


loaded: Loaded


def load(
    device: str,
    model: str,
    revision: str | None = None,
    beams: str = "1",
    dtype: str = "float32",
    max_tokens: str = "1024",
    prompt: str | None = None,
    trust_remote_code: str = "false",
) -> None:
    global loaded
    details: dict[str, Any] = {}
    try:
        if revision:
            commit = Path(hf_hub_download(model, "config.json", revision=revision)).parent.name
            details = {"repo": model, "revision": revision, "commit": commit}
        source = {
            "revision": details.get("commit"),
            "trust_remote_code": trust_remote_code == "true",
        }
        network, processor, tokenizer = read_model(model, dtype, source)
    except (OSError, ValueError, ImportError) as error:
        message = str(error).strip()
        if "trust_remote_code" in message:
            message = "It needs code of its own. If you trust that, add -o trust_remote_code=true."
        raise UnusableModelError(f"{model}: {message}") from error
    kept = {name: getattr(network.generation_config, name, None) for name in KEPT_SETTINGS}
    for name in ("bos_token_id", "eos_token_id", "pad_token_id"):
        kept[name] = getattr(tokenizer, name) if kept[name] is None else kept[name]
    network.generation_config = transformers.GenerationConfig(
        **kept, do_sample=False, num_beams=int(beams), use_cache=True
    )
    text = prompt
    if getattr(processor, "chat_template", None):
        prompt = prompt or CHAT_PROMPT
        parts = [{"type": "image"}, {"type": "text", "text": prompt}]
        turn = {"role": "user", "content": parts}
        text = processor.apply_chat_template([turn], add_generation_prompt=True, tokenize=False)
    details |= {
        "architecture": type(network).__name__,
        "image_processor": type(getattr(processor, "image_processor", processor)).__name__,
        "dtype": str(network.dtype).removeprefix("torch."),
        "beams": int(beams),
        "max_tokens": int(max_tokens),
        "prompt": prompt,
    }
    loaded = Loaded(network.to(device).eval(), processor, tokenizer, text, int(max_tokens), details)


def read_model(model: str, dtype: str, source: dict[str, Any]) -> tuple[Any, Any, Any]:
    network, report = transformers.AutoModelForImageTextToText.from_pretrained(
        model, dtype=dtype, output_loading_info=True, **source
    )
    # An encoder's pooler takes no part in decoding, and TrOCR ships without one.
    if missing := sorted(key for key in report["missing_keys"] if ".pooler." not in key):
        raise ValueError(
            f"Its files lack {len(missing)} weights, such as {missing[0]}, which would be random. "
            "A model with layers of its own needs an adapter file."
        )
    if is_vision_encoder_decoder(network):
        # AutoProcessor finds only the tokenizer in TrOCR's repos.
        processor = transformers.AutoImageProcessor.from_pretrained(model, **source)
        return network, processor, transformers.AutoTokenizer.from_pretrained(model, **source)
    processor = transformers.AutoProcessor.from_pretrained(model, **source)
    if not hasattr(processor, "tokenizer"):
        raise ValueError("It has no processor for both images and text. Save one beside it.")
    tokenizer = processor.tokenizer
    tokenizer.padding_side = "right" if network.config.is_encoder_decoder else "left"
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return network, processor, tokenizer


def is_vision_encoder_decoder(network: Any) -> bool:
    return bool(network.config.model_type == "vision-encoder-decoder")


def run_details() -> dict[str, Any]:
    return loaded.details


def predict_batch(images: list[Any]) -> list[dict[str, Any]]:
    if is_vision_encoder_decoder(loaded.network):
        return predict_by_shape(images)
    inputs = encode_with_prompt(images)
    mask = inputs.get("attention_mask")
    # Near the end of the context, a longer batch mate would leave a row less room.
    if mask is not None and not mask.all() and room_after(inputs) < loaded.max_tokens:
        return [generate(encode_with_prompt([image]))[0] for image in images]
    return generate(inputs)


def predict_by_shape(images: list[Any]) -> list[dict[str, Any]]:
    """These encoders take no mask, so they would read padding as part of the image."""
    each = [loaded.processor(images=image, return_tensors="pt").pixel_values for image in images]
    groups = defaultdict(list)
    for index, pixels in enumerate(each):
        groups[pixels.shape].append(index)
    results: dict[int, dict[str, Any]] = {}
    for group in groups.values():
        inputs = {"pixel_values": torch.cat([each[index] for index in group])}
        if loaded.text:
            start = loaded.tokenizer.encode(loaded.text, add_special_tokens=False)
            inputs["decoder_input_ids"] = torch.tensor([start] * len(group))
        results.update(zip(group, generate(inputs), strict=True))
    return [results[index] for index in range(len(images))]


def encode_with_prompt(images: list[Any]) -> Any:
    if loaded.text is None:
        return loaded.processor(images=images, return_tensors="pt")
    # A chat template may have written the start token already.
    start = loaded.tokenizer.bos_token
    once = {"add_special_tokens": False} if start and loaded.text.startswith(start) else {}
    return loaded.processor(
        images=[[image] for image in images],
        text=[loaded.text] * len(images),
        padding=True,
        return_tensors="pt",
        **once,
    )


def room_after(inputs: Any) -> int:
    """How many new tokens are wanted and fit the decoder's positions."""
    config = loaded.network.config
    positions = getattr(config.get_text_config(decoder=True), "max_position_embeddings", None)
    if not positions:
        return loaded.max_tokens
    prefix = inputs.get("decoder_input_ids" if config.is_encoder_decoder else "input_ids")
    # One more for the start token that `generate` may add.
    used = 1 + (0 if prefix is None else prefix.shape[1])
    if used >= positions:
        raise ValueError(f"The image and prompt fill all of the model's {positions} positions.")
    return int(min(loaded.max_tokens, positions - used))


def generate(inputs: Any) -> list[dict[str, Any]]:
    network, first, room = loaded.network, FirstStep(), room_after(inputs)
    on_device = transformers.BatchFeature(dict(inputs)).to(network.device, dtype=network.dtype)
    processors = transformers.LogitsProcessorList([first])
    with torch.inference_mode():
        output = network.generate(**on_device, max_new_tokens=room, logits_processor=processors)
    ends = network.generation_config.eos_token_id
    ends = ends if isinstance(ends, list) else [ends]
    results = []
    for tokens in output[:, first.start :].tolist():
        length = next((index for index, token in enumerate(tokens) if token in ends), len(tokens))
        # The clean-up is for prose: it would turn `\ ,` into `\,`.
        text = loaded.tokenizer.decode(
            tokens[:length], skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        results.append({"text": text.strip(), "truncated": length >= room})
    return results
