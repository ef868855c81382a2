def test_both_means_are_named(score, write_rows, open_page):
    rows = [
        {"id": i, "subset": subset, "reference": "x", "prediction": "y" if i else "x"}
        for i, subset in enumerate("ABBB")
    ]
    table = write_rows("t.jsonl", rows)
    run = score(table, table, "--metrics", "exact_match", protocol="unimer")
    subsets = run.summary["subsets"]
    assert (subsets["pooled"], subsets["macro"]) == ({"exact_match": 25}, {"exact_match": 50})
    assert subsets["scores"]["A"]["metrics"]["exact_match"]["value"] == 100
    for text in run.output, open_page(run.folder / "report.html").inner_text("#subsets"):
        shown = " ".join(text.split())
        assert "B 3 0.00% pooled (all rows) 4 25.00% macro (mean of 2) 50.00%" in shown


def test_no_subsets_no_table(score_pairs):
    run = score_pairs([("x", "x")], protocol="crohme")
    assert run.summary["subsets"] is None and "macro" not in run.output
