"""Read the gate's policy, and make its checks. A check that cannot be made is an error."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field, structs

from imbench.benchmark.store.summary import Summary
from imbench.benchmark.store.tables import Columns
from imbench.comparing import metric_names
from imbench.comparing.compared_runs import ROUNDING, ComparedRun, Pairing
from imbench.errors import InputError
from imbench.formats.typed import TomlTable, checked, read_toml
from imbench.metrics.catalog import METRICS, MetricChoice
from imbench.metrics.label_free import LABEL_FREE, MEAN_CONFIDENCE
from imbench.metrics.metric import Metric

LATENCIES = {f"latency_{name}_seconds": name for name in ("mean", "p50", "p90", "p95", "p99")}
RUN_FIGURES = ("failed_rows", "failed_percent", "truncated_rows", "surplus", *LATENCIES)
"""A limit may be set on these, as on a metric where lower is better."""
THROUGHPUT = "rows_per_second"
"""A floor may be set on this, as on a metric."""
_Amount = Annotated[float, Meta(ge=0, lt=1e300, description="a finite number, 0 or more")]


class _PolicyTable(TomlTable, frozen=True):
    """These are the keys of `[tool.imbench]`."""

    metrics: tuple[str, ...] = ()
    """These may not worsen. With none, that is the protocol's headline."""
    tolerance: _Amount = 0.25
    significant_only: bool = False
    """If this is set, a drop past the tolerance fails only if it is significant too."""
    floors: Mapping[str, _Amount] = field(default_factory=dict)
    limits: Mapping[str, _Amount] = field(default_factory=dict)


class Policy(_PolicyTable, frozen=True):
    source: Path | None = None


def load_policy(
    config: Path | None,
    metrics: Sequence[MetricChoice],
    tolerance: float | None,
    significant_only: bool | None = None,
) -> Policy:
    """Without `config`, the nearest `pyproject.toml` that has the table is read."""
    if config is None:
        files = (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents))
        policy = next(filter(None, (_read(path) for path in files if path.exists())), Policy())
    elif given := _read(config):
        policy = given
    else:
        raise InputError(f"{config} has no [tool.imbench] table.")
    if metrics:
        policy = structs.replace(policy, metrics=metric_names(metrics))
    if tolerance is not None:
        policy = structs.replace(policy, tolerance=checked(tolerance, _Amount, "--tolerance"))
    if significant_only is not None:
        policy = structs.replace(policy, significant_only=significant_only)
    return policy


def _read(path: Path) -> Policy | None:
    keys = read_toml(path, 1)
    tools = keys["tool"] if isinstance(keys.get("tool"), dict) else {}
    if near := [name for name in tools if name.lower() == "imbench" and name != "imbench"]:
        raise InputError(f"{path}: write [tool.{near[0]}] as [tool.imbench].")
    if "imbench" in keys:
        raise InputError(f"{path}: write [imbench] as [tool.imbench].")
    if "imbench" not in tools:
        return None
    [table] = checked({"tool.imbench": tools["imbench"]}, dict[str, _PolicyTable], path).values()
    try:
        metrics = metric_names(table.metrics) if "metrics" in tools["imbench"] else ()
    except InputError as error:
        raise InputError(f"{path}, [tool.imbench]: {error}") from None
    for name, floor in table.floors.items():
        # Meant as a fraction, such a floor would let nearly anything through.
        if name != THROUGHPUT and (0 < floor <= 1 or floor > 100):
            raise InputError(
                f"{path}: the floor of `{name}` is {floor:g}. Floors are percentages, over 1 "
                "and up to 100: write 80, not 0.8."
            )
    return Policy(
        metrics, table.tolerance, table.significant_only, table.floors, table.limits, path
    )


