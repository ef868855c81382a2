"""Here `hf:...` and `openai:...` become an adapter file, and checked options for its `load`."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from msgspec import field

from imbench.adapters.builtin.default_prompt import DEFAULT_PROMPT, PAGE_PROMPT
from imbench.errors import InputError
from imbench.extras import Extra
from imbench.formats.typed import TomlTable, checked
from imbench.storage import real_path

_HERE = Path(__file__).parent
HF_FAMILIES = _HERE / "hf_families.toml"
_OPENAI_URL = "https://api.openai.com/v1"
_NOT_OF_THE_MODEL = (".log", ".out", ".md", ".pt", ".pth")
"""Training leaves these beside a model, and transformers does not read them."""

# For each option: the pattern of its value, and that in words.
_TEXT = (r".*\S.*", "some text")
_COUNT = (r"[1-9][0-9]{0,6}", "a whole number from 1 to 9999999")
_HF_OPTIONS = {
    "beams": _COUNT,
    "dtype": ("float32|float16|bfloat16|auto", "float32, float16, bfloat16 or auto"),
    "max_tokens": _COUNT,
    "prompt": _TEXT,
    "trust_remote_code": ("true|false", "true or false"),
    "processor.NAME": _TEXT,
    "template.NAME": _TEXT,
}
_OPENAI_OPTIONS = {
    "api_key": (r"[!-~]+", "a key in ASCII, without spaces"),
    "api_key_env": (r"[A-Z_][A-Z0-9_]*", "the name of an environment variable"),
    "base_url": (r"https?://[^\s/?#]+[^\s?#]*", "a URL such as http://localhost:8000/v1"),
    "concurrency": (r"[1-9][0-9]{0,2}", "a whole number from 1 to 999"),
    "extra_body": (r"\{.*\}", 'a JSON object such as {"seed": 1}'),
    "logprobs": ("true|false", "true or false"),
    "max_completion_tokens": _COUNT,
    "max_tokens": _COUNT,
    "min_side": (r"[0-9]{1,4}", "a whole number of pixels from 0 to 9999"),
    "prompt": _TEXT,
    "quota_wait": (r"[0-9]{1,6}", "a whole number of seconds from 0 to 999999"),
    "reasoning_effort": (r"[a-z]+", "a word such as low or high"),
    "retries": (r"[0-9]{1,2}", "a whole number from 0 to 99"),
    "temperature": (r"[0-9](\.[0-9]*)?|\.[0-9]+", "a number such as 0 or 0.7"),
}
_OPENAI_PARAMETERS = ("max_completion_tokens", "max_tokens", "prompt", "temperature")
"""`-o NAME=none` leaves these out of a request. To `reasoning_effort`, none is a value."""


PAGE_TOKENS = "8192"


@dataclass(frozen=True)
class Builtin:
    name: str
    adapter: Path
    extra: Extra | None
    options: Mapping[str, str]
    """These are all that `load` gets."""
    incidental: frozenset[str]
    """These options may differ when a run continues."""
    source: str = ""
    """With `files`, this tells the digest which model it is."""
    files: tuple[Path, ...] = ()
    device: str | None = None
    """This is its device if none is asked for."""
    batch_size: int | None = None
    """This is its batch size if none is asked for."""
    remote: bool = False
    timeout_per_image: bool = False
    """If this is set, the default time limit grows with the batch."""
    page_options: Mapping[str, str] | None = None
    """These replace the defaults in `options` when the model is asked for whole pages."""


class _PageFacts(TomlTable, frozen=True):
    prompt: str | bool | None = None
    processor: Mapping[str, Any] | None = None
    keeps_tags: bool = False
    needs_layout: bool = False


class _Family(TomlTable, frozen=True):
    """The head of hf_families.toml explains these keys."""

    model_types: tuple[str, ...]
    sources: Mapping[str, str]
    has_tokens: tuple[str, ...] = ()
    image_processor: str = ""
    classes: Mapping[str, str] = field(default_factory=dict)
    prompt: str | bool | None = None
    image_mark: str = ""
    end_tokens: tuple[str, ...] = ()
    banned_tokens: tuple[str, ...] = ()
    processor: Mapping[str, Any] = field(default_factory=dict)
    template: Mapping[str, Any] = field(default_factory=dict)
    page: _PageFacts | None = None


def find_builtin(model: str, options: Mapping[str, str], timeout: float) -> Builtin | None:
    kind, colon, name = model.partition(":")
    if colon and kind.lower() == "openai":
        return _openai(name.strip(), options, timeout)
    if colon and kind.lower() == "hf":
        return _hf(name.strip(), options)
    folder = Path(os.path.expanduser(model))
    if (folder / "config.json").is_file() and not (folder / "adapter.py").exists():
        return _hf(model, options)
    return None


def _hf(name: str, given: Mapping[str, str]) -> Builtin:
    if _is_none(given.get("prompt")):
        options = _checked("hf", {**given, "prompt": "none"}, _HF_OPTIONS) | {"prompt": ""}
    else:
        options = _checked("hf", given, _HF_OPTIONS)
    folder = real_path(os.path.expanduser(name))
    files: tuple[Path, ...] = ()
    if name and folder.is_dir():
        if not (folder / "config.json").is_file():
            raise InputError(f"--model hf:{name}: that folder has no config.json.")
        files = tuple(
            path
            for path in sorted(folder.iterdir())
            if path.is_file() and path.name[0] != "." and path.suffix not in _NOT_OF_THE_MODEL
        )
        name, source = folder.name, "/".join(path.name for path in files)
        options["model"] = str(folder)
    elif found := re.fullmatch(r"(\w[\w.-]*(?:/\w[\w.-]*)?)(?:@(\S+))?", name):
        options |= {"model": found[1], "revision": found[2] or "main"}
        name, source = found[1], f"{found[1]}@{options['revision']}"
    else:
        raise InputError(f"--model hf:{name}: that is neither a folder nor OWNER/NAME[@REVISION].")
    # Read here, because the model's Python may be older than tomllib.
    families = tomllib.loads(HF_FAMILIES.read_text("utf-8"))
    checked(families, dict[str, _Family], HF_FAMILIES)
    for facts in families.values():
        del facts["sources"]
    options["families"] = json.dumps(families)
    incidental = frozenset({"model", "revision", "families"})
    adapter, source = _HERE / "hf_model.py", source + options["families"]
    files += (_HERE / "hf_loading.py", _HERE / "default_prompt.py")
    builtin = Builtin(name, adapter, "hf", options, incidental, source, files)
    page_options = {"pages": "1", "max_tokens": options.get("max_tokens", PAGE_TOKENS)}
    return replace(builtin, timeout_per_image=True, page_options=page_options)


def _openai(name: str, given: Mapping[str, str], timeout: float) -> Builtin:
    if not name:
        raise InputError("--model openai: needs the model's name after the colon.")
    left_out = {key for key in _OPENAI_PARAMETERS if _is_none(given.get(key))}
    given = {key: value for key, value in given.items() if key not in left_out}
    for pair in (("api_key", "api_key_env"), ("max_tokens", "max_completion_tokens")):
        if all(option in given for option in pair):
            raise InputError(f"Give -o {pair[0]} or -o {pair[1]}, not both.")
    usual_url = os.environ.get("OPENAI_BASE_URL", "").strip().rstrip("/") or _OPENAI_URL
    defaults = {"base_url": usual_url, "prompt": DEFAULT_PROMPT, "concurrency": "4", "retries": "5"}
    # Qwen3-VL's servers refuse a side under 32 pixels, and Qwen2.5-VL's one under 28.
    defaults |= {"min_side": "32", "logprobs": "true"}
    # Reasoning models, which want max_completion_tokens, refuse both of these.
    if "max_completion_tokens" not in given:
        defaults |= {"max_tokens": "2048", "temperature": "0"}
    defaults = {key: value for key, value in defaults.items() if key not in {*left_out, *given}}
    options = _checked("openai", {**given, **defaults}, _OPENAI_OPTIONS)
    options.setdefault("quota_wait", "120" if int(options["retries"]) else "0")
    try:
        json.loads(options.get("extra_body", "{}"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"-o extra_body is not valid JSON: {error}.") from None
    options |= {"model": name, "timeout": str(timeout), "base_url": options["base_url"].rstrip("/")}
    # The OPENAI_ variables belong to one server: the one that the SDK would choose by itself.
    options["usual_server"] = str(options["base_url"] == usual_url).lower()
    options["defaults"] = ",".join(defaults)
    incidental = {"model", "api_key", "api_key_env", "usual_server", "defaults"}
    incidental |= {"concurrency", "retries", "quota_wait", "timeout"}
    adapter, files = _HERE / "openai_chat.py", (_HERE / "openai_request.py",)
    builtin = Builtin(name, adapter, "openai", options, frozenset(incidental), name, files)
    for_pages = {"prompt": PAGE_PROMPT, "max_tokens": PAGE_TOKENS}
    page_options = {key: value for key, value in for_pages.items() if key in defaults}
    return replace(builtin, remote=True, page_options=page_options)


def _is_none(value: str | None) -> bool:
    return value is not None and value.strip().lower() in ("", "none")


def _checked(
    kind: str, given: Mapping[str, str], known: Mapping[str, tuple[str, str]]
) -> dict[str, str]:
    """No message quotes a value, which may be a key."""
    options = {}
    for name, value in given.items():
        entry = re.sub(r"\.\w+$", ".NAME", name)
        if entry not in known:
            raise InputError(f"-o {name}: {kind} models take only {', '.join(known)}.")
        pattern, words = known[entry]
        options[name] = value if name == "prompt" else value.strip()
        if name in ("dtype", "trust_remote_code", "reasoning_effort", "logprobs"):
            options[name] = options[name].lower()
        if not re.fullmatch(pattern, options[name], re.DOTALL):
            raise InputError(f"-o {name} must be {words}.")
    return options
