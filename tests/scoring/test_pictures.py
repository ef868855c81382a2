import json

import pandas as pd
import pytest

from imbench.metrics.cdm.documents import CHINESE_FILES
from imbench.renderers.tex.engine import has_files
from imbench.scoring import pictures as legible

PAIRS = [
    (r"\text{速度}=\frac{s}{t}", r"\text{速率}=\frac{s}{t}"),
    (r"F_{\text{тр}}\fbox{a}", r"F_{тр}\fbox{a}"),
    (r"\text{한}+\alpha", "한+α"),
]


def test_optional_fonts_change_the_report_and_no_score(score_pairs, renderer, monkeypatch):
    if not has_files(renderer.toolchain.tex, CHINESE_FILES):
        pytest.skip("needs the Chinese fonts of TeX's CJK package")
    with_fonts = score_pairs(PAIRS, protocol="standard")
    monkeypatch.setattr(legible, "has_files", lambda *_: False)
    without = score_pairs(PAIRS, protocol="standard")

    assert with_fonts.summary["metrics"] == without.summary["metrics"]
    assert list(without.samples["tree_match"]) == [False, True, True]
    a, b = (pd.read_parquet(run.folder / "pictures.parquet") for run in (with_fonts, without))
    for column in "reference", "prediction":
        assert list(a[column] != b[column]) == [True, True, False]


def test_the_report_shows_unicode_that_the_2017_rule_drops(score_pairs):
    run = score_pairs([(r"x+\alpha", "x+α")], "--metrics", "image_match,compile_rate")
    assert run.values == {"image_match": 0, "compile_rate": 0}
    pictures = pd.read_parquet(run.folder / "pictures.parquet")
    assert pictures["reference"][0] == pictures["prediction"][0]


@pytest.mark.parametrize("protocol", ["standard", "crohme"])
def test_right_answers_with_chinese_punctuation_match(shared, score_pairs, protocol):
    rows = json.loads((shared / "data/predictions/tamer/hme100k.json").read_text()).values()
    right = [row["gt"] for row in rows if row["gt"] == row["pred"] and {"、", "。"} & {*row["gt"]}]
    pairs = [(formula, formula) for formula in right]
    run = score_pairs(pairs, "--metrics", "tree_match,compile_rate", protocol=protocol)
    assert (len(pairs), run.values) == (19, {"tree_match": 100, "compile_rate": 100})