def require_bound_keys(policy: Policy, candidate: Summary) -> None:
    """Refuse a floor or a limit on the wrong thing. Only the run knows a user's own metrics."""
    own = filter(None, map(candidate.metric, candidate.metrics))
    metrics = METRICS | LABEL_FREE | {metric.name: metric for metric in own}
    homes = {name: "limits" if m.lower_is_better else "floors" for name, m in metrics.items()}
    homes |= {name: "limits" for name in RUN_FIGURES if name not in homes} | {THROUGHPUT: "floors"}
    for table, bounds in ("floors", policy.floors), ("limits", policy.limits):
        for name in bounds:
            if homes.get(name) != table:
                keys = ", ".join(key for key, home in homes.items() if home == table)
                step = (
                    f"It belongs under {homes[name]}." if name in homes else f"The keys are {keys}."
                )
                raise InputError(
                    f"{policy.source}, [tool.imbench.{table}]: unknown key {name!r}. {step}"
                )


@dataclass(frozen=True)
class GateCheck:
    kind: Literal["regression", "floor", "limit"]
    name: str
    value: float
    """For a regression, this is the points by which the metric worsened."""
    bound: float
    excused: bool = False
    """If set, the drop is past the tolerance, but passes because it is not significant."""

    @property
    def within_bound(self) -> bool:
        excess = self.bound - self.value if self.kind == "floor" else self.value - self.bound
        return excess <= ROUNDING

    @property
    def passed(self) -> bool:
        return self.within_bound or self.excused

    def excused_by(self, pairing: Pairing) -> "GateCheck":
        if self.kind != "regression" or self.within_bound:
            return self
        return replace(self, excused=not pairing.difference(self.name).significant)


def regression_checks(
    baseline: ComparedRun, candidate: ComparedRun, metrics: Sequence[Metric], tolerance: float
) -> Iterator[GateCheck]:
    for metric in metrics:
        values = baseline.value(metric.name), candidate.value(metric.name)
        worse = values[1] - values[0] if metric.lower_is_better else values[0] - values[1]
        yield GateCheck("regression", metric.name, worse, tolerance)


def absolute_checks(
    candidate: ComparedRun, samples: Columns | None, policy: Policy
) -> Iterator[GateCheck]:
    require_bound_keys(policy, candidate.summary)

    def measure(name: str) -> float:
        found = _measure(candidate, samples, name)
        if isinstance(found, str):
            raise InputError(
                f"`{name}` in {policy.source} cannot be checked: {candidate.path} {found}."
            )
        return found

    for name, floor in policy.floors.items():
        yield GateCheck("floor", name, measure(name), floor)
    for name, limit in policy.limits.items():
        yield GateCheck("limit", name, measure(name), limit)


def _measure(run: ComparedRun, samples: Columns | None, name: str) -> float | str:
    """Return the figure, or why there is none."""
    summary = run.summary
    inference = summary.inference
    if name == THROUGHPUT:
        return (inference and inference.rows_per_second) or "has no throughput. Use `imbench run`"
    if name not in RUN_FIGURES or name in summary.metrics:
        if name not in summary.metrics:
            if name == MEAN_CONFIDENCE.name and summary.unlabelled:
                return "has no confidences from 0 to 1"
            if summary.unlabelled:
                return "has no labels. Use a --config whose floors and limits need none"
            if name in LABEL_FREE:
                return "has labels. This figure is for runs on images with none"
            return "lacks that metric. Add it to --metrics"
        return run.value(name)
    if name == "surplus":
        return "is not a run on pages" if summary.surplus is None else summary.surplus
    if name in LATENCIES:
        latency = summary.latency
        if not latency or getattr(latency, LATENCIES[name]) < 0:
            return "has no timings. Use `imbench run`, or give the predictions `seconds`"
        if inference and inference.times_shares:
            return "has each row's share of its batch's time, not what it waited. Run it again"
        rows = zip(samples["status"], samples["seconds"], strict=True) if samples else ()
        if untimed := sum(status == "ok" and seconds is None for status, seconds in rows):
            return f"has no timing for {untimed:,} of its rows"
        return float(getattr(latency, LATENCIES[name]))
    failed = summary.n - summary.answered_rows
    counts: dict[str, float] = {
        "failed_rows": failed,
        "failed_percent": 100 * failed / summary.n,
        "truncated_rows": summary.rows_with("truncated"),
    }
    return counts[name]
