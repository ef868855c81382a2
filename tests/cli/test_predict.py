import json

import pytest
from PIL import Image

ADAPTER = """
def predict(image):
    if image.width == 3:
        raise ValueError("too narrow")
    candidates = [{"text": text, "score": -n} for n, text in enumerate("abc")]
    return {"text": f"x \\x1b {image.width}", "candidates": candidates}
"""


@pytest.fixture
def predict(cli, tmp_path):
    (tmp_path / "m.py").write_text(ADAPTER)
    for n in 3, 4, 5:
        Image.new("L", (n, 2)).save(tmp_path / f"{n}.png")
    return lambda *arguments: cli("predict", "--model", "m.py", *arguments)


def test_one_image_gives_just_its_latex(predict):
    assert predict("4.png").stdout == "x \\x1b 4\n"


def test_several_keep_their_order_and_a_failure_exits_1(predict):
    result = predict("4.png", "3.png", "5.png")
    assert [line[:6] for line in result.stdout.splitlines()] == ["4.png\t", "5.png\t"]
    assert result.exit_code == 1 and "too narrow" in result.stderr


def test_the_best_candidates(predict):
    assert predict("4.png", "--n-best", 2).stdout == "0.0000\ta\n-1.0000\tb\n"
    [result] = json.loads(predict("4.png", "--n-best", 9, "--json").stdout)
    assert len(result["candidates"]) == 3


def test_a_missing_image_is_named(predict):
    result = predict("nope.png")
    assert result.exit_code == 2 and "nope.png" in result.stderr
