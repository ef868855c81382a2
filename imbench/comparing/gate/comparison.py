"""Compare a candidate with a baseline: whether it passes, and what changed."""

from dataclasses import dataclass, replace
from pathlib import Path

from imbench.benchmark.store.run_folder import SAMPLES
from imbench.comparing.gate.checks import Check, Policy, absolute_checks, regression_checks
from imbench.comparing.gate.compared_runs import (
    ROUNDING,
    ComparedRun,
    Pairing,
    load_compared_run,
    load_samples,
    pair_runs,
)
from imbench.comparing.metric_names import require_known
from imbench.errors import InputError
from imbench.metrics.metric import Metric
from imbench.plurals import counted


@dataclass(frozen=True)
class Comparison:
    baseline: ComparedRun
    candidate: ComparedRun
    policy: Policy
    metrics: list[Metric]
    """These are all that compare, the gated ones first."""
    left_out: dict[str, str]
    """These are the others, each with its reason."""
    checks: list[Check]
    pairing: Pairing | None

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def names(self) -> tuple[str, str]:
        """Return what to call the baseline and the candidate, so that the two differ."""
        return self.baseline.name_beside(self.candidate), self.candidate.name_beside(self.baseline)


def compare_runs(baseline_path: Path, candidate_path: Path, policy: Policy) -> Comparison:
    """Raises `InputError` where the runs do not compare."""
    runs = baseline, candidate = load_compared_run(baseline_path), load_compared_run(candidate_path)
    _require_same_rows(baseline, candidate)
    if not baseline.summary.answered_rows:
        raise InputError(f"Every row of {baseline_path} failed, so it cannot be a baseline.")
    _require_baseline_pages(baseline, candidate)
    require_known(policy.metrics, (baseline.summary, candidate.summary))
    gated = policy.metrics or (_headline(baseline, candidate),)
    names = (*gated, *candidate.summary.metrics, *baseline.summary.metrics)
    reasons = {name: _obstacle(baseline, candidate, name) for name in names}
    for name in gated:
        if reason := reasons[name]:
            raise InputError(
                f"{baseline_path} and {candidate_path} do not compare on {name}: {reason}. "
                "Score both alike: `imbench score --predictions RUN` needs no model."
            )
    metrics = candidate.metrics(name for name, reason in reasons.items() if not reason)
    before = load_samples(baseline, metrics)
    bounded = candidate.metrics([*policy.floors, *policy.limits])
    after = load_samples(candidate, [*metrics, *bounded])
    checks = [
        *regression_checks(baseline, candidate, candidate.metrics(gated), policy.tolerance),
        *absolute_checks(candidate, after[0] if after else None, policy),
    ]
    pairing = None
    if before and after:
        if (before[1].ids, before[1].units) != (after[1].ids, after[1].units):
            raise InputError(
                f"The samples of {baseline_path} and {candidate_path} have different ids or "
                "references, so one file is not its summary's. Score that run again."
            )
        pairing = pair_runs(before, after, gated[0])
        if policy.significant_only:
            checks = [check.excused_by(pairing) for check in checks]
        failed = (check.name for check in checks if not check.passed)
        pairing = replace(pairing, judge=next(n for n in (*failed, *gated) if n in pairing.flips))
    elif policy.significant_only:
        raise InputError(
            f"To fail only significant drops, the gate needs the {SAMPLES} of both runs, and "
            f"{(candidate if before else baseline).path} has none beside it. Name the run's folder."
        )
    left_out = {name: reason for name, reason in reasons.items() if reason}
    return Comparison(*runs, policy, metrics, left_out, checks, pairing)


