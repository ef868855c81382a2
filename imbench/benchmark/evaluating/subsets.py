"""Scores on parts of a dataset: its subsets, and the rows that a model did not see in training."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import fmean

from imbench.benchmark.data.demo import load_all
from imbench.benchmark.store.summary import Listing, PartScores, Subsets, Training, TrainingSplit
from imbench.manifests.dataset import Dataset, Sample
from imbench.manifests.describing import Data
from imbench.manifests.loading import load_dataset
from imbench.manifests.overlap.groups import find_overlap, gaps, tallies
from imbench.manifests.overlap.parts import DatasetSplit, choose_parts, has_remote_images
from imbench.metrics.intervals import estimate, units_of
from imbench.metrics.metric import Floats, Metric
from imbench.progress import Progress


@dataclass(frozen=True)
class TrainingOverlap:
    """This says what the training data was, and what it shares with the test rows."""

    data: str
    splits: dict[str, TrainingSplit]
    seen: list[bool]
    """This has an item for each test row."""
    kinds: dict[str, int]
    notes: list[str]


def load_training(data: Data, splits: str | None, progress: Progress) -> list[DatasetSplit]:
    """Load the training splits. The default is the only one, or else the one called `train`."""
    parts = load_all(data, progress)
    if splits is None and len(parts) == 1:
        return parts
    return choose_parts(parts, "train" if splits is None else splits, "--train-split")


def find_training_overlap(
    training: Sequence[DatasetSplit],
    data: str,
    dataset: Dataset,
    progress: Progress,
    jobs: int | None,
) -> TrainingOverlap:
    """Find the test rows that are in training. `dataset` came from `data`, maybe without images."""
    samples = dataset.samples
    if has_remote_images(data) and any(row.image for part in training for row in part.samples):
        whole = load_dataset(data, dataset.split, need_images=True, progress=progress)
        samples = whole.samples[: len(samples)]
    test = DatasetSplit(data, dataset.split, samples, dataset.digest)
    overlap = find_overlap([*training, test], progress, jobs)
    kinds: dict[str, set[str]] = defaultdict(set)
    for tally in tallies(overlap):
        if tally.is_leak and tally.second is test:
            kinds[tally.kind] |= {row.sample.id for _, row in tally.pairs}
    shared = set().union(*kinds.values())
    return TrainingOverlap(
        data=training[0].data,
        splits={part.split: TrainingSplit(len(part.samples), part.digest) for part in training},
        seen=[sample.id in shared for sample in samples],
        kinds={kind: len(rows) for kind, rows in kinds.items()},
        notes=gaps(overlap),
    )


def training_record(
    overlap: TrainingOverlap, statistics: Mapping[Metric, Floats], samples: Sequence[Sample]
) -> Training:
    seen = [sample.id for sample in compress(samples, overlap.seen)]
    unseen = part_scores(statistics, samples, [i for i, met in enumerate(overlap.seen) if not met])
    return Training(
        overlap.data, overlap.splits, Listing.of(seen), overlap.kinds, overlap.notes, unseen
    )


LISTED_SUBSETS = 100
"""Only the largest are listed, so that the summary stays small. The means count them all."""
MOST_ATTRIBUTES = 20
UNNAMED = "(none)"


def subset_scores(statistics: Mapping[Metric, Floats], samples: Sequence[Sample]) -> Subsets | None:
    """Score each subset, or return None for a dataset with no subsets."""
    cuts = _cuts(samples)
    if not cuts:
        return None
    members = {name: rows for cut in cuts.values() for name, rows in cut.items()}
    largest = sorted(members, key=lambda name: (-len(members[name]), name))[:LISTED_SUBSETS]
    # One mean over the subsets of all attributes would favour the attribute with most values.
    macros = {
        attribute: {
            metric.name: fmean(metric.percent(values[rows]) for rows in cut.values())
            for metric, values in statistics.items()
        }
        for attribute, cut in cuts.items()
    }
    return Subsets(
        count=len(members),
        scores={name: part_scores(statistics, samples, members[name]) for name in sorted(largest)},
        pooled={metric.name: metric.percent(values) for metric, values in statistics.items()},
        macro={m.name: fmean(macro[m.name] for macro in macros.values()) for m in statistics},
        macro_by_attribute=macros if len(macros) > 1 else None,
    )


def _cuts(samples: Sequence[Sample]) -> dict[str, dict[str, list[int]]]:
    """Give the rows of each subset, for the `subset` column and for each attribute."""
    cuts: defaultdict[str, defaultdict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    has_column = any(sample.subset not in ("", UNNAMED) for sample in samples)
    counts = Counter(name for sample in samples for name, _ in sample.attributes)
    names = sorted(name for name, _ in counts.most_common(MOST_ATTRIBUTES))
    for i, sample in enumerate(samples):
        if has_column:
            cuts["the subset column"][sample.subset or UNNAMED].append(i)
        for name in names:
            for value in [value for key, value in sample.attributes if key == name] or [UNNAMED]:
                cuts[name][f"{name}: {value}"].append(i)
    return dict(cuts)


def part_scores(
    statistics: Mapping[Metric, Floats], samples: Sequence[Sample], rows: list[int]
) -> PartScores:
    part = {metric: values[rows] for metric, values in statistics.items()}
    found = estimate(part, units_of(samples[i] for i in rows)) if rows else {}
    return PartScores(len(rows), {metric.name: interval for metric, interval in found.items()})
