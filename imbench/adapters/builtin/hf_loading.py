"""These functions read a model of transformers, and check it and its options before it runs."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import inspect
import json
import re
import shlex
import sys
from pathlib import Path
from typing import Any

import transformers
from huggingface_hub import hf_hub_download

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
# Special tokens that say where reasoning ends and the answer begins, which must stay in the text.
REASONING_MARK = re.compile(r"think|thought|reason|answer|channel|message|_of_box", re.IGNORECASE)
# A repo's own code registers a network that has `generate` under one of these.
AUTO_CLASSES = ("AutoModelForImageTextToText", "AutoModelForCausalLM")
OTHER_WAYS = "Serve it and use --model openai:NAME, or write an adapter file."


class UnusableModelError(Exception):
    stops_run = True


def open_model(
    model: str, revision: str | None, dtype: str, trust_remote_code: bool, families: dict[str, Any]
) -> tuple[Any, Any, Any, dict[str, Any]]:
    """Return the network, its processor, its tokenizer, and the commit that they are from."""
    check_torchvision()
    details: dict[str, Any] = {}
    config: dict[str, Any] = {}
    try:
        if revision:
            commit = Path(hf_hub_download(model, "config.json", revision=revision)).parent.name
            details = {"repo": model, "revision": revision, "commit": commit}
        source = {
            "revision": details.get("commit"),
            "trust_remote_code": trust_remote_code,
        }
        config, _ = transformers.PreTrainedConfig.get_config_dict(
            model, revision=source["revision"]
        )
        network, processor, tokenizer = read_model(model, dtype, source, classes(config, families))
    except (OSError, ValueError, ImportError) as error:
        message = str(error).strip()
        own = {name for name in config.get("auto_map", ()) if name.startswith("AutoModel")}
        untrusted = "trust_remote_code" in message
        if "Unrecognized configuration class" in message or (
            untrusted and own and own.isdisjoint(AUTO_CLASSES)
        ):
            message = (
                f"transformers has no class that writes text for an image with a model of type "
                f"{config.get('model_type')}. {OTHER_WAYS}"
            )
        elif untrusted:
            message = "It needs code of its own. If you trust that, add -o trust_remote_code=true."
        elif "torchvision" in message.lower() and not importlib.util.find_spec("torchvision"):
            message = (
                f"Its processor needs torchvision. Install it with:\n  {torchvision_command()}"
            )
        raise UnusableModelError(f"{model}: {message}") from error
    return network, processor, tokenizer, details


def classes(config: dict[str, Any], families: dict[str, Any]) -> dict[str, str]:
    """Return the names of the classes that load the network and the processor."""
    architectures = [name.lower() for name in config.get("architectures") or ()]
    for facts in families.values():
        if "classes" in facts and facts["classes"]["network"].lower() in architectures:
            return dict(facts["classes"])
    built_in = config.get("model_type") in transformers.CONFIG_MAPPING
    own = [name for name in AUTO_CLASSES if name in config.get("auto_map", ()) and not built_in]
    return {"network": (own or AUTO_CLASSES)[0], "processor": "AutoProcessor"}


def check_torchvision() -> None:
    """Refuse a build for another torch, which transformers reports as some missing class."""
    if importlib.util.find_spec("torchvision"):
        try:
            importlib.import_module("torchvision")
        except Exception as error:
            raise UnusableModelError(
                f"torchvision does not work with torch {importlib.metadata.version('torch')}: "
                f"{error}\nUninstall it, then install a matching build with:\n"
                f"  {torchvision_command()}"
            ) from error


def torchvision_command() -> str:
    """Return a command that pins the installed torch, so that a torchvision for it is chosen."""
    version = importlib.metadata.version("torch")
    command = [sys.executable, "-m", "pip", "install"]
    if not importlib.util.find_spec("pip"):
        command = ["uv", "pip", "install", "--python", sys.executable]
    command += [f"torch=={version}", "torchvision"]
    if build := version.partition("+")[2]:  # Such as cpu or cu128, which only PyTorch publishes.
        command += ["--index-url", f"https://download.pytorch.org/whl/{build}"]
    return shlex.join(command)


def find_family(
    families: dict[str, Any], network: Any, vocabulary: dict[str, int], image_processor: str
) -> tuple[str | None, dict[str, Any]]:
    network_class = type(network).__name__
    for name, facts in families.items():
        if (
            network.config.model_type in facts["model_types"]
            and network_class == facts.get("classes", {}).get("network", network_class)
            and all(token in vocabulary for token in facts.get("has_tokens", ()))
            and image_processor.startswith(facts.get("image_processor", ""))
        ):
            return name, facts
    return None, {}


def token_settings(
    network: Any, tokenizer: Any, vocabulary: dict[str, int], facts: dict[str, Any]
) -> dict[str, Any]:
    """Return the tokens that start, end or may not be in an answer, as generation settings."""

    def ids(fact: str) -> list[int]:
        return [vocabulary[token] for token in facts.get(fact, ()) if token in vocabulary]

    kept: dict[str, Any] = {
        name: getattr(network.generation_config, name, None) for name in KEPT_SETTINGS
    }
    for name in ("bos_token_id", "eos_token_id", "pad_token_id"):
        kept[name] = getattr(tokenizer, name) if kept[name] is None else kept[name]
    ends = [kept["eos_token_id"]] if isinstance(kept["eos_token_id"], int) else kept["eos_token_id"]
    kept["eos_token_id"] = list(dict.fromkeys([*(ends or ()), *ids("end_tokens")])) or None
    kept["suppress_tokens"] = [*(kept["suppress_tokens"] or ()), *ids("banned_tokens")] or None
    return kept


def hidden_tokens(tokenizer: Any, *, keep_tags: bool) -> set[int]:
    """Return the special tokens that are no part of the text, such as padding."""
    added = {index for index, token in tokenizer.added_tokens_decoder.items() if token.special}
    names = {i: tokenizer.convert_ids_to_tokens(i) for i in added.union(tokenizer.all_special_ids)}
    if keep_tags:  # The tags are like <formula>, and the tokens that steer a chat like <|pad|>.
        return {index for index, name in names.items() if name.startswith("<|")}
    return {index for index, name in names.items() if not REASONING_MARK.search(name)}


def options_for(part: str, dotted: dict[str, str]) -> dict[str, Any]:
    """Return the options written `-o PART.NAME=VALUE`. A value is JSON, or else text."""
    options = {}
    for key, value in dotted.items():
        prefix, _, name = key.partition(".")
        if prefix == part:
            try:
                options[name] = json.loads(
                    value.lower().replace("none", "null") if value.isalpha() else value
                )
            except ValueError:
                options[name] = value
    return options


def check_processor_options(processor: Any, options: dict[str, Any]) -> None:
    """Refuse a name that the processor does not know, which it would ignore."""
    declared = [
        getattr(processor, "valid_processor_kwargs", None),
        getattr(getattr(processor, "image_processor", processor), "valid_kwargs", None),
    ]
    known = {name for kwargs in declared for name in getattr(kwargs, "__annotations__", ())}
    known |= inspect.signature(processor).parameters.keys()
    known -= {"images", "text", "videos", "audio", "return_tensors", "args", "kwargs"}
    if unknown := sorted(options.keys() - known):
        raise UnusableModelError(
            f"-o processor.{unknown[0]}: {type(processor).__name__} takes only "
            f"{', '.join(sorted(known))}."
        )


def check_template_options(processor: Any, options: dict[str, Any]) -> None:
    for name in options:
        if not re.search(rf"\b{name}\b", str(getattr(processor, "chat_template", ""))):
            raise UnusableModelError(f"-o template.{name}: no chat template of the model uses it.")


def read_model(
    model: str, dtype: str, source: dict[str, Any], names: dict[str, str]
) -> tuple[Any, Any, Any]:
    network, report = getattr(transformers, names["network"]).from_pretrained(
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
    processor = getattr(transformers, names["processor"]).from_pretrained(model, **source)
    if not hasattr(processor, "tokenizer"):
        raise ValueError(
            "It has no processor for both images and text. If it uses one of transformers', save "
            f"that beside it. Otherwise: {OTHER_WAYS}"
        )
    tokenizer = processor.tokenizer
    tokenizer.padding_side = "right" if network.config.is_encoder_decoder else "left"
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return network, processor, tokenizer


def is_vision_encoder_decoder(network: Any) -> bool:
    return bool(network.config.model_type == "vision-encoder-decoder")
