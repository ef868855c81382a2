"""This program runs an adapter, in the model's own environment.

It must stay valid on Python 3.8, import nothing of imbench, and need only Pillow.

It talks to its host over the socket whose descriptor is its argument. A message is a line of JSON.
The first request names the adapter. Each later one lists image sizes, and is followed by the RGB
bytes of those images, or else gives the `seed` of a new run.
A reply that has `error` stands for the whole request. The host reads
the replies into the types of `messages.py`, so a key that is added here is added there too.
"""

from __future__ import annotations

import base64
import errno
import faulthandler
import functools
import importlib.util
import io
import json
import math
import os
import pathlib
import pickle
import platform
import random
import re
import socket
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

MAX_ATTENTION_VALUES = 5_000_000
MAX_CANDIDATES = 100
MAX_ERROR_CHARACTERS = 8_000

LIBRARIES = ("PIL", "numpy", "torch", "transformers", "onnxruntime", "tensorflow", "jax", "paddle")
INSTALLED = re.compile(r"/(site|dist)-packages(/|$)")
LIBRARY_CODE = (".py", ".pyc", ".pyi", ".so")
WATCHED_EVENTS = {
    *("open", "os.rename", "os.mkdir", "os.listdir", "os.scandir"),
    *("socket.connect", "subprocess.Popen", "os.system"),
}
OUT_OF_MEMORY = re.compile(
    r"out ?of ?memory|resource_?exhausted|(can't|cannot|failed to) allocate|alloc_failed|bad_alloc",
    re.IGNORECASE,
)


class ContractError(Exception):
    """The adapter is not what imbench expects. No traceback would add to the message."""


def import_adapter(path: Path) -> ModuleType:
    """Run the file as `python FILE` would, but not as `__main__`."""
    sys.argv[:] = [str(path)]
    sys.path.insert(0, str(path.parent))
    # Under its own name, the adapter's siblings and child processes can import it too.
    name = "imbench_adapter" if path.stem in sys.modules or "." in path.stem else path.stem
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    module.__spec__ = importlib.util.spec_from_file_location(name, path)
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    return module


def best_device() -> str:
    if importlib.util.find_spec("torch") is None:
        return "cpu"
    import torch

    if has_cuda():
        return "cuda"
    return "mps" if hasattr(torch.backends, "mps") and torch.backends.mps.is_available() else "cpu"


def seed_libraries(seed: int) -> None:
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


def generator_states() -> dict[str, object]:
    states: dict[str, object] = {"random": random.getstate()}
    if "numpy" in sys.modules:
        states["numpy"] = pickle.dumps(sys.modules["numpy"].random.get_state())
    if "torch" in sys.modules:
        # A state that cannot be read equals no other. That costs a reload, and never a run.
        states["torch"] = object()
        with suppress(Exception):
            owners = filter(None, (sys.modules["torch"], cuda_in_use()))
            states["torch"] = [owner.get_rng_state().tolist() for owner in owners]
    return states


class Seeding:
    """This seeds the generators at each step of loading, and notes whether a step drew on them."""

    def __init__(self, seed: int) -> None:
        self.drawn = False
        self._seed = seed
        self._seeded: list[str] = []
        self.again()

    def again(self) -> None:
        used = generator_states()
        seed_libraries(self._seed)
        fresh = generator_states()
        self.drawn |= any(used[name] != fresh[name] for name in self._seeded)
        self._seeded = list(fresh)


def begin_run(seed: int) -> dict[str, Any]:
    """Leave the generators and the memory's peak as they would be after a `load` with this seed."""
    seed_libraries(seed)
    cuda = cuda_in_use()
    if cuda is not None:
        cuda.reset_peak_memory_stats()
    return {}


