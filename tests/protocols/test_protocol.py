import pytest

from imbench.errors import InputError
from imbench.manifests.manifest import builtin_manifests
from imbench.metrics.catalog import METRICS
from imbench.protocols.protocol import builtin_files, find_recipe, load_protocol
from imbench.protocols.published import load_published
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


def test_a_files_digest_is_that_of_its_keys_as_written(tmp_path):
    (tmp_path / "p.toml").write_text(MINE + "[render]\npreamble = 'x'")
    assert load_protocol(str(tmp_path / "p.toml")).signature == "crohme@1+bf4782055d9264e4"


def test_own_code_is_found_beside_the_file(score_pairs, tmp_path):
    folder = tmp_path / "a, b"
    folder.mkdir()
    code = "def lower(text):\n    return text.lower()\n"
    code += "def same_size(a, b):\n    return len(a) == len(b)"
    (folder / "own.py").write_text(code)
    text = MINE.replace('"cer"', '"own.py:same_size"') + "[text]\nnormalizer = 'own.py:lower'"
    (folder / "p.toml").write_text(text)
    run = score_pairs([("X", "x"), ("y", "z")], protocol=str(folder / "p.toml"))
    assert run.values == {"same_size": 100, "exact_match": 50}
    assert "normalizer:lower+" in run.summary["metrics"]["exact_match"]["signature"]


def test_the_built_in_facts_name_what_exists():
    files, recipes = builtin_files(), {row.recipe for row in load_published()} - {""}
    assert {find_recipe(recipe)[0] for recipe in recipes} <= files.keys()
    for name, file in files.items():
        facts = file.published
        assert load_protocol(name).name == name
        assert bool(file.original) == (facts.dataset in builtin_manifests())
        differing = (metric for recipe in facts.recipes.values() for metric in recipe.differences)
        assert {*facts.counts_failed_rows, *differing} <= METRICS.keys()


def test_the_methods_cite_a_built_in_protocols_paper_and_not_a_namesakes(score_pairs, tmp_path):
    (tmp_path / "p.toml").write_text(MINE.replace("crohme", "icml2017"))
    for protocol, count in ("icml2017", 2), ("p.toml", 0):
        score_pairs([("x", "x")], "--metrics", "cer", protocol=protocol)
        newest = max(tmp_path.rglob("report.html"), key=lambda path: path.stat().st_mtime_ns)
        assert newest.read_text().count("deng2017image") == count