def _headline(baseline: ComparedRun, candidate: ComparedRun) -> str:
    """Name the protocol's own headline, which `--metrics` may have left out of a run."""
    names = baseline.summary.protocol.headline, candidate.summary.protocol.headline
    shared = [name for name in candidate.summary.metrics if name in baseline.summary.metrics]
    if names[0] == names[1] and names[0] in shared:
        return names[0]
    if shared and all(reasons := [_obstacle(baseline, candidate, name) for name in shared]):
        raise InputError(f"{baseline.path} and {candidate.path} do not compare: {reasons[0]}.")
    if names[0] != names[1]:
        protocols = " and ".join(s.summary.protocol.name for s in (baseline, candidate))
        raise InputError(
            f"The runs' protocols, {protocols}, have different headlines: {' and '.join(names)}."
        )
    raise InputError(
        f"The protocol's headline is {names[0]}, and {_obstacle(baseline, candidate, names[0])}. "
        f"Score with it, or name a --metric that both have: {', '.join(shared) or 'none'}."
    )


def _obstacle(baseline: ComparedRun, candidate: ComparedRun, name: str) -> str:
    """Say why a metric does not compare, or return nothing."""
    a, b = (run.summary.metrics.get(name) for run in (baseline, candidate))
    if not (a and b):
        return f"the {'candidate' if a else 'baseline'} lacks it" if a or b else "both runs lack it"
    if not candidate.summary.metric(name):
        return "this imbench does not know it"
    if fault := _signature_faults(baseline, candidate, name):
        return fault
    if baseline.summary.metric(name) != candidate.summary.metric(name):
        return "the two summaries describe it differently"
    if (n := baseline.summary.n) != candidate.summary.n:
        return f"the baseline has {counted(n, 'row')}, and the candidate {candidate.summary.n:,}"
    if a.ceiling is not None and b.ceiling is not None and abs(a.ceiling - b.ceiling) > ROUNDING:
        return (
            f"its ceiling on the same references is {a.ceiling:.2f} in the baseline and "
            f"{b.ceiling:.2f} in the candidate, so one was scored with a faulty or another set-up"
        )
    return ""


def _signature_faults(baseline: ComparedRun, candidate: ComparedRun, name: str) -> str:
    """Say how the signatures differ. A perturbed run may differ so from its model's clean one."""
    ours, theirs = baseline.summary.signature(name), candidate.summary.signature(name)
    perturbations = baseline.summary.signed_perturbation, candidate.summary.signed_perturbation
    if baseline.has_model_of(candidate) and not all(perturbations):
        ours, theirs = ours.without("perturb"), theirs.without("perturb")
    elif perturbations[0] != perturbations[1]:
        return (
            f"the baseline's images are {perturbations[0] or 'clean'}, and the candidate's "
            f"{perturbations[1] or 'clean'}. A perturbed run compares with one that is perturbed "
            "alike, or with its own model's clean run"
        )
    differences = "; ".join(
        f"{old or 'nothing'} in the baseline, {new or 'nothing'} in the candidate"
        for old, new in ours.differences(theirs)
    )
    return differences and f"signatures differ ({differences})"


def _require_baseline_pages(baseline: ComparedRun, candidate: ComparedRun) -> None:
    """What a candidate gains on the pages that its baseline lacks would hide a regression."""
    before, after = baseline.summary.pages, candidate.summary.pages
    if not (before and after):
        return
    lacking = [page for page in before.missing.ids if page not in after.missing.ids]
    if before.missing.count > after.missing.count or lacking:
        raise InputError(
            f"{baseline.path} is incomplete: it lacks pages that the candidate has"
            f"{f', such as {lacking[0]!r}' if lacking else ''}. Predict them, or give them empty "
            "files, and score the run again."
        )


def _require_same_rows(baseline: ComparedRun, candidate: ComparedRun) -> None:
    a, b = baseline.summary, candidate.summary
    for run, other in (baseline, b), (candidate, a):
        if run.summary.partial and (not other.partial or a.n != b.n):
            raise InputError(
                f"{run.path} is partial: --limit left it {counted(run.summary.n, 'row')}, and "
                f"the other run has {other.n:,}. Run both on every row, or with the same --limit."
            )