def load(adapter: Any, request: dict[str, Any], seeding: Seeding) -> dict[str, Any]:
    device, options = request["device"], request["options"]
    batched = callable(getattr(adapter, "predict_batch", None))
    if not batched and not callable(getattr(adapter, "predict", None)):
        raise ContractError("The file defines neither predict(image) nor predict_batch(images).")
    if hasattr(adapter, "load"):
        device = device or best_device()
        if device.startswith("cuda:") and has_cuda():
            choose_gpu(device)
        seeding.again()
        adapter.load(device, **options)
    elif options or device not in (None, "cpu"):
        raise ContractError("The file has no load(device, **options) to take --device or -o.")
    else:
        device = None
    seeding.again()
    libraries = {
        "Pillow" if name == "PIL" else name: str(sys.modules[name].__version__)
        for name in LIBRARIES
        if hasattr(sys.modules.get(name), "__version__")
    }
    info = {"device": device, "python": platform.python_version(), "libraries": libraries}
    cuda = cuda_in_use()
    if cuda is not None:
        info["device_name"] = cuda.get_device_name()
    gpus = cuda.device_count() if cuda is not None and device == "cuda" else 0
    details = details_of(adapter)
    commit = details.get("commit") if isinstance(details, dict) else None
    return {"batched": batched, "info": info, "gpus": gpus, "details": details, "commit": commit}


def details_of(adapter: Any) -> Any:
    return json.loads(
        json.dumps(getattr(adapter, "run_details", dict)(), default=str, allow_nan=False)
    )


def has_cuda() -> bool:
    return "torch" in sys.modules and bool(sys.modules["torch"].cuda.is_available())


def choose_gpu(device: str) -> None:
    """Make it torch's current one, so that a bare `.cuda()` goes there too."""
    cuda = sys.modules["torch"].cuda
    visible = [f"cuda:{number}" for number in range(cuda.device_count())]
    if device not in visible:
        raise ContractError(f"--device {device}: torch sees only {', '.join(visible)}.")
    cuda.set_device(device)


def cuda_in_use() -> Any:
    cuda = sys.modules.get("torch.cuda")
    return cuda if cuda is not None and cuda.is_initialized() else None


class Watcher:
    """This notes each path that Python uses from now on. `read_tracker.py` interprets them."""

    def __init__(self) -> None:
        self.loading = True
        self._seen: set[tuple[str, str]] = set()
        self._new: list[tuple[str, str]] = []
        self._standard = str(Path(os.__file__).parent) + "/"

    def start(self) -> None:
        sys.addaudithook(self._audit)
        # These two have no audit event.
        self._wrap("stat", "looked")
        self._wrap("readlink", "link")

    def take(self) -> list[tuple[str, str]]:
        new, self._new = self._new, []
        return new

    def _wrap(self, name: str, how: str) -> None:
        original = getattr(os, name)

        @functools.wraps(original)
        def watched(path: Any, *arguments: Any, **options: Any) -> Any:
            # After loading, a file that is only looked for is a signal, such as one to stop.
            if (self.loading or how == "link") and options.get("dir_fd") is None:
                with suppress(Exception):
                    self._note(how, path)
            return original(path, *arguments, **options)

        setattr(os, name, watched)
        for functions in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if original in functions:
                functions.add(watched)
        accessor = getattr(pathlib, "_NormalAccessor", None)  # Up to Python 3.10.
        if getattr(accessor, name, None) is original:
            setattr(accessor, name, staticmethod(watched))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in WATCHED_EVENTS:
            return
        with suppress(Exception):  # An error here would be raised in the model's code.
            if event == "open":
                writes = arguments[2] & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND)
                self._note("wrote" if writes else "read", arguments[0])
            elif event == "os.rename":
                self._note("wrote", arguments[1])
            elif event == "os.mkdir":
                if not os.path.lexists(arguments[0]):
                    self._note("wrote", arguments[0])
            elif event in ("os.listdir", "os.scandir"):
                self._note("listed", arguments[0] or ".")
            elif not self._in_library_import():
                self._add("unseen", "a server" if event == "socket.connect" else "another program")

    def _note(self, how: str, given: Any) -> None:
        path = os.path.abspath(os.fsdecode(given))  # noqa: PTH100
        if "/__pycache__" in path:
            if how != "read":
                return
            path = importlib.util.source_from_cache(path)
        if (how, path) in self._seen:
            return
        if INSTALLED.search(path):
            # A package may hold weights. Its code is a library, and no part of the model.
            if how in ("listed", "link") or path.endswith(LIBRARY_CODE):
                return
            if self._in_library_import() or not (how == "wrote" or os.path.lexists(path)):
                return
        elif (
            path.startswith(self._standard)
            or path == __file__
            or (how != "wrote" and not path.endswith(".py") and self._in_library_import())
        ):
            return
        self._add(how, path)

    def _add(self, how: str, what: str) -> None:
        if (how, what) not in self._seen:
            self._seen.add((how, what))
            self._new.append((how, what))

    def _in_library_import(self) -> bool:
        """Tell whether an import lies between this call and the model's own code."""
        frame: Any = sys._getframe()
        while frame is not None:
            file = frame.f_code.co_filename
            if "importlib" in file or "pkg_resources" in file:
                return True
            if not (file.startswith(("<", self._standard, __file__)) or INSTALLED.search(file)):
                return False
            frame = frame.f_back
        return False


