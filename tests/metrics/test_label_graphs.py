import functools
import http.server
import json
import random
import shutil
import threading
import zipfile

import pytest

from imbench import Scorer
from imbench.latex.formula import Formula, Notation
from imbench.latex.label_graph import LabelGraph, formula_graph, lg_graph
from imbench.manifests.loading import load_dataset
from imbench.manifests.official_graphs import official_graph
from imbench.metrics.label_graphs import GRAPH_METRICS

NAMES = [metric.name for metric in GRAPH_METRICS]
ONLY_GRAPHS = "--metrics", ",".join(NAMES)
SUM_BELOW = "O, a, \\sum, 1.0, O\nO, b, i, 1.0, OBelow\nR, a, b, Below, 1.0\n"
INK = """<ink xmlns="http://www.w3.org/2003/InkML"><annotation type="truth">\\sum_i</annotation>
{}<trace>0 0, 1 1</trace></ink>"""
MATHML = "<annotationXML><math><munder><mo>sum</mo><mi>i</mi></munder></math></annotationXML>"


def graph(formula):
    return formula_graph(Formula(formula, Notation()).plain_tokens)


def signature(run):
    return run.summary["metrics"]["graph_match"]["signature"]


@pytest.fixture
def captions(tmp_path):
    (folder := tmp_path / "data" / "symLg").mkdir(parents=True)
    (folder / "a.lg").write_text(SUM_BELOW)
    (folder.parent / "caption.txt").write_text("a\t\\sum _ { i }\n")
    return folder.parent


@pytest.fixture
def with_limits(write_rows):
    return write_rows("predictions.jsonl", [{"id": "a", "prediction": r"\sum\limits_i"}])


def test_graphs_are_the_converters_on_crohmes_vocabulary(shared):
    outside = " 10", "3.14", "''", r"\mathrm", r"\mbox", r"\text", r"\hat", r"\vec"
    rows = map(json.loads, (shared / "expected/label-graphs.jsonl").read_text().splitlines())
    rows = [row for row in rows if not any(text in row["formula"] for text in outside)]
    assert len(rows) == 57
    for row in rows:
        lines = [f"O, {path}, {label}, 1.0, {path}" for path, label in (row["nodes"] or {}).items()]
        lines += [f"R, {a}, {b}, {step}, 1.0" for a, b, step in row["edges"] or ()]
        assert graph(row["formula"]) == lg_graph(lines), row["formula"]


@pytest.mark.parametrize(
    ("spaced", "other"),
    [
        ("1 0 . 5 d x", r"10.5\,\mathrm{d}x"),
        (r"\sin x \log y", r"\operatorname{sin}x\,\text{log}\,y"),
        (r"\frac { 1 } { 2 } \neq | x |", r"\displaystyle{1\over2}\not=\left\lvert x\right\rvert"),
        (r"x ^ { 2 } \leq \pi \ldots \neq \sqrt { 2 }", "x² ≤ π … ≠ √2"),
        (r"\lim \limits _ { x \rightarrow 0 }", r"\underset{x\to0}{\lim}"),
        (r"\sum \limits _ { i }", r"\underset{i}{\sum}"),
        (r"f \prime \prime", "f''"),
        ("x = 1", r"\begin{aligned}x&=1\end{aligned}"),
        (r"a \cdots b", r"a\dotsb b"),
    ],
)
def test_another_spelling_is_the_same_formula(spaced, other):
    assert graph(other) == graph(spaced) != LabelGraph()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (r"\overline{AB}", r"A\overline{B}"),
        (r"\hat a", r"\bar a"),
        (r"\begin{matrix}a&b\end{matrix}", r"\begin{matrix}a\\b\end{matrix}"),
        (r"\binom ab", r"(\frac ab)"),
    ],
)
def test_constructs_that_crohme_lacks_still_count(one, other):
    assert graph(one).symbols
    assert graph(one).errors(graph(other))


def test_any_tokens_give_a_graph_and_errors_are_symmetric():
    words = (
        r"x 1 { } { } ^ _ ' \frac \sqrt [ ] \limits \sum \sin \hat \not \over & \\ \mathop \text"
    )
    choose = random.Random(0).choices
    for _ in range(1500):
        a, b = (graph(" ".join(choose(words.split(), k=6))) for _ in "ab")
        assert a.errors(b) == b.errors(a)
        assert (a.errors(b) == 0) == (a == b)


@pytest.mark.parametrize("part", ["x^", "x^{", "^a", r"\sqrt{", r"\frac{", r"\sqrt[", r"\hat"])
def test_a_formula_that_nests_too_deep_has_no_graph(part):
    assert graph(part * 2000 + "x") == LabelGraph()


