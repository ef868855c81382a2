"""The sentences and table rows of a comparison, which every output format shares."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from imbench.benchmark.store import run_folder
from imbench.comparing.checks import GateCheck
from imbench.comparing.compared_runs import Flips, Pairing
from imbench.comparing.disagreements import Disagreements
from imbench.comparing.gate import GateResult
from imbench.metrics.metric import Metric
from imbench.plurals import counted

HEADER = (
    "metric",
    "baseline",
    "candidate",
    "change",
    "95% interval",
    "p",
    "broke",
    "fixed",
    "gate",
)
_NOT_PERCENTAGES = ("_rows", "surplus", "_second", "_seconds")


@dataclass(frozen=True)
class ChangeRow:
    label: str
    baseline: str
    candidate: str
    change: str
    interval: str
    p: str
    broke: str
    fixed: str
    gate: str


def verdict(comparison: GateResult) -> str:
    failed = dict.fromkeys(check.name for check in comparison.checks if not check.passed)
    outcome = f"Failed: {', '.join(failed)}" if failed else "Passed"
    if labelling := comparison.labelling:
        return (
            f"{outcome}, on an estimate that is not settled" if labelling.more_needed else outcome
        )
    if not comparison.candidate.summary.unlabelled:
        return outcome
    return f"{outcome}. No verdict on accuracy" if comparison.checks else "No verdict on accuracy"


def scope(comparison: GateResult) -> str:
    """Name the data and the protocol. The result holds users' text."""
    summary = comparison.candidate.summary
    rows = counted(summary.n, "row")
    if summary.pages:
        rows += f" on {counted(summary.pages.n, 'page')}"
    if summary.partial:
        rows = f"partial, {rows}"
    return (
        f"{summary.dataset.name} ({summary.dataset.split}, {rows}), "
        f"protocol {summary.protocol.name}"
    )


def check_sentence(check: GateCheck) -> str:
    if check.kind != "regression":
        relation = "within its limit" if check.passed else "over its limit"
        if check.kind == "floor":
            relation = "meeting its floor" if check.passed else "under its floor"
        sign = "" if check.name.endswith(_NOT_PERCENTAGES) else "%"
        return f"{check.name} is {_amount(check)}{sign}, {relation} of {check.bound:g}{sign}."
    if not check.value:
        return f"{check.name} did not change."
    if check.value < 0:
        return f"{check.name} improved by {_amount(check)} points."
    return (
        f"{check.name} worsened by {_amount(check)} points, "
        f"{'within' if check.within_bound else 'more than'} the tolerance of {check.bound:g}"
        f"{', but not significantly' if check.excused else ''}."
    )


def _amount(check: GateCheck) -> str:
    """Print a check's value with enough digits to tell it from its bound, and from nothing."""
    for digits in range(2, 11):
        shown = round(check.value, digits)
        if shown and replace(check, value=shown).within_bound == check.within_bound:
            break
    return f"{abs(shown):,.{digits}f}".rstrip("0").rstrip(".")


def change_row(comparison: GateResult, metric: Metric) -> ChangeRow:
    name, pairing = metric.name, comparison.pairing
    values = comparison.values(name)
    before, after = (f"{value:.2f}%" for value in values) if values else ("", "")
    interval = p = broke = fixed = ""
    if pairing:
        found = pairing.differences[metric]
        interval = f"{_signed(found.low)} to {_signed(found.high)}"
        p = "<0.001" if found.p < 0.001 else f"{found.p:.3f}"
        if metric.per_sample == "verdict":
            flips = pairing.flips[name]
            broke, fixed = f"{len(flips.broke):,}", f"{len(flips.fixed):,}"
    outcomes = [check.passed for check in comparison.checks if check.name == name]
    return ChangeRow(
        f"{name} (lower is better)" if metric.lower_is_better else name,
        *(before, after, _signed(comparison.change(name)), interval, p, broke, fixed),
        "" if not outcomes else "pass" if all(outcomes) else "FAIL",
    )


def _signed(points: float) -> str:
    return f"{points:+.2f}" if points else "0.00"


def significance(comparison: GateResult) -> str:
    """Say whether the change is significant, for the metric whose rows are listed."""
    pairing = comparison.pairing
    if not pairing:
        runs = {"baseline": comparison.baseline, "candidate": comparison.candidate}
        lacking = [role for role, run in runs.items() if not run.beside(run_folder.SAMPLES)]
        return (
            f"Intervals, p-values and changed rows need the {run_folder.SAMPLES} of the "
            f"{' and of the '.join(lacking)}."
        )
    if not pairing.judge:
        return ""
    flips = pairing.flips[pairing.judge]
    found, (worse, better) = pairing.difference(pairing.judge), change_words(pairing)
    p = "p < 0.001" if found.p < 0.001 else f"p = {found.p:.2g}"
    some = comparison.labelling and comparison.labelling.unlabelled
    rows, subject = "Rows", "That"
    if some and not comparison.values(pairing.judge):
        rows, subject = "Labelled rows", "The estimate for all rows"
    return (
        f"{rows} by {pairing.judge}: {len(flips.broke):,} {worse}, {len(flips.fixed):,} {better}. "
        f"{subject} is {'' if found.significant else 'not '}significant ({p})."
    )


