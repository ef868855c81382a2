"""The gate: compare a candidate with a baseline, and say whether it passes and what changed."""

from dataclasses import dataclass, replace
from pathlib import Path

from imbench.benchmark.store.run_folder import SAMPLES
from imbench.comparing import require_known
from imbench.comparing.checks import GateCheck, Policy, absolute_checks, regression_checks
from imbench.comparing.compared_runs import (
    ROUNDING,
    ComparedRun,
    Pairing,
    load_compared_run,
    load_samples,
    pair_runs,
)
from imbench.comparing.disagreements import (
    Disagreements,
    Labelling,
    LabelTable,
    find_disagreements,
    pair_by_labels,
    read_labels,
)
from imbench.errors import InputError
from imbench.metrics.metric import Metric
from imbench.metrics.trees.metrics import TREE_MATCH
from imbench.plurals import counted


@dataclass(frozen=True)
class GateResult:
    baseline: ComparedRun
    candidate: ComparedRun
    policy: Policy
    metrics: list[Metric]
    """These are all that compare, the gated ones first."""
    left_out: dict[str, str]
    """These are the others, each with its reason."""
    checks: list[GateCheck]
    pairing: Pairing | None
    disagreements: Disagreements | None = None
    """Only unlabelled runs have these, and only with their samples."""
    labelling: Labelling | None = None
    """This is set if labels were given for such runs."""

    def values(self, name: str) -> tuple[float, float] | None:
        """Return both scores. A few labels give the change in `tree_match`, but neither score."""
        if self.labelling and name == TREE_MATCH.name:
            return None
        return self.baseline.value(name), self.candidate.value(name)

    def change(self, name: str) -> float:
        if values := self.values(name):
            return values[1] - values[0]
        assert self.pairing
        return self.pairing.difference(name).value

    def signature(self, name: str) -> str | None:
        return self.candidate.summary.metrics[name].signature if self.values(name) else None

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def names(self) -> tuple[str, str]:
        """Return what to call the baseline and the candidate, so that the two differ."""
        return self.baseline.name_beside(self.candidate), self.candidate.name_beside(self.baseline)


def compare_runs(
    baseline_path: Path,
    candidate_path: Path,
    policy: Policy,
    labels: LabelTable | None = None,
    protocol: str | None = None,
) -> GateResult:
    """Raises `InputError` where the runs do not compare. The last two are for unlabelled runs."""
    runs = baseline, candidate = load_compared_run(baseline_path), load_compared_run(candidate_path)
    _require_same_rows(baseline, candidate)
    if not baseline.summary.answered_rows:
        raise InputError(f"Every row of {baseline_path} failed, so it cannot be a baseline.")
    _require_baseline_pages(baseline, candidate)
    _require_labels_fit(baseline, candidate, policy, has_labels=labels is not None)
    require_known(policy.metrics, (baseline.summary, candidate.summary))
    if unlabelled := candidate.summary.unlabelled:
        gated = tuple(name for name in policy.metrics if name != TREE_MATCH.name)
    else:
        gated = policy.metrics or (_headline(baseline, candidate),)
    names = (*gated, *candidate.summary.metrics, *baseline.summary.metrics)
    reasons = {name: _obstacle(baseline, candidate, name) for name in names}
    for name in gated:
        if reason := reasons[name]:
            advice = "Score both alike: `imbench score --predictions RUN` needs no model."
            if baseline.summary.dataset.digest != candidate.summary.dataset.digest:
                advice = (
                    "Their test data differs. If you changed it, make a new baseline. "
                    "`imbench score --predictions RUN --data DATA` scores an old run on new labels."
                )
            raise InputError(
                f"{baseline_path} and {candidate_path} do not compare on {name}: {reason}. {advice}"
            )
    metrics = candidate.metrics(name for name, reason in reasons.items() if not reason)
    before = load_samples(baseline, metrics)
    bounded = candidate.metrics([*policy.floors, *policy.limits])
    after = load_samples(candidate, [*metrics, *bounded])
    checks = [
        *regression_checks(baseline, candidate, candidate.metrics(gated), policy.tolerance),
        *absolute_checks(candidate, after[0] if after else None, policy),
    ]
    pairing = found = labelling = None
    if before and after:
        if (before[1].ids, before[1].units) != (after[1].ids, after[1].units):
            raise InputError(
                f"The samples of {baseline_path} and {candidate_path} have different ids or "
                "references, so one file is not its summary's. Score that run again."
            )
        pairing = pair_runs(before, after, "")
        if unlabelled:
            found = find_disagreements(baseline.stored, candidate.stored, protocol)
        if found and labels is not None:
            read = read_labels(labels, found.ids, partial=candidate.summary.partial)
            pairing, labelling = pair_by_labels(pairing, found, read, policy.tolerance)
            drop = -pairing.difference(TREE_MATCH.name).value
            checks.insert(0, GateCheck("regression", TREE_MATCH.name, drop, policy.tolerance))
            metrics, gated = [TREE_MATCH, *metrics], (TREE_MATCH.name, *gated)
        if policy.significant_only:
            checks = [check.excused_by(pairing) for check in checks]
        failed = (check.name for check in checks if not check.passed)
        judge = next((name for name in (*failed, *gated) if name in pairing.flips), "")
        pairing = replace(pairing, judge=judge)
    elif policy.significant_only or labels is not None:
        task = "fail only significant drops" if labels is None else "use labels"
        raise InputError(
            f"To {task}, the gate needs the {SAMPLES} of both runs, and "
            f"{(candidate if before else baseline).path} has none beside it. Name the run's folder."
        )
    left_out = {name: reason for name, reason in reasons.items() if reason}
    return GateResult(*runs, policy, metrics, left_out, checks, pairing, found, labelling)


def _require_labels_fit(
    baseline: ComparedRun, candidate: ComparedRun, policy: Policy, *, has_labels: bool
) -> None:
    bare = [run for run in (baseline, candidate) if run.summary.unlabelled]
    if len(bare) == 1:
        raise InputError(
            f"{bare[0].path} has no references, and the other run has. Score both against the "
            "same --data: `imbench score --predictions RUN` needs no model."
        )
    if has_labels and not bare:
        raise InputError(
            "--labels is for runs with no references, and these have their own. Leave it out."
        )
    if bare and not has_labels and TREE_MATCH.name in policy.metrics:
        raise InputError(
            "These runs have no references, so a gate on tree_match needs --labels. "
            "`imbench data suspects BASELINE CANDIDATE` writes a page for making them."
        )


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
