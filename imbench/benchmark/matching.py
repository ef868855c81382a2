"""Giving each row of the dataset its prediction, and accounting for every row of the file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from imbench.adapters.prediction import Prediction
from imbench.benchmark.prediction_files import Entry
from imbench.errors import InputError
from imbench.manifests.dataset import Dataset
from imbench.manifests.tables import row_unit


@dataclass(frozen=True)
class Matched:
    predictions: list[Prediction]
    """One for each row of the dataset, in its order."""
    entries: Sequence[Entry]
    """The file as it was, for the original scripts' figures."""
    repeated: list[str]
    unknown: list[str]


def match(dataset: Dataset, entries: Sequence[Entry], path: Path) -> Matched:
    first: dict[str, Entry] = {}
    repeated = []
    for entry in entries:
        name = entry.prediction.id
        earlier = first.setdefault(name, entry)
        if earlier is entry:
            continue
        if _content(earlier.prediction) != _content(entry.prediction):
            raise InputError(
                f"{path}, {row_unit(path)}s {earlier.line} and {entry.line}: two different "
                f"predictions for {name!r}. Keep one of them."
            )
        repeated.append(name)

    known = {key for sample in dataset.samples for key in (sample.id, sample.name)}
    unknown = [name for name in first if name not in known]
    if len(unknown) == len(first):
        raise InputError(
            f"No id in {path} is in split {dataset.split!r} of {dataset.name}. The file has "
            f"{unknown[0]!r}, and the dataset has {dataset.samples[0].id!r}. "
            "Check --data and --split."
        )
    predictions = []
    for sample in dataset.samples:
        found = first.get(sample.id) or first.get(sample.name)
        prediction = found.prediction if found else Prediction(sample.id, "", "missing")
        predictions.append(replace(prediction, id=sample.id))
    return Matched(predictions, entries, repeated, unknown)


def _content(prediction: Prediction) -> tuple[str, str]:
    return prediction.text, prediction.status