def change_words(pairing: Pairing) -> tuple[str, str]:
    """Return the words for a row that got worse, and for one that got better."""
    return ("broke", "fixed") if pairing.by_verdict else ("worsened", "improved")


def noise_sentences(comparison: GateResult) -> Iterator[str]:
    """Say where chance could explain a drop past the tolerance, and what the test set resolves."""
    for check in comparison.checks:
        if check.kind != "regression" or check.within_bound:
            continue
        labelling = comparison.labelling
        if labelling and labelling.unlabelled and not comparison.values(check.name):
            continue  # More labels are the remedy, and `label_sentences` says so.
        if not (pairing := comparison.pairing):
            # Two runs on the same rows go together, so their own intervals overstate the noise.
            runs = comparison.baseline, comparison.candidate
            scores = [run.summary.metrics[check.name] for run in runs]
            noise = math.hypot(*((score.high - score.low) / 2 for score in scores))
            if check.value < noise:
                yield (
                    f"The drop in {check.name} may be within noise, which by the two summaries "
                    f"alone is at most about {noise:.2f} points."
                )
        elif not (found := pairing.difference(check.name)).significant:
            within = f"The drop in {check.name} is within noise (p = {found.p:.2g})."
            if (resolved := max(found.noise, check.value)) >= 100:
                yield f"{within} This test set is too small to prove any drop. Add rows or pages."
                continue
            advice = " Add rows, raise --tolerance to that, or give --significant-only."
            yield (
                f"{within} This test set resolves about {resolved:.2f} points: a smaller tolerance "
                f"often fails a model of equal quality.{'' if check.excused else advice}"
            )


def label_sentences(comparison: GateResult) -> Iterator[str]:
    """For unlabelled runs, say how many rows changed, and what the labels show."""
    if not (found := comparison.disagreements):
        return
    yield disagreement_sentence(found)
    labelling = comparison.labelling
    if not found.rows:
        yield "So no label could show a change in tree_match."
    elif not labelling:
        yield (
            "Without labels, nothing says which run is more accurate. Label some of those rows "
            "with `imbench data suspects BASELINE CANDIDATE`, and give the file as --labels."
        )
    elif not labelling.unlabelled:
        yield "Each has a label, so the change in tree_match is that of a fully labelled set."
    else:
        yield (
            f"With labels for {labelling.labelled:,} of them, the change in tree_match is an "
            f"estimate. Labelling the other {labelling.unlabelled:,} would give "
            f"{_signed(labelling.low)} to {_signed(labelling.high)} points (95% interval)."
        )
        yield (
            f"That does not settle the gate. About {counted(labelling.more_needed, 'more label')} "
            "would, in the order of `imbench data suspects`, if they go like those so far."
            if labelling.more_needed
            else "That settles the gate: more labels are unlikely to change which side of the "
            "tolerance it is on."
        )
        if labelling.out_of_order:
            yield (
                f"Labels out of the order of `imbench data suspects`: {labelling.out_of_order:,}. "
                "They may not be a random sample, so the interval trusts them only for their own "
                "rows. Label from the top of the page to narrow it."
            )
    if labelling and labelling.unused:
        yield f"Labels not needed, because both runs answer the same: {labelling.unused:,}."


def disagreement_sentence(found: Disagreements) -> str:
    return (
        f"Rows where the answers differ: {len(found.rows):,} of {len(found.ids):,} "
        f"({found.percent:.2f}%)."
    )


def changed_ids(pairing: Pairing) -> Iterator[tuple[str, list[str]]]:
    flips = pairing.flips.get(pairing.judge, Flips([], []))
    for kind, places in ("broke", flips.broke), ("fixed", flips.fixed):
        yield kind, [pairing.candidate["id"][j] for _, j in places]


def remarks(comparison: GateResult) -> list[str]:
    return [*caveats(comparison), *settings_remarks(comparison)]


def caveats(comparison: GateResult) -> Iterator[str]:
    """Say what a reader of the verdict must know: what may be noise, and that runs are partial."""
    yield from label_sentences(comparison)
    yield from noise_sentences(comparison)
    if pages := comparison.candidate.summary.pages:
        for kind, some in ("missing", pages.missing), ("failed", pages.failed):
            if some.count:
                yield f"The candidate has {counted(some.count, f'{kind} page')}, scored as misses."
    before, after = comparison.baseline.summary.surplus, comparison.candidate.summary.surplus
    if before is not None and after is not None and (before or after):
        yield f"Surplus displays: {before:,} in the baseline, {after:,} in the candidate."
    if comparison.candidate.summary.partial:
        yield "Both runs are partial: --limit left out the rest of the rows."


def settings_remarks(comparison: GateResult) -> list[str]:
    """Say what was left out, and which settings applied, with users' text."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in comparison.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    found = [f"Not compared: {', '.join(names)}: {reason}." for reason, names in by_reason.items()]
    if comparison.policy.source:
        found.append(f"Settings: {comparison.policy.source}")
    return found