def predict(
    adapter: Any, images: list[Any], batched: bool, longest: int, attention: bool = False
) -> dict[str, Any]:
    count = len(images)  # The model may empty the list.
    start = time.perf_counter()
    results = adapter.predict_batch(images) if batched else [adapter.predict(images[0])]
    seconds = time.perf_counter() - start
    if not isinstance(results, (list, tuple)):
        raise ContractError(f"predict_batch returned {type(results).__name__}, not a list.")
    if len(results) != count:
        raise ContractError(f"predict_batch returned a list of {len(results)}, not of {count}.")
    cuda = cuda_in_use()
    return {
        "rows": [row_of(result, longest, attention) for result in results],
        "seconds": seconds,
        "device_bytes": cuda.max_memory_allocated() if cuda is not None else 0,
        "details": details_of(adapter),
    }


def row_of(result: object, longest: int, attention: bool) -> dict[str, Any]:
    """Return the fields of one image's `Prediction`, with a text cut to `longest` characters."""
    if getattr(result, "stops_run", False) is True:
        return {"stop": describe(ContractError(result))}
    try:
        fields = read_result(result, longest)
    except (ContractError, UnicodeError) as error:
        return {"text": "", "status": "error", "error": describe(error), "usage": None}
    text, usage = fields["text"], fields.get("usage")
    if fields.get("error"):
        note = describe(ContractError(fields["error"]))
        return {"text": "", "status": "error", "error": note, "usage": usage}
    too_long = len(text) > longest
    note = f"Cut from {len(text):,} to {longest:,} characters." if too_long else ""
    if fields["confidence"] is not None and not math.isfinite(fields["confidence"]):
        # A mean over no tokens gives this now and then, and must not change a score.
        note = f"{note} The confidence was {fields['confidence']}, so the row has none.".strip()
    maps = None
    if attention and fields.get("attention") is not None and text.strip() and not too_long:
        try:
            maps = stacked_maps(fields["attention"], len(text.split()))
        except ContractError as error:  # Asking for maps must not change a score.
            note = str(error)
    return {
        "text": text[:longest],
        "status": "truncated" if fields.get("truncated") or too_long else "ok",
        "error": note,
        "usage": usage,
        "candidates": fields["candidates"],
        "attention": maps,
        "confidence": if_finite(fields["confidence"]),
    }


def stacked_maps(attention: Any, tokens: int) -> str:
    """Return a picture in base 64, in which each token's map is scaled to its own peak."""
    from PIL import Image

    maps = attention.tolist() if hasattr(attention, "tolist") else attention
    try:
        height, width = len(maps[0]), len(maps[0][0])
        if len(maps) != tokens or tokens * height * width > MAX_ATTENTION_VALUES:
            raise ValueError
        levels = bytearray()
        for grid in maps:
            values = [value for line in grid for value in line]
            peak = max(values) or 1
            levels += bytes([int(255 * max(value, 0) / peak) for value in values])
        picture = Image.frombytes("L", (width, tokens * height), bytes(levels))
    except (TypeError, ValueError, LookupError):
        raise ContractError(
            "attention must be finite numbers of shape (tokens, rows, columns), for the "
            f"{tokens} tokens of the text, and at most {MAX_ATTENTION_VALUES:,} of them."
        ) from None
    file = io.BytesIO()
    picture.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def read_result(result: object, longest: int) -> dict[str, Any]:
    fields: dict[str, Any] = result if isinstance(result, dict) else {"text": result}
    optional = ("truncated", "error", "usage", "confidence", "candidates", "attention")
    if "text" not in fields or fields.keys() - {"text", *optional}:
        raise ContractError(
            f"The model returned a dict with the keys {list(fields)}. "
            f"It must have text, and may have {', '.join(optional)}."
        )
    text, usage = fields["text"], fields.get("usage") or {}
    if not isinstance(text, str):
        raise ContractError(f"The model returned {type(text).__name__} where text was expected.")
    if not isinstance(usage, dict) or not all(
        isinstance(unit, str) and type(amount) in (int, float) and 0 <= amount < 1e18
        for unit, amount in usage.items()
    ):
        raise ContractError("The model returned a usage that is not a dict of names and numbers.")
    text.encode("utf-8", "surrogateescape")  # Half a surrogate pair could be stored nowhere.
    confidence = read_confidence(fields.get("confidence"))
    candidates = read_candidates(fields.get("candidates"), longest)
    return {**fields, "confidence": confidence, "candidates": candidates or None}


