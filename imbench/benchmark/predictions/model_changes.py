"""Decide whether a stored run's predictions are still those of this model, without loading it."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from imbench.adapters.model import Model
from imbench.adapters.read_tracker import SERVER
from imbench.adapters.reads import HUB_REF, Reads, cached_commit
from imbench.adapters.redaction import REDACTED, doubtful_values, redact_options
from imbench.benchmark.store import run_folder
from imbench.benchmark.store.provenance import WorkerRecord

_HIDDEN = "a redacted option"
_NO_HUB = "a revision on the Hub, which could not be asked"


@dataclass(frozen=True)
class ModelCheck:
    changed: list[str]
    unseen: list[str]
    """The model also depends on these, and imbench cannot tell whether they changed."""


def model_identity(model: Model) -> dict[str, str]:
    """Give what a model was given. What it reads is known only once it runs."""
    options = json.dumps(model.public_options(), sort_keys=True)
    identity = {"model": model.digest, "options": options, "seed": str(model.seed)}
    if doubtful := doubtful_values(model.telling_options()):
        # Three bytes show a change, and are too few to tell which key was used.
        text, salt = json.dumps(doubtful).encode(), model.digest.encode()
        identity[_HIDDEN] = hashlib.pbkdf2_hmac("sha256", text, salt, 20_000, 3).hex()
    return identity


def changed_identity(before: Mapping[str, str], now: Mapping[str, str], model: Model) -> list[str]:
    """Name what differs. The digest that 0.3.0 stored also covers the files that options name."""
    changed = run_folder.changed_keys(upgraded_identity(before, now, model), now)
    if "model" in changed and before.get("model") == model.digest_with_files():
        changed.remove("model")
    return changed


def upgraded_identity(
    before: Mapping[str, str], now: Mapping[str, str], model: Model
) -> dict[str, str]:
    """Rewrite the options of an identity that 0.3.0 stored, which redacted other ones."""
    identity, public = dict(before), model.public_options()
    with suppress(KeyError, ValueError, AttributeError, TypeError):
        stored = json.loads(before["options"])
        options = redact_options(stored)
        options |= {name: public[name] for name in public if stored.get(name) == REDACTED}
        identity["options"] = json.dumps(options, sort_keys=True)
        in_clear = doubtful_values(stored)
        if _HIDDEN in now and set(in_clear) <= set(doubtful_values(model.telling_options())):
            identity.setdefault(_HIDDEN, now[_HIDDEN])
    return identity


def stored_reads(record: WorkerRecord) -> Reads:
    """Runs of 0.3.0 and earlier have only the checksums of modules and of some weights."""
    if record.reads is not None:
        return record.reads
    files = {name: str(digest) for name, digest in record.files.items() if name != "commit"}
    return Reads(files=files, unseen={"files that an earlier imbench did not record": ""})


def read_worker_record(folder: Path) -> WorkerRecord | None:
    path = folder / run_folder.WORKER
    return run_folder.read_json(path, WorkerRecord) if path.exists() else None


def changed_files(reads: Reads, model: Model, *, on_cluster: bool) -> list[str]:
    if model.is_builtin:  # Its digest covers its files.
        return []
    now = reads.on_disk(model.adapter.parent)
    if on_cluster:  # A file that is not here may be on the Dask workers alone.
        now = Reads(files=now.checksums())
    return reads.differences(now)


def check_model(
    record: WorkerRecord,
    model: Model,
    outputs: Reads,
    hub_commit: Callable[[str, str], str],
    *,
    on_cluster: bool,
) -> ModelCheck:
    """`outputs` has the logs and caches that the same adapter wrote in other runs."""
    reads = stored_reads(record) | outputs
    changed = changed_files(reads, model, on_cluster=on_cluster)
    unseen = [] if model.is_builtin else list(reads.unseen)
    if model.device == "remote":
        unseen.append(SERVER)
    revisions = []
    for name, commit in reads.revisions.items():
        if ref := HUB_REF.search(name):
            path = model.adapter.parent / os.path.expanduser(name)
            # An adapter that works offline loads what is in the cache, whatever the Hub has.
            revisions.append((ref[1].replace("--", "/"), ref[2], commit, path, SERVER in unseen))
    if commit := record.files.get("commit", ""):
        if model.is_builtin and "revision" in model.options:
            repo, revision = model.options["model"], model.options["revision"]
            revisions.append((repo, revision, commit, _ref_path(repo, revision), True))
        else:
            unseen.append("the commit that its adapter reports")
    for repo, revision, commit, path, online in revisions:
        answer = hub_commit(repo, revision) if online else ""
        if (answer or cached_commit(path) or commit) != commit:
            changed.append(f"{repo}@{revision}")
        elif online and not answer:
            unseen.append(_NO_HUB)
    return ModelCheck(changed, list(dict.fromkeys(unseen)))


def _ref_path(repo: str, revision: str) -> Path:
    """Return where huggingface_hub keeps a revision's commit. It may not be installed here."""
    home = os.environ.get("HF_HOME") or Path(
        os.environ.get("XDG_CACHE_HOME", "~/.cache"), "huggingface"
    )
    cache = Path(os.environ.get("HF_HUB_CACHE") or Path(home, "hub")).expanduser()
    return cache / f"models--{repo.replace('/', '--')}" / "refs" / revision


def changed_on_loading(record: WorkerRecord, now: Reads, commit: object) -> list[str]:
    """Compare a run's earlier launches with the model that has just been loaded."""
    before = stored_reads(record) | Reads(written=now.written)
    changed = before.differences(now)
    if commit and record.files.get("commit", commit) != commit:
        changed.append("commit")
    # The environment or the working folder can lead the same adapter to other weights.
    old, new = before.checksums(), structs.replace(now, written=before.written).checksums()
    if record.reads is not None and set(old.values()) - set(new.values()):
        changed += [name for name, digest in new.items() if digest not in old.values()]
    return list(dict.fromkeys(changed))
