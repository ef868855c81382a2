"""With no sandbox the verdicts are the same, and a formula that might touch a file stops a run."""

import pytest

from imbench.errors import SetupError
from imbench.protocols.protocol import load_protocol
from imbench.renderers.renderer import open_renderer
from imbench.renderers.tex import engine

HARMLESS = [
    r"\begin{align*}a&=b\end{align*}",
    r"\begin{picture}(9,9)\put(0,0){\circle{8}}\end{picture}",
    r"x \label T \cite{a b}",
    r"x \newcommand{\mine}{y}\mine \verb+a+",
    r"x^^2 \rule{\linewidth}{1pt}" + "\x08",
    r"x \input{nosuchfile}",
    r"x \end{displaymath}\newpage\begin{displaymath} y",
]


@pytest.fixture(scope="module")
def unconfined(session_cache):
    """TeX's own guards are off too, as they are in effect from TeX Live 2026 on."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IMBENCH_SANDBOX", "none")
        patch.setitem(engine._VARIABLES, "openin_any", "a")
        patch.setitem(engine._VARIABLES, "openout_any", "a")
        with open_renderer(load_protocol("icml2017").template) as opened:
            patch.delenv("IMBENCH_SANDBOX")
            yield opened


def test_verdicts_and_signature_are_the_sandboxs(renderer, unconfined):
    assert unconfined.batch_renderer.render(HARMLESS) == renderer.batch_renderer.render(HARMLESS)
    assert unconfined.picture_signature() == renderer.picture_signature()


@pytest.mark.parametrize(
    "formula",
    [
        r"\input{FILE}",
        r"\input FILE ",
        r"\input{article.cls}",
        r"\input{job}",
        r"\ensuremath{\input}{FILE}",
        r"\mathcolor[RGB]{0,0,0}{\input}{FILE}",
        r"^^5cinput{FILE}",
        r"^^5e^5cinput{FILE}",
        r"\csname input\endcsname{FILE}",
        r"\begin{input}{FILE}",
        "\\begin{in\0put}{FILE}",
        "\\begin^^M{matrix}\n{input}{FILE}",
        r"\ref\begin{matrix}{input}{FILE}",
        r"\cite\begin{matrix}{input}{FILE}",
        r"\lowercase{\begin{INPUT}}{FILE}",
        r"\def\b{\begin}\b{input}{FILE}",
        r"\def\mine#1#2{#1}\mine\begin{matrix}{input}{FILE}",
        r"\verb\a\\input{FILE}",
        r"\begin{verb}\a\\input{FILE}",
        r"\begin{array}{@{\a{input}{FILE}}c}x\end{array}",
        r"\label{^\empty^5cinput FILE }",
        r"\tag{^\empty^7d^\empty^7d^\empty^5cinput FILE }\label{a}",
        r"\renewcommand\sfdefault{FILE}\textsf{x}",
        r"\mbox{\fontfamily{FILE}\selectfont x}",
        r"\immediate\openout3=FILE-made x",
        r"\pdfobj file{FILE}",
        r"\pdffiledump length 9{FILE}",
        r"\font\mine=FILE",
    ],
)
def test_a_formula_that_might_touch_a_file_stops_the_run(unconfined, tmp_path, formula):
    (secret := tmp_path / "secret.tex").write_text(
        rf"\immediate\openout3={tmp_path}/was-read.tex \immediate\closeout3"
    )
    with pytest.raises(SetupError, match="no sandbox"):
        unconfined.batch_renderer.render([formula.replace("FILE", str(secret))])
    assert list(tmp_path.iterdir()) == [secret]


def test_the_command_line_names_the_formula_and_scores_nothing(cli, write_rows, monkeypatch):
    monkeypatch.setenv("IMBENCH_SANDBOX", "none")
    table = write_rows("rows.jsonl", [{"id": "a", "reference": "x", "prediction": r"\openin1=y x"}])
    files = "--predictions", table, "--data", table
    result = cli("score", "--protocol", "icml2017", "--metrics", "compile_rate", *files)
    assert result.exit_code == 2 and not result.stdout
    assert r"\openin could" in result.stderr and r"\openin1=y x" in result.stderr
