"""Compare two runs, and write the result as JSON, Markdown, JUnit XML or a page."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rapidfuzz.distance import Prefix

from imbench.benchmark.store import run_folder as names
from imbench.benchmark.store.tables import Columns
from imbench.comparing.checks import load_policy
from imbench.comparing.compared_runs import ComparedRun, Pairing
from imbench.comparing.disagreements import LabelTable
from imbench.comparing.gate import GateResult, compare_runs
from imbench.errors import ImbenchError, InputError
from imbench.metrics.catalog import MetricChoice
from imbench.metrics.trees.metrics import TREE_MATCH
from imbench.reports import comparison_text
from imbench.reports.row_cards import CARDS, card_data, read_rows
from imbench.reports.writing import markdown, markdown_cell, visible, write_page
from imbench.storage import real_path

MARKDOWN_ROWS = 20
MARKDOWN_CHARACTERS = 120
"""A cell is cut to this length. GitHub refuses a comment of over 65,536 characters."""


def comparison_record(comparison: GateResult) -> dict[str, Any]:
    runs = {"baseline": comparison.baseline, "candidate": comparison.candidate}
    pairing, metrics = comparison.pairing, {}
    for metric in comparison.metrics:
        values = comparison.values(metric.name) or (None, None)
        found = pairing.differences[metric] if pairing else None
        metrics[metric.name] = {
            **dict(zip(runs, values, strict=True)),
            "change": comparison.change(metric.name),
            **{key: getattr(found, key, None) for key in ("low", "high", "p", "noise")},
            "lower_is_better": metric.lower_is_better,
            "signature": comparison.signature(metric.name),
        }
    return {
        "passed": comparison.passed,
        **{role: {"path": str(run.path), "model": run.model} for role, run in runs.items()},
        "n": comparison.candidate.summary.n,
        "partial": comparison.candidate.summary.partial,
        "checks": [{**asdict(check), "passed": check.passed} for check in comparison.checks],
        "metrics": metrics,
        "not_compared": comparison.left_out,
        "rows": {"by": pairing.judge, **dict(comparison_text.changed_ids(pairing))}
        if pairing and pairing.judge
        else None,
        **(_unlabelled_record(comparison) if comparison.candidate.summary.unlabelled else {}),
        "settings": comparison.policy.source and str(comparison.policy.source),
    }


def _unlabelled_record(comparison: GateResult) -> dict[str, Any]:
    found, labelling = comparison.disagreements, comparison.labelling
    ids = [row.id for row in found.rows] if found else []
    return {
        "changed": found and {"count": len(ids), "percent": found.percent, "ids": ids},
        "labels": labelling and asdict(labelling),
    }


def comparison_markdown(comparison: GateResult) -> str:
    rows = [
        comparison_text.HEADER,
        *(astuple(comparison_text.change_row(comparison, m)) for m in comparison.metrics),
    ]
    filled = (column for column in zip(*rows, strict=True) if any(column[1:]))
    header, *body = zip(*filled, strict=True)
    lines = [
        f"### imbench: {comparison_text.verdict(comparison)}",
        "",
        f"{_cut(comparison.names[1])} against the baseline "
        f"{_cut(comparison.names[0])}, on {_cut(comparison_text.scope(comparison))}",
        "",
        *(
            f"- {'Pass' if check.passed else '**FAIL**'}: {comparison_text.check_sentence(check)}"
            for check in comparison.checks
        ),
        "",
        *(f"| {' | '.join(row)} |" for row in (header, [":--"] + ["--:"] * len(header[1:]), *body)),
        "",
        comparison_text.significance(comparison),
        *(_markdown_rows(comparison.pairing) if comparison.pairing else ()),
    ]
    for remark in (
        *comparison_text.caveats(comparison),
        *map(markdown, comparison_text.settings_remarks(comparison)),
    ):
        lines += ["", remark]
    return "\n".join(lines) + "\n"


def _markdown_rows(pairing: Pairing) -> Iterator[str]:
    if not pairing.judge:
        return
    flips, old, new = pairing.flips[pairing.judge], pairing.baseline, pairing.candidate
    titles = (
        ("broke", "were fixed") if pairing.by_verdict else comparison_text.change_words(pairing)
    )
    for title, places in zip(titles, (flips.broke, flips.fixed), strict=True):
        if not places:
            continue
        part = f" (the first {MARKDOWN_ROWS})" if len(places) > MARKDOWN_ROWS else ""
        yield f"\n<details><summary>Rows that {title}: {len(places):,}{part}</summary>\n"
        yield "| id | reference | baseline | candidate |\n| :-- | :-- | :-- | :-- |"
        for i, j in places[:MARKDOWN_ROWS]:
            texts = new["reference"][j], _answer(old, i), _answer(new, j)
            # A long formula is shown from a little before the two predictions part.
            parting = Prefix.similarity(*texts[1:])
            cells = [markdown_cell(_short(new["id"][j]))]
            for text, status in zip(texts, ("ok", old["status"][i], new["status"][j]), strict=True):
                start = min(parting - 40, len(text) - MARKDOWN_CHARACTERS)
                shown = markdown_cell(_short(f"…{text[start:]}" if start > 0 else text))
                cells.append(shown or f"({'empty' if status == 'ok' else status})")
            yield f"| {' | '.join(cells)} |"
        yield "\n</details>"


def _answer(columns: Columns, place: int) -> str:
    """Give the formula without the reasoning around it, or else whatever the model wrote."""
    written = columns["prediction"]
    return str((columns.get("answer") or written)[place] or written[place])


def _short(text: str) -> str:
    text = visible(text[: 2 * MARKDOWN_CHARACTERS])
    return text if len(text) <= MARKDOWN_CHARACTERS + 1 else text[:MARKDOWN_CHARACTERS] + "…"


def _cut(text: str) -> str:
    return markdown(_short(text))


def refusal_markdown(cause: str) -> str:
    return f"### imbench: Could not compare\n\n{markdown(cause)}\n"


def comparison_junit(comparison: GateResult) -> str:
    """Write JUnit XML with a test case for each check."""
    failures = sum(not check.passed for check in comparison.checks)
    no_verdict = comparison.candidate.summary.unlabelled and not comparison.labelling
    suite = _suite(len(comparison.checks) + no_verdict, failures, 0)
    properties = SubElement(suite, "properties")
    for name, value in (
        ("baseline", comparison.baseline.model),
        ("candidate", comparison.candidate.model),
        ("data", comparison_text.scope(comparison)),
    ):
        SubElement(properties, "property", name=name, value=visible(value))
    pairing, on_labels = comparison.pairing, list(comparison_text.label_sentences(comparison))
    if no_verdict:
        suite.set("skipped", "1")
        case = SubElement(suite, "testcase", classname="imbench", name="accuracy")
        SubElement(case, "skipped", message=" ".join(["No verdict on accuracy.", *on_labels]))
    for check in comparison.checks:
        case = SubElement(suite, "testcase", classname=f"imbench.{check.kind}", name=check.name)
        lines = [comparison_text.check_sentence(check)]
        if check.name == TREE_MATCH.name:
            lines += on_labels
        if check.passed:
            SubElement(case, "system-out").text = "\n".join(lines)
            continue
        if pairing and (flips := pairing.flips.get(check.name)):
            lines += [f"broke: {visible(pairing.candidate['id'][j])}" for _, j in flips.broke]
        SubElement(case, "failure", message=lines[0], type=check.kind).text = "\n".join(lines)
    return _document(suite)


def refusal_junit(cause: str) -> str:
    suite = _suite(1, 0, 1)
    case = SubElement(suite, "testcase", classname="imbench", name="comparable")
    SubElement(case, "error", message=visible(cause)).text = visible(cause)
    return _document(suite)


def _suite(tests: int, failures: int, errors: int) -> Element:
    counts = {"tests": str(tests), "failures": str(failures), "errors": str(errors)}
    return Element("testsuite", counts, name="imbench")


def _document(suite: Element) -> str:
    root = Element("testsuites", suite.attrib)
    root.append(suite)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'


LISTED_ROWS = 5000
"""The page lists this many that got worse, and as many that got better."""


def write_comparison_page(comparison: GateResult, path: Path) -> Path:
    rows = _changed_rows(comparison)
    return write_page(
        path,
        "comparison.html",
        ("comparison.css", *((*CARDS, "comparison.js") if rows["cards"] else ())),
        comparison=comparison,
        wording=comparison_text,
        changes=list(_changes(comparison)),
        reports=[_report_link(run, path) for run in (comparison.baseline, comparison.candidate)],
        **rows,
    )


def write_refusal_page(cause: str, path: Path) -> Path:
    return write_page(path, "comparison_refused.html", cause=cause)


def _changes(comparison: GateResult) -> Iterator[dict[str, Any]]:
    """Yield each metric's row, with its change placed on one axis on which right is better."""
    spans = {}
    for metric in comparison.metrics:
        change = comparison.change(metric.name)
        found = comparison.pairing.differences[metric] if comparison.pairing else None
        points = (found.low, change, found.high) if found else (change,) * 3
        spans[metric] = sorted(-x if metric.lower_is_better else x for x in points), found
    tolerance = comparison.policy.tolerance
    reach = max(tolerance, *(abs(x) for points, _ in spans.values() for x in points)) or 1
    gated = {check.name for check in comparison.checks if check.kind == "regression"}
    for metric, (span, found) in spans.items():
        yield {
            "metric": metric,
            "row": comparison_text.change_row(comparison, metric),
            "places": [round(50 + 47 * x / reach, 2) for x in span],
            "tolerance": round(50 - 47 * tolerance / reach, 2) if metric.name in gated else None,
            "tone": ("good" if span[1] > 0 else "bad") if found and found.significant else "",
        }


