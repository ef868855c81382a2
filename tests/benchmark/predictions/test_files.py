import pytest

from imbench.benchmark.predictions.files import read_predictions
from imbench.errors import InputError
from imbench.manifests.dataset import Dataset, Sample

TEST_SET = "im2latex-100k/test.jsonl"
CROHME = "crohme/test_caption.txt"
THREE = Dataset("d", "test", tuple(Sample(name, name, "", "") for name in "abc"), "")


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, content):
        (tmp_path / name).write_bytes(content.encode())
        entries = read_predictions(tmp_path / name, THREE)
        return {entry.prediction.id: entry.prediction.text for entry in entries}

    return write_and_read


@pytest.mark.parametrize(
    ("name", "data", "rows", "missing", "exact"),
    [
        ("im2latex-opennmt/results65_100.txt", None, 10_284, 0, None),
        ("uni-mumer/crohme2014-3b.json", CROHME, 986, 0, None),
        ("uni-mumer/crohme2014-7b.json", CROHME, 986, 0, None),
        ("uni-mumer/mathwriting.json", None, 7644, 0, None),
        ("tamer/hme100k.json", None, 24_607, 0, "69.50"),
        ("wap/crohme2014.txt", CROHME, 986, 1, f"{401 / 9.85:.2f}"),
        ("cdm/input_example.json", None, 3, 0, "absent"),
        ("omnidocbench/display_formula_result.json", None, 17, 0, "absent"),
        ("latex-ocr/hyp_0.txt", "predictions/latex-ocr/ref.txt", 10, 0, "0.00"),
    ],
)
def test_other_tools_files_score_as_they_are(shared, score, name, data, rows, missing, exact):
    path = shared / "data/predictions" / name
    options = "--metrics", "exact_match", "--normalize", "never"
    run = score(path, shared / "data" / data if data else path, *options, protocol="crohme")
    counts = [run.summary["ids"][kind]["count"] for kind in ("missing", "unknown", "repeated")]
    assert (run.summary["n"], counts) == (rows, [missing, 0, 0])
    if exact == "absent":  # The formulas are not spaced tokens, which the scripts need.
        assert run.summary["original"] == {}
    elif exact:
        assert f"{run.summary['original']['exact_match']:.2f}" == exact


def test_one_a_line_gives_the_logged_bleu(shared, score):
    path = shared / "data/predictions/im2latex-opennmt/preds1.txt"
    run = score(path, shared / "data" / TEST_SET, "--metrics", "bleu", "--normalize", "never")
    assert f"{run.summary['original']['bleu']:.2f}" == "88.02"


def test_original_figures_use_the_same_matching(score, write_rows):
    data = write_rows("d.jsonl", [{"id": "a.png", "reference": "w + x + y"}])
    path = write_rows("p.jsonl", [{"id": "images/a", "prediction": "w + x + y"}])
    original = score(path, data, "--metrics", "bleu,token_edit,image_match").summary["original"]
    assert original == pytest.approx({"bleu": 100, "token_edit": 100, "image_match": 100})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.txt", "x y\n\nnull\n"),
        ("p.txt", "\ufeffx y\r\n\r\nnull\r\n\r\n\r\n"),
        ("p.hyp", "Prediction\nx y\n\nnull"),
        ("p.txt", "c null\nb\na x y\n"),
        ("p.csv", 'prediction\nx y\n""\nnull\n'),
        ("p.csv", "image;LaTeX\nc;null\nb;\na;x y\n"),
        ("p.csv", "id,formula,pred,status,seconds\na,r,x y,,\nb,r,,ok,1\nc,r,null,OK,\n"),
        ("p.json", '["x y", "", "null"]'),
    ],
)
def test_each_row_gets_its_prediction(read, name, content):
    assert read(name, content) == {"a": "x y", "b": "", "c": "null"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.txt", "x\ny\n", "has 2 predictions and no ids, .* has 3 rows"),
        ("p.txt", "x\n\ny\nz\n", "has 4 predictions and no ids"),
        ("p.txt", "a\tx\t\nb\ty\t\n", "may be a reference or a prediction"),
        ("p.csv", "key,prediction\nc,x\nb,y\na,z\n", "line 2: there is no `id` column"),
        ("p.csv", "id,formula,my_model\na,x,y\n", "line 2: there is no `prediction` column"),
        ("p.jsonl", '{"id": "a", "pred": "x"}\n{"pred": "y"}', "line 2: some rows have an `id`"),
    ],
)
def test_a_guess_is_refused(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)
