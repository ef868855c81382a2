"""Comparing stored runs: the `gate`, their `ranking`, and published figures.

A metric is chosen here by its name, so a user's own metric needs no file and never runs.
"""

from collections.abc import Iterable

from imbench.benchmark.store.summary import Summary
from imbench.errors import InputError
from imbench.metrics.catalog import METRICS, MetricChoice, find_metrics, split_choices
from imbench.user_code import is_address


def metric_names(choices: MetricChoice | Iterable[MetricChoice]) -> tuple[str, ...]:
    """Name each metric once. A text holds names between commas, and `FILE.py:NAME` means NAME."""
    return tuple(dict.fromkeys(_name(choice).lower() for choice in split_choices(choices)))


def _name(choice: MetricChoice) -> str:
    if not isinstance(choice, str):
        return find_metrics(choice)[0].name
    return choice.rpartition(":")[2] if is_address(choice) else choice


def require_known(names: Iterable[str], summaries: Iterable[Summary]) -> None:
    """Refuse a name that is neither one of imbench's metrics nor one that a run was scored on."""
    scored = dict.fromkeys(name for summary in summaries for name in summary.metrics)
    for name in names:
        if name not in METRICS and name not in scored:
            raise InputError(f"Unknown metric {name!r}. The runs have {', '.join(scored)}.")
