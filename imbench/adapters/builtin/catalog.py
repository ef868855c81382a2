"""What `hf:...` and `openai:...` come to: an adapter file, and checked options for its `load`."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from imbench.errors import InputError
from imbench.extras import Extra
from imbench.storage import real_path

_HERE = Path(__file__).parent
_PROMPT = "Transcribe the formula in this image as LaTeX. Reply with the LaTeX only."
_OPENAI_URL = "https://api.openai.com/v1"
_NOT_OF_THE_MODEL = (".log", ".out", ".md", ".pt", ".pth")
"""What training leaves beside a model, and transformers does not read."""

# For each option: the pattern of its value, and that in words.
_TEXT = (r".*\S.*", "some text")
_COUNT = (r"[1-9][0-9]{0,6}", "a whole number from 1 to 9999999")
_HF_OPTIONS = {
    "beams": _COUNT,
    "dtype": ("float32|float16|bfloat16|auto", "float32, float16, bfloat16 or auto"),
    "max_tokens": _COUNT,
    "prompt": _TEXT,
    "trust_remote_code": ("true|false", "true or false"),
}
_OPENAI_OPTIONS = {
    "api_key": (r"[!-~]+", "a key in ASCII, without spaces"),
    "api_key_env": (r"[A-Z_][A-Z0-9_]*", "the name of an environment variable"),
    "base_url": (r"https?://[^\s/?#]+[^\s?#]*", "a URL such as http://localhost:8000/v1"),
    "concurrency": (r"[1-9][0-9]{0,2}", "a whole number from 1 to 999"),
    "max_completion_tokens": _COUNT,
    "max_tokens": _COUNT,
    "prompt": _TEXT,
    "reasoning_effort": (r"[a-z]+", "a word such as low or high"),
    "retries": (r"[0-9]{1,2}", "a whole number from 0 to 99"),
    "temperature": (r"[0-9](\.[0-9]*)?|\.[0-9]+", "a number such as 0 or 0.7"),
}


@dataclass(frozen=True)
class Builtin:
    name: str
    adapter: Path
    extra: Extra
    options: Mapping[str, str]
    """All that `load` gets."""
    incidental: frozenset[str]
    """Options that may differ when a run continues."""
    source: str = ""
    """For the digest, with `files`: which model this is."""
    files: tuple[Path, ...] = ()
    remote: bool = False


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
    incidental = frozenset({"model", "revision"})
    return Builtin(name, _HERE / "hf_model.py", "hf", options, incidental, source, files)


def _openai(name: str, given: Mapping[str, str], timeout: float) -> Builtin:
    if not name:
        raise InputError("--model openai: needs the model's name after the colon.")
    usual_url = os.environ.get("OPENAI_BASE_URL", "").strip().rstrip("/") or _OPENAI_URL
    defaults = {"base_url": usual_url, "prompt": _PROMPT, "concurrency": "4", "retries": "5"}
    options = _checked("openai", given, _OPENAI_OPTIONS)
    options = _checked("openai", defaults | options, _OPENAI_OPTIONS)
    for pair in (("api_key", "api_key_env"), ("max_tokens", "max_completion_tokens")):
        if all(option in options for option in pair):
            raise InputError(f"Give -o {pair[0]} or -o {pair[1]}, not both.")
    # Reasoning models, which want max_completion_tokens, refuse both of these.
    if "max_completion_tokens" not in options:
        options = {"max_tokens": "2048", "temperature": "0", **options}
    options |= {"model": name, "timeout": str(timeout), "base_url": options["base_url"].rstrip("/")}
    # The OPENAI_ variables belong to one server: the one that the SDK would choose by itself.
    options["usual_server"] = str(options["base_url"] == usual_url).lower()
    incidental = frozenset(
        {"model", "api_key", "api_key_env", "usual_server", "concurrency", "retries", "timeout"}
    )
    adapter = _HERE / "openai_chat.py"
    return Builtin(name, adapter, "openai", options, incidental, name, remote=True)


def _checked(
    kind: str, given: Mapping[str, str], known: Mapping[str, tuple[str, str]]
) -> dict[str, str]:
    """No message quotes a value, which may be a key."""
    options = {}
    for name, value in given.items():
        if name not in known:
            raise InputError(f"-o {name}: {kind} models take only {', '.join(known)}.")
        pattern, words = known[name]
        options[name] = value if name == "prompt" else value.strip()
        if name in ("dtype", "trust_remote_code", "reasoning_effort"):
            options[name] = options[name].lower()
        if not re.fullmatch(pattern, options[name], re.DOTALL):
            raise InputError(f"-o {name} must be {words}.")
    return options