def read_confidence(given: Any) -> float | None:
    """Take any one number, also from NumPy or torch."""
    try:
        if isinstance(given, (str, bytes, bool)):
            raise TypeError
        return None if given is None else float(given)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        raise ContractError(f"confidence must be one number, and is {given!r:.60}.") from None


def read_candidates(given: Any, longest: int) -> list[dict[str, Any]]:
    candidates = []
    try:
        if isinstance(given, (str, dict, set)):
            raise TypeError
        for one in [] if given is None else list(given)[:MAX_CANDIDATES]:
            text, score = (one, None) if isinstance(one, str) else (one["text"], one.get("score"))
            text.encode("utf-8", "surrogateescape")
            score = None if score is None else float(score)
            candidates.append({"text": text[:longest], "score": if_finite(score)})
    except (TypeError, ValueError, LookupError, AttributeError, OverflowError, RuntimeError):
        raise ContractError(
            "candidates must be a list of texts, or of dicts with text and score."
        ) from None
    return candidates


def if_finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


def describe(error: BaseException) -> str:
    """Give the error with the model's part of its traceback."""
    if isinstance(error, ContractError):
        text = str(error)
    else:
        frames = error.__traceback__
        while frames is not None and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        text = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    if len(text) > MAX_ERROR_CHARACTERS:
        half = MAX_ERROR_CHARACTERS // 2
        text = f"{text[:half]}\n[...]\n{text[-half:]}"
    return text.encode("utf-8", "backslashreplace").decode()


def failure(error: BaseException) -> dict[str, str]:
    text = describe(error)
    if getattr(error, "stops_run", False) is True:
        kind, text = "fatal", describe(ContractError(error))
    elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        kind = "disk"
    elif isinstance(error, MemoryError) or OUT_OF_MEMORY.search(repr(error)):
        kind = "memory"
    else:
        kind = "exception" if device_works() else "crash"
    return {"error": text, "kind": kind}


def device_works() -> bool:
    """After an error in a CUDA kernel, every later call in the process fails too."""
    cuda = cuda_in_use()
    try:
        if cuda is not None:
            cuda.synchronize()
    except RuntimeError:
        return False
    return True


def serve(channel: socket.socket) -> None:
    requests = channel.makefile("rb")

    def send(reply: dict[str, Any]) -> None:
        channel.sendall(json.dumps(reply).encode() + b"\n")

    start, watcher = json.loads(requests.readline()), Watcher()
    try:
        if importlib.util.find_spec("PIL") is None:
            raise ContractError(f"{sys.executable} lacks Pillow. Install it in that environment.")
        from PIL import Image

        if start["watch"]:
            watcher.start()
        if start["folder"]:
            os.chdir(start["folder"])
        seeding = Seeding(start["seed"])
        adapter = import_adapter(Path(start["adapter"]))
        ready = load(adapter, start, seeding)
        ready["drew_random"] = seeding.drawn
        ready["touched"], watcher.loading = watcher.take(), False
    except BaseException as error:
        send(failure(error))
        return
    send(ready)
    for request in map(json.loads, requests):
        if isinstance(request, dict):
            send(begin_run(request["seed"]))
            continue
        images = [
            Image.frombytes("RGB", (width, height), requests.read(3 * width * height))
            for width, height in request
        ]
        try:
            reply = predict(adapter, images, ready["batched"], start["longest"], start["attention"])
            reply["touched"] = watcher.take()
        except BaseException as error:  # sys.exit() in a model is that image's failure too.
            reply = failure(error)
        send(reply)


def main() -> None:
    # Python put this file's folder first, where its model.py would hide the user's.
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    faulthandler.enable()
    with socket.socket(fileno=int(sys.argv[1])) as channel:
        channel.set_inheritable(False)
        serve(channel)


if __name__ == "__main__":
    main()