def _changed_rows(comparison: GateResult) -> dict[str, Any]:
    if not (pairing := comparison.pairing):
        return {"cards": None}
    lists = {}
    if flips := pairing.flips.get(pairing.judge):
        words = comparison_text.change_words(pairing)
        lists = dict(zip(words, (flips.broke, flips.fixed), strict=True))
    elif comparison.disagreements:
        lists["differ"] = [row.places for row in comparison.disagreements.rows]
    listed = [(kind, places) for kind, rows in lists.items() for places in rows[:LISTED_ROWS]]
    if not listed:
        return {"cards": None}
    sides = [
        read_rows(run.stored, [places[side] for _, places in listed])
        for side, run in enumerate((comparison.baseline, comparison.candidate))
    ]
    if comparison.labelling:
        labels = [pairing.baseline["reference"][places[0]] for _, places in listed]
        sides = [replace(rows, columns=rows.columns | {"reference": labels}) for rows in sides]
    return {
        "cards": card_data(sides),
        "kinds": [kind for kind, _ in listed],
        "listed": LISTED_ROWS,
        "cut_lists": {kind: len(rows) for kind, rows in lists.items() if len(rows) > LISTED_ROWS},
    }


def _report_link(run: ComparedRun, page: Path) -> str | None:
    """Lead from the page to a run's report, with the way back in its address."""
    if not (report := run.beside(names.REPORT)):
        return None
    return f"{_link(page, report)}#{urlencode({'comparison': _link(report, page)})}"