def test_comers_predictions_get_lgevals_figures_beside_the_papers(shared, score, tmp_path):
    recorded = shared / "data/label-graphs"
    shutil.unpack_archive(recorded / "crohme-2014-symlg.tar.xz", data := tmp_path / "data")
    shutil.copy(shared / "data/crohme/test_caption.txt", data / "caption.txt")
    run = score(recorded / "comer-2014.zip", data, *ONLY_GRAPHS, protocol="crohme")
    assert [round(run.values[name], 2) for name in NAMES] == [60.34, 71.81, 75.76, 77.89, 77.59]
    assert "graph_match (ExpRate)" in run.output
    assert "CoMER (published) 59.33% 71.70% 75.66% 77.89% 77.59%" in " ".join(run.output.split())
    ours = run.samples.set_index("id")
    rows = list(map(json.loads, (recorded / "comer-2014.jsonl").read_text().splitlines()))
    assert all(ours.graph_structure[row["id"]] == row["structure"] for row in rows)
    assert sum(ours.graph_errors[row["id"]] != row["errors"] for row in rows) <= 4

    shutil.rmtree(data / "symLg")
    run = score(recorded / "comer-2014.zip", data, *ONLY_GRAPHS, protocol="crohme")
    assert [round(run.values[name], 2) for name in NAMES] == [58.32, 69.37, 73.53, 75.66, 75.35]
    assert "Metrics that compare with published figures: none" in run.output


def test_the_signature_has_the_graphs_and_the_datas_digest_does_not(score, captions, with_limits):
    official = score(with_limits, captions, *ONLY_GRAPHS, protocol="crohme")
    (captions / "symLg/a.lg").write_text("\ufeff" + SUM_BELOW.replace("i,", "j,"), newline="\r\n")
    changed = score(with_limits, captions, *ONLY_GRAPHS, protocol="crohme")
    shutil.rmtree(captions / "symLg")
    label = score(with_limits, captions, *ONLY_GRAPHS, protocol="crohme")
    runs = official, changed, label
    assert [run.samples.graph_errors[0] for run in runs] == [0, 1, 4]
    assert "|truth:symlg|graphs:" in signature(official)
    assert signature(label).endswith("|truth:label")
    assert len(set(map(signature, runs))) == 3
    assert len({signature(run).partition("|truth")[0] for run in runs}) == 1


def test_an_inks_mathml_comes_before_its_label(score, tmp_path, with_limits):
    (inks := tmp_path / "inks").mkdir()
    (inks / "a.inkml").write_text(INK.format(MATHML))
    (inks / "b.inkml").write_text(INK.format(""))
    run = score(with_limits, inks, *ONLY_GRAPHS, protocol="crohme")
    assert run.samples.graph_errors.tolist() == [0, 3]
    assert "|truth:mathml=1,label=1|" in signature(run)
    assert "Label graphs: 1 from the InkML's MathML, 1 from labels." in run.output


def test_a_fetched_archive_gives_its_graphs(tmp_path, captions):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.write(captions / "symLg/a.lg", "data/2014/symLg/a.lg")
        for split in "2014", "train":
            archive.write(captions / "caption.txt", f"data/{split}/caption.txt")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        (manifest := tmp_path / "fetched.toml").write_text(f"""
            format = 1
            name = "fetched"
            version = "1"
            layout = "captions"
            root = "data.zip"
            splits.test.file = "2014/caption.txt"
            splits.train.file = "train/caption.txt"
            [sources."data.zip"]
            url = "http://127.0.0.1:{server.server_port}/{"a" * 40}/../data.zip"
            revision = "{"a" * 40}"
        """)
        test, train = (load_dataset(str(manifest), s, need_images=False) for s in ("test", "train"))
        server.shutdown()
    assert official_graph(test.samples[0]) == graph(r"\sum\limits_i")
    assert official_graph(train.samples[0]) is None


def test_a_correction_replaces_the_official_graph(score, captions, with_limits, write_rows):
    erratum = {"id": "a", "reference": r"\sum _ { i }", "correction": r"\sum _ { j }"}
    errata = write_rows("errata.jsonl", [erratum])
    run = score(with_limits, captions, *ONLY_GRAPHS, "--errata", errata, protocol="crohme")
    assert run.values["graph_match"] == 100
    assert run.summary["errata"]["metrics"]["graph_match"]["value"] == 0


def test_a_broken_graph_file_is_named_with_its_line(cli, captions, with_limits):
    (captions / "symLg/a.lg").write_text("# over strokes\nO, a, x, 1.0, 0, 1\n")
    files = "--data", captions, "--predictions", with_limits
    result = cli("score", "--protocol", "crohme", *files, *ONLY_GRAPHS)
    assert result.exit_code
    assert "a.lg gives no label graph: line 2" in result.output


def test_an_empty_prediction_is_an_empty_graph_and_a_broken_label_earns_nothing():
    scores = Scorer(metrics=NAMES).score(["", "", r"\nosuch"], ["x", "x+1", r"\nosuch"])
    assert scores.details.columns["graph_errors"] == [1, 5, None]
    assert scores.rows["graph_within_1"] == [True, False, False]


def test_a_users_own_metrics_keep_these_names():
    def graph_match(prediction, reference):
        return 0.5

    def graph_errors(prediction, reference):
        return 0.25

    scores = Scorer(metrics=[graph_match, graph_errors, "graph_structure"]).score(["x"], ["x"])
    assert scores.samples.loc[0, ["graph_match", "graph_errors"]].tolist() == [0.5, 0.25]
