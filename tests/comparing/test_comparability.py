import json
from dataclasses import replace

import pytest

from imbench.benchmark.store.stored_run import load_run
from imbench.benchmark.store.summary import Summary
from imbench.comparing.comparability import judge, place
from imbench.comparing.entries import ModelEntry
from imbench.formats.typed import from_plain, to_plain
from imbench.protocols.published import load_published
from imbench.reports.published import published_context, set_beside

PAPER = "Im2Tex (WYGIWYS)"


def reasons(run, system, metric, files=()):
    [found] = (
        verdict.reasons[metric]
        for verdict in judge(run, load_published(files))
        if verdict.row.system == system and verdict.row.labels != "tokenised"
    )
    return " ".join(found)


def changed(run, key, **values):
    summary = to_plain(run.summary)
    (summary[key] if key else summary).update(values)
    return replace(run, summary=from_plain(summary, Summary, ""))


def test_the_official_im2latex_rows_compare_on_bleu_and_not_on_images(shared, score):
    data = shared / "data"
    predictions = data / "predictions/im2latex-opennmt/results1.txt"
    scored = score(predictions, data / "im2latex-100k/test.jsonl", "--metrics", "bleu")
    assert "compare with published figures: bleu." in scored.output
    run = load_run(scored.folder)
    assert reasons(run, PAPER, "bleu") == ""
    assert "rendered the raw references" in reasons(run, PAPER, "image_match")
    assert "up to 150 tokens" in reasons(run, "LaTeX_OCR (LinXueyuanStdio)", "bleu")
    ours, paper, *_ = published_context(run).comparable.lines
    assert (round(ours.figures["bleu"], 2), paper.figures) == (88.02, {"bleu": 87.73})

    builtin = changed(run, "dataset", builtin="im2latex-100k")
    assert reasons(changed(builtin, "original", image_match=81), PAPER, "image_match") == ""
    for other, why in (
        (changed(builtin, "", partial=True, n=100), "partial"),
        (changed(builtin, "dataset", split="validate"), "Another test set"),
        (changed(run, "dataset", builtin="im2latex-100k-hub"), "Another test set"),
        (changed(run, "dataset", builtin="im2latex-sample"), "Another test set"),
        (changed(run, "dataset", builtin="im2latex-100k-raw"), "raw references"),
        (changed(run, "protocol", digest="edited"), "a file of its own"),
        (changed(run, "statuses", missing=10_255), "no prediction for 10,255"),
        (changed(run, "text", style="ordinary"), "need spaced tokens"),
    ):
        assert why in reasons(other, PAPER, "bleu")
        assert published_context(other).comparable is None


def test_a_name_is_no_evidence(score, write_rows):
    rows = [{"id": str(i), "reference": "a b c d", "prediction": "a b c d"} for i in range(100)]
    table = write_rows("im2latex-100k.jsonl", rows)
    run = load_run(score(table, table, "--metrics", "bleu").folder)
    run = changed(run, "dataset", name="im2latex-100k")
    assert "100 rows are not known to be" in reasons(run, PAPER, "bleu")
    assert published_context(run).comparable is None

    # A built-in dataset and a copy of it share a table, and are taken for different test sets.
    both = (
        ModelEntry("copy", (run,)),
        ModelEntry("built in", (changed(run, "dataset", builtin="hme100k"),)),
    )
    assert set_beside(both, load_published()).comparable is None


def test_crohme_rows_get_their_reasons(shared, score):
    table = shared / "data/predictions/uni-mumer/crohme2014-3b.json"
    run = load_run(score(table, table, protocol="crohme").folder)
    assert reasons(run, "TAMER", "within_2") == ""
    assert "official label graphs" in reasons(run, "CoMER", "graph_within_2")
    assert "It reads strokes" in reasons(run, "MyScript (competition winner)", "graph_match")
    assert "extra training data" in reasons(run, "Uni-MuMER (paper)", "exact_match")
    assert "with smoothing" in reasons(run, "Uni-MuMER (paper)", "bleu")
    assert "failed rows" in reasons(changed(run, "statuses", error=9), "TAMER", "exact_match")

    declared = changed(run, "model", extra_data="Qwen2.5-VL pre-training")
    assert "The run had extra" in reasons(declared, "TAMER", "exact_match")
    ours, released, *_ = published_context(declared).comparable.lines
    assert ours.figures == pytest.approx(released.figures, abs=1e-4)


def test_other_labels_on_the_same_rows_do_not_compare(shared, score, write_rows):
    captions = shared / "data/crohme/test_caption.txt"
    run = load_run(score(captions, captions, protocol="crohme").folder)
    assert "WAP's labels" in reasons(run, "TAMER", "exact_match")
    ids = [line.split()[0] for line in captions.read_text().splitlines()]
    table = write_rows("t.jsonl", [{"id": i, "reference": "x", "prediction": "x"} for i in ids])
    run = load_run(score(table, table, protocol="crohme").folder)
    assert place(run).dataset == "crohme-2014"
    assert "does not recognise" in reasons(run, "TAMER", "exact_match")


def test_a_users_rows_are_judged(cli, score_pairs, tmp_path):
    scored = score_pairs([("a", "a"), ("b", "c")], "--metrics", "exact_match", protocol="standard")
    assert published_context(load_run(scored.folder)) is None
    (tmp_path / "mine.csv").write_text(
        "system,dataset,split,rows,protocol,exact_match\n"
        "Whole,pairs.jsonl,test,2,standard,40\nVague,pairs.jsonl,,2,,99\n"
        "Unsized,pairs.jsonl,test,,standard,40\n"
    )
    result = cli("published", "--run", scored.folder, "--published", "mine.csv", "--json")
    whole, vague, unsized = (row["verdicts"]["exact_match"] for row in json.loads(result.stdout))
    assert whole == {"comparable": True, "reasons": [], "run": 50}
    assert vague["reasons"] == ["Its split is not stated.", "Its protocol is not stated."]
    assert not unsized["comparable"]
    own = [row for row in load_published([tmp_path / "mine.csv"]) if not row.shipped]
    context = published_context(load_run(scored.folder), own)
    assert [line.name for line in context.comparable.lines] == ["pairs", "Whole"]
    assert cli("report", scored.folder, "--published", "mine.csv").exit_code == 0
    assert "Its split is not stated." in (scored.folder / "report.html").read_text(encoding="utf-8")
