"""`--model hf:...` runs a vision encoder-decoder or image-text-to-text model of transformers."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
import transformers
from PIL import Image

if TYPE_CHECKING or __package__:
    from imbench.adapters.builtin import hf_loading
    from imbench.adapters.builtin.default_prompt import DEFAULT_PROMPT, PAGE_PROMPT
else:  # The worker runs this from its own folder, where imbench may not be installed.
    import hf_loading
    from default_prompt import DEFAULT_PROMPT, PAGE_PROMPT


SHARED_TOKENS = 256
"""On a CPU, a batch decodes this many together. Few formulas are longer, but every loop is."""
UNKNOWN_FAMILY = (
    'The model is of no known family, so it got the general prompt: "{}" '
    "If it was trained with a prompt of its own, give that with -o prompt=TEXT."
)
NEEDS_LAYOUT = (
    "The makers of {} cut a page into regions first, but here the model got the whole page. "
    "To measure their system, run it and give its Markdown to `imbench score --pages`."
)


@dataclass(frozen=True)
class Loaded:
    network: Any
    processor: Any
    tokenizer: Any
    text: str | None
    """This is the prompt as the network gets it."""
    opening: str
    """This is `<think>` if the chat template ends with it, and otherwise empty."""
    processor_options: dict[str, Any]
    hidden_tokens: set[int]
    end_of_reasoning: int | None
    max_tokens: int
    pages: bool
    details: dict[str, Any]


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
    families: str = "{}",
    pages: str = "",
    **dotted: str,
) -> None:
    """Load the model. `families` is hf_families.toml as JSON; `dotted` has `processor.NAME`s."""
    global loaded
    known = json.loads(families)
    network, processor, tokenizer, details = hf_loading.open_model(
        model, revision, dtype, trust_remote_code == "true", known
    )
    vocabulary = tokenizer.get_vocab()
    image_processor = type(getattr(processor, "image_processor", processor)).__name__
    family, facts = hf_loading.find_family(known, network, vocabulary, image_processor)
    if pages:
        facts = {**facts, **facts.get("page", {})}
    if facts.get("needs_layout"):
        details["prompt_note"] = NEEDS_LAYOUT.format(family)
    settings = hf_loading.token_settings(network, tokenizer, vocabulary, facts)
    network.generation_config = transformers.GenerationConfig(
        **settings,
        do_sample=False,
        num_beams=int(beams),
        num_return_sequences=int(beams),
        use_cache=True,
    )
    processor_options = facts.get("processor", {}) | hf_loading.options_for("processor", dotted)
    hf_loading.check_processor_options(processor, processor_options)
    hf_loading.check_template_options(processor, hf_loading.options_for("template", dotted))
    template_options = facts.get("template", {}) | hf_loading.options_for("template", dotted)
    if facts.get("prompt") is False and prompt:
        raise hf_loading.UnusableModelError(
            f"-o prompt: the processor of {family} takes no prompt."
        )
    is_chat = facts.get("prompt") is not False and bool(getattr(processor, "chat_template", None))
    if prompt is None and (is_chat or "image_mark" in facts):
        prompt = facts.get("prompt", PAGE_PROMPT if pages else DEFAULT_PROMPT)
        if family is None:
            details["prompt_note"] = UNKNOWN_FAMILY.format(prompt)
    text = chat_text(processor, prompt, template_options) if is_chat else plain_text(prompt, facts)
    # Without it, reasoning that is cut off would pass for an answer.
    opening = "<think>\n" if is_chat and str(text).rstrip().endswith("<think>") else ""
    details |= {
        "family": family,
        "architecture": type(network).__name__,
        "parameters": network.num_parameters(),
        "image_processor": image_processor,
        "processor_options": processor_options,
        "template_options": template_options,
        "end_tokens": tokenizer.convert_ids_to_tokens(settings["eos_token_id"] or []),
        "dtype": str(network.dtype).removeprefix("torch."),
        "beams": int(beams),
        "max_tokens": int(max_tokens),
        "prompt": prompt,
    }
    loaded = Loaded(
        network.to(device).eval(),
        processor,
        tokenizer,
        text,
        opening,
        processor_options,
        hf_loading.hidden_tokens(tokenizer, keep_tags=facts.get("keeps_tags", False)),
        vocabulary.get("</think>"),
        int(max_tokens),
        bool(pages),
        details,
    )
    try:  # A wrong value or a missing prompt shows only in use, and would look like a bad image.
        encode([Image.linear_gradient("L").convert("RGB")])
    except Exception as error:
        given = hf_loading.options_for("processor", dotted)
        advice = "" if is_chat else "\nIf it needs text with the image, give -o prompt=TEXT."
        raise hf_loading.UnusableModelError(
            f"The processor refuses {given or 'a test image'}: {error}{'' if given else advice}"
        ) from error


def chat_text(processor: Any, prompt: str | None, options: dict[str, Any]) -> str:
    content = [{"type": "image"}, *([{"type": "text", "text": prompt}] if prompt else [])]
    turn = {"role": "user", "content": content}
    return str(
        processor.apply_chat_template([turn], add_generation_prompt=True, tokenize=False, **options)
    )


def plain_text(prompt: str | None, facts: dict[str, Any]) -> str | None:
    """Return the text for a model with no chat template. The prompt may place the image itself."""
    mark, text = facts.get("image_mark", ""), prompt or ""
    return (text if mark.strip() in text else mark + text) or None


def run_details() -> dict[str, Any]:
    return loaded.details


def predict_batch(images: list[Any]) -> list[dict[str, Any]]:
    if hf_loading.is_vision_encoder_decoder(loaded.network):
        return predict_by_shape(images)
    on_cpu = loaded.network.device.type == "cpu"
    if on_cpu and loaded.pages:  # Nearly every page is longer than SHARED_TOKENS.
        return [generate(encode([image]))[0] for image in images]
    inputs = encode(images)
    mask = inputs.get("attention_mask")
    # Near the end of the context, a longer batch mate would leave a row less room.
    if mask is not None and not mask.all() and room_after(inputs) < loaded.max_tokens:
        return [generate(encode([image]))[0] for image in images]
    greedy = loaded.network.generation_config.num_beams == 1
    if not (on_cpu and greedy and len(images) > 1 and room_after(inputs) > SHARED_TOKENS):
        return generate(inputs)
    # Rows that have ended still cost a CPU their time, for as long as one batch mate goes on.
    return [
        generate(encode([image]))[0] if result["truncated"] else result
        for image, result in zip(images, generate(inputs, SHARED_TOKENS), strict=True)
    ]


def predict_by_shape(images: list[Any]) -> list[dict[str, Any]]:
    """These encoders take no mask, so they would read padding as part of the image."""
    each = [encode([image]).pixel_values for image in images]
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


def encode(images: list[Any]) -> Any:
    options = {"return_tensors": "pt", **loaded.processor_options}
    if hf_loading.is_vision_encoder_decoder(loaded.network):
        return loaded.processor(images=images, **options)
    if loaded.text is None:  # GOT-OCR2 writes its own text, and refuses nested images.
        return loaded.processor(images=images, padding=True, **options)
    # A chat template may have written the start token already.
    start = loaded.tokenizer.bos_token
    once = {"add_special_tokens": False} if start and loaded.text.startswith(start) else {}
    return loaded.processor(
        images=[[image] for image in images],
        text=[loaded.text] * len(images),
        padding=True,
        **once,
        **options,
    )


def room_after(inputs: Any) -> int:
    """Return how many new tokens are wanted and fit the decoder's positions."""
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


