import pytest

from imbench.errors import InputError
from imbench.protocols.protocol import load_protocol
from imbench.renderers.renderer import open_renderer

MINE = 'format = 1\nname = "crohme"\nversion = 1\nmetrics = ["cer", "exact_match"]\n'


def test_a_users_file_never_passes_for_another(score_pairs, tmp_path):
    signatures = {load_protocol("crohme").signature}
    for extra, errors in ("", 0), ('[text]\nnormalizer = "none"', 100):
        (tmp_path / "mine.toml").write_text(MINE + extra)
        run = score_pairs([("x^{2}", "x^2")], protocol="mine.toml")
        assert (run.summary["headline"], run.values["cer"]) == ("cer", errors)
        signatures.add(run.summary["metrics"]["cer"]["signature"].partition("protocol:")[2])
    assert len(signatures) == 3


def test_a_file_from_windows_is_the_same_and_its_data_is_beside_it(tmp_path):
    text = MINE + "dataset = 'rows.jsonl'\n[render]\npreamble = '''a\nb'''"
    (tmp_path / "a.toml").write_text(text)
    (tmp_path / "B.TOML").write_text(text, encoding="utf-8-sig", newline="\r\n")
    first, second = (load_protocol(str(tmp_path / name)) for name in ("a.toml", "B.TOML"))
    assert first == second and first.dataset == str(tmp_path / "rows.jsonl")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MINE + "colour = 1", "unknown key 'colour'"),
        (MINE + "[text]\nlower = true", r"\[text\]: unknown key 'lower'"),
        (MINE + "[text]\ntokens = 'bpe'", "`tokens` is 'bpe'"),
        (MINE + "[text]\nkeep_spaced = 'no'", "true or false"),
        (MINE + "original = 'x'", "`original` is 'x'"),
        (MINE + "[render]\nrewrite = 'none'", "`preamble` is missing"),
        (MINE + "[render]\npreamble = 'x'\npaper_mm = [1]", "width, height"),
        (MINE + "[render]\npreamble = 'x'\npaper_mm = [900, 900]", "pixels"),
        (MINE.replace('"cer"', '"blue"'), "Unknown metric 'blue'"),
        (MINE.replace('"cer"', "1"), "must be text"),
        (MINE.replace("crohme", "a|b"), "`name` must"),
        (MINE.replace("format = 1", "format = 2"), "Upgrade"),
        ("name =", "not TOML"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, cause):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(InputError, match=f"p.toml.*{cause}"):
        load_protocol(str(tmp_path / "p.toml"))


def test_a_package_that_is_not_installed_stops_the_run(cli, write_rows, tmp_path):
    preamble = r"\documentclass{article}\usepackage{nosuchpackage}"
    (tmp_path / "p.toml").write_text(f"{MINE}[render]\npreamble = '{preamble}'")
    table = write_rows("t.jsonl", [{"id": "a", "reference": "x", "prediction": "x"}])
    files = ["--predictions", table, "--data", table, "--out", "out"]
    result = cli("score", "--protocol", "p.toml", *files, "--metrics", "compile_rate")
    assert result.exit_code == 2 and "nosuchpackage" in result.stderr
    assert not (tmp_path / "out").exists()


def test_the_compile_rate_depends_on_the_preamble(score_pairs):
    pairs, metrics = [(r"\mathbf{v}", r"\bm{v}")], ("--metrics", "compile_rate")
    assert r"\bm" in score_pairs(pairs, *metrics).samples.prediction_tex_error[0]
    assert score_pairs(pairs, *metrics, protocol="standard").values["compile_rate"] == 100


def test_standard_typesets_what_models_write():
    protocol = load_protocol("standard")
    formulas = [
        r"\pmatrix{a&b\cr c&d\cr}",
        r"\begin{pmatrix}a&b\\c&d\end{pmatrix}",
        "x+" * 100 + "a",
        "x+" * 100 + "b",
        r"\mathbb{R}\mathscr{L}\mathfrak{g}\bm{\alpha}\upmu\cancel{x}\textcolor{red}{y}\coloneqq",
        r"a\lt b\xlongequal{c}30\degree\hspace { 1 c m }\begin{cases}a&b\end{cases}\cases{a&b}",
    ]
    with open_renderer(protocol.template) as renderer:
        renders = renderer.render(map(protocol.tex, formulas))
    assert [render.error for render in renders] == [""] * len(formulas)
    plain, ams, long_a, long_b = (render.visible.digest for render in renders[:4])
    assert plain == ams and long_a != long_b