def _link(source: Path, target: Path) -> str:
    relative = os.path.relpath(real_path(target), real_path(source.parent))
    return f"./{quote(os.fsencode(relative))}"


_MARKS_A_RUN = names.RECORD, names.SUMMARY, names.SAMPLES
_RUN_FILES = *_MARKS_A_RUN, names.PICTURES, names.PREDICTIONS, names.REPORT, names.WORKER


def run_gate(
    baseline: Path,
    candidate: Path,
    metrics: Sequence[MetricChoice],
    tolerance: float | None,
    config: Path | None = None,
    markdown: Path | None = None,
    junit: Path | None = None,
    html: Path | None = None,
    *,
    significant_only: bool | None = None,
    labels: LabelTable | None = None,
    protocol: str | None = None,
) -> GateResult:
    """Compare two runs, and write the files that are named, even where the runs are refused."""
    inputs = [
        baseline,
        candidate,
        *([Path(labels)] if isinstance(labels, str | os.PathLike) else []),
    ]
    _protect(inputs, config, [path for path in (markdown, junit, html) if path])
    try:
        policy = load_policy(config, metrics, tolerance, significant_only)
        comparison = compare_runs(baseline, candidate, policy, labels, protocol)
        if html:
            write_comparison_page(comparison, html)
    except ImbenchError as error:
        # So that no file still tells of an earlier pass.
        cause = str(error)
        _write(markdown, refusal_markdown(cause))
        _write(junit, refusal_junit(cause))
        if html:
            write_refusal_page(cause, html)
        raise
    _write(markdown, comparison_markdown(comparison))
    _write(junit, comparison_junit(comparison))
    return comparison


def _protect(inputs: Sequence[Path], config: Path | None, outputs: Sequence[Path]) -> None:
    """Refuse to write over an input, another output, or a file of any run."""
    taken = {real_path(path) for path in (*inputs, config or Path("pyproject.toml"))}
    for path in outputs:
        if (real := real_path(path)) in taken:
            raise InputError(f"{path} is an input or another output. Choose another name.")
        if real.name in _RUN_FILES and any(real.with_name(n).exists() for n in _MARKS_A_RUN):
            raise InputError(f"{path} belongs to the run in {real.parent}. Choose another name.")
        taken.add(real)


def _write(path: Path | None, content: str) -> None:
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