def generate(inputs: Any, room: int | None = None) -> list[dict[str, Any]]:
    network, room = loaded.network, room or room_after(inputs)
    beams, ends = network.generation_config.num_beams, network.generation_config.eos_token_id or []
    on_device = transformers.BatchFeature(dict(inputs)).to(network.device, dtype=network.dtype)
    mark = loaded.end_of_reasoning
    steps = SequenceScores(beams, ends if mark is None else [*ends, mark])
    processors = transformers.LogitsProcessorList([steps])
    with torch.inference_mode():
        output = network.generate(**on_device, max_new_tokens=room, logits_processor=processors)
    results: list[dict[str, Any]] = []
    for row, tokens in enumerate(output[:, steps.start :].tolist()):
        length = next((index for index, token in enumerate(tokens) if token in ends), len(tokens))
        text, with_end = text_of(tokens[:length]), tokens[: length + 1]
        total = steps.log_probability(row // beams, with_end)
        if row % beams == 0:
            # The confidence is the answer's: any long reasoning is improbable, word for word.
            cut = max(
                (i + 1 for i, token in enumerate(tokens[:length]) if token == mark), default=0
            )
            reasoning = steps.log_probability(row // beams, tokens[:cut]) if cut else None
            chance = None if total is None else math.exp(total - (reasoning or 0))
            results.append({"text": text, "truncated": length >= room, "confidence": chance})
        if beams > 1 and total is not None:
            candidate = {"text": text, "score": total / len(with_end)}
            results[-1].setdefault("candidates", []).append(candidate)
    return results


def text_of(tokens: list[int]) -> str:
    shown = [token for token in tokens if token not in loaded.hidden_tokens]
    # The clean-up is for prose: it would turn `\ ,` into `\,`.
    text: str = loaded.tokenizer.decode(shown, clean_up_tokenization_spaces=False)
    return loaded.opening + text.strip()


class SequenceScores:
    """A logits processor that changes nothing, and records how probable each sequence is.

    The `output_scores` of `generate` would keep the whole vocabulary's scores for every step and
    beam, which is gigabytes for a chat model. This keeps only the last step's.
    """

    def __init__(self, beams: int, ends: list[int]) -> None:
        """`ends` are the tokens that end an answer or its reasoning."""
        self.start: int | None = None
        """New tokens begin here: what models put before them differs."""
        self._beams, self._ends = beams, ends
        self._ended: dict[int, float] = {}
        """This has the log-probability of every prefix with an end token, by its hash."""
        self._rows: dict[tuple[int, ...], int] = {}
        self._totals: Any = None
        """For each prefix in `_rows` and each next token, this has their log-probability."""

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        if self.start is None:
            self.start = input_ids.shape[1]
        written = input_ids[:, self.start :].tolist()
        # A prefix is the number of an image, and then what one of its beams has written.
        prefixes = [(row // self._beams, *tokens) for row, tokens in enumerate(written)]
        totals = scores.float().log_softmax(-1)
        if self._rows:
            parents = [self._rows[prefix[:-1]] for prefix in prefixes]
            totals += self._totals[parents, input_ids[:, -1], None]
        for prefix, values in zip(prefixes, totals[:, self._ends].tolist(), strict=True):
            for end, value in zip(self._ends, values, strict=True):
                self._ended[hash((*prefix, end))] = value
        self._rows, self._totals = {prefix: row for row, prefix in enumerate(prefixes)}, totals
        return scores

    def log_probability(self, image: int, tokens: list[int]) -> float | None:
        """Return None unless the sequence ended or reached the last step: it is only padding."""
        sequence = (image, *tokens)
        if sequence[:-1] in self._rows:
            return float(self._totals[self._rows[sequence[:-1]], sequence[-1]])
        return self._ended.get(hash(sequence))
