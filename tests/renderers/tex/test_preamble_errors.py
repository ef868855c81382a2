"""An error in a user's own preamble names the file and the line."""

import pytest

from imbench.errors import SetupError
from imbench.protocols.protocol import load_protocol
from imbench.renderers.renderer import open_renderer

PROTOCOL = r"""
format = 1
name = "mine"
version = 1
metrics = ["compile_rate"]
[render]
web_commands = true
preamble = '''
\documentclass{article} %% a comment with a {
\newcommand{\both}[2]{
  #1 #2
}
%s
\usepackage{amsmath}
'''
"""


@pytest.mark.parametrize(
    ("mistake", "where", "cause"),
    [
        (r"\usepakage{bm}", r"line 5 (\usepakage{bm})", r"Undefined control sequence \usepakage"),
        (r"\usepackage[nosuch]{bm}\usepackage[x]{xcolor}", "line 5", "Unknown option"),
        (r"\usepackage{nosuchpackage}", "line 5", "needs nosuchpackage.sty"),
        (r"\newcommand{\R}{\mathbf{R}", "line 5", "File ended"),
        ("\\newcommand{\\frac}{\n}", "lines 5 to 6", "already defined"),
        (r"\AtBeginDocument{\nosuch}", "mine.toml fails", r"\nosuch"),
    ],
)
def test_the_preamble_and_its_line_are_named(tmp_path, mistake, where, cause):
    (path := tmp_path / "mine.toml").write_text(PROTOCOL % mistake)
    with pytest.raises(SetupError) as raised, open_renderer(load_protocol(str(path)).template):
        pass
    message = str(raised.value)
    assert message.startswith(f"The preamble in {path}") and "Repair TeX" not in message
    assert where in message and cause in message


def test_a_broken_tex_is_not_blamed_on_the_preamble(tmp_path, monkeypatch):
    (path := tmp_path / "mine.toml").write_text(PROTOCOL % "")
    (damaged := tmp_path / "texmf/tex/latex/article.cls").parent.mkdir(parents=True)
    damaged.write_text(r"\damaged")
    monkeypatch.setenv("TEXMFHOME", str(tmp_path / "texmf"))
    template = load_protocol(str(path)).template
    with pytest.raises(SetupError, match="Repair TeX"), open_renderer(template):
        pass
