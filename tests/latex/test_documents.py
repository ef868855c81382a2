import random

import pytest

from imbench.errors import InputError
from imbench.latex import documents as reading
from imbench.latex.documents import DocumentReader
from imbench.latex.documents.source_files import is_document


@pytest.fixture
def read(tmp_path):
    def run(text, inline=False):
        reader = DocumentReader(tmp_path, inline=inline)
        reader.read(tmp_path / "main.tex", text)
        return reader

    return run


LABELS = [
    (r"\begin{equation}a\label{x}\tag{3}\end{equation} $$b\eqno(1)$$ $c$$d$", ["a", "b"]),
    (
        r"\begin{eqnarray}a&=&b\nonumber\\[2mm]&=&c\\\end{eqnarray}",
        [r"\begin{aligned} a & = b \\ & = c \end{aligned}"],
    ),
    (r"\begin{alignat}{2}a&=b\end{alignat}", ["a =b"]),
    (r"\def\be{\begin{equation}}\def\ee{\end{equation}}\be a\ee", ["a"]),
    (r"\def\[{\begin{equation}}\def\]{\end{equation}}\[a\]", ["a"]),
    (r"\newcommand\eq[1]{\[#1\]}\eq{a}", ["a"]),
    (r"\newenvironment{e}{\begin{align}}{\end{align}}\begin{e}a\end{e}", ["a"]),
    (r"\newenvironment{e}{\equation}{\endequation}\begin{e}a\end{e}", ["a"]),
    (r"\NewEnviron{e}{\[\BODY\]}\begin{e}a\end{e}", ["a"]),
    (r"\def\q{a}\begin{document}{\def\q{b}\[\q\]}\[\q\]\end{document}\[c\]", ["b", "a"]),
    ("%\\[a\\]\n\\verb|\\[b\\]%|\\[5\\%\\]\\begin{verbatim}\\[c\\]\\end{verbatim}", [r"5\%"]),
    (r"\iffalse\[a\]\else\[b\]\fi\newcommand\hide[1]{}\hide{\[c\]}", ["b"]),
    (r"a\\[2mm] \$ \[\text{if $x$ \ensuremath{y}}\]", [r"\text{if $x$ $y$}"]),
    (
        r"\def\L{{\mathcal{L}}}\[\L_{}+\textcolor{red}{x}+\frac a\L\]",
        [r"\mathcal{L}+x+\frac a{\mathcal{L}}"],
    ),
    (
        r"\def\all#1{\ifx\all#1\else\one{#1}\expandafter\all\fi}"
        r"\def\one#1{\expandafter\def\csname b#1\endcsname{\mathbb{#1}}}\all RZ\all\[\bR\bZ\]",
        [r"\mathbb{R}\mathbb{Z}"],
    ),
    (r"\usepackage{physics}\[\dv{f}{x}\]", [r"\frac{\mathrm{d}f}{\mathrm{d}x}"]),
    (r"\usepackage{siunitx}\[\SI{3e8}{m}\]", [r"3\times10^{8}\,\mathrm{m}"]),
    (r"\providecommand\ket[1]{(#1)}\[\ket a\]", ["(a)"]),
    (
        r"\renewcommand\eqref[1]{\ref{#1}}\[a\overset{\eqref{x}}=b\text{ by \ref*{y} \cite{z}}\]",
        [r"a\overset{(1)}=b\text{ by 1 [1]}"],
    ),
]


@pytest.mark.parametrize(("text", "labels"), LABELS)
def test_labels_are_plain(read, text, labels):
    assert [" ".join(one.label.split()) for one in read(text).found] == labels


@pytest.mark.parametrize(
    ("text", "cause", "macro"),
    [
        (r"\[\xymatrix{a}\]", "diagram", r"\xymatrix"),
        (r"\def\q{\q\q}\[\q\]", "macro that cannot be expanded", r"\q"),
        (r"\def\q{\ifdim1pt>0pt a\fi}\[\q\]", "macro that cannot be expanded", r"\ifdim"),
        (r"\begin{proof}\[a\end{proof}", "not closed", ""),
        (r"\[a", "not closed", ""),
    ],
)
def test_a_bad_formula_is_named_and_the_next_is_read(read, text, cause, macro):
    bad, good = read(f"\n{text}\n\\[z\\]").found
    assert (bad.cause, bad.macro, bad.line) == (cause, macro, 2)
    assert (good.label, good.line) == ("z", 3)


def test_inputs_stay_in_the_folder_and_do_not_loop(tmp_path):
    root = tmp_path / "paper"
    root.mkdir()
    (tmp_path / "outside.tex").write_text(r"\[s\]")
    (root / "link.tex").symlink_to(tmp_path / "outside.tex")
    (root / "own.sty").write_text(r"\def\q{y}")
    (root / "part.tex").write_bytes(b"\xe9\r\n\\[\\q\\]\\input{part}")
    reader = DocumentReader(root, inline=False)
    reader.read(root / "a.tex", r"\usepackage{own}\input{../outside}\input{link}\input part ")
    assert [(one.file, one.line, one.label) for one in reader.found] == [("part.tex", 2, "y")]
    assert len(reader.notes) == 3


def test_a_class_does_not_displace_the_commands_of_latex(read, tmp_path):
    (tmp_path / "own.cls").write_text(
        r"\def\gap{\kern\z@}\def\,{\gap}\def\vec#1{\mathbf{#1}}$$ \end{document}"
    )
    (formula,) = read(r"\documentclass{own}\[a\,\vec b\]").found
    assert formula.label == r"a\,\mathbf{b}"


def test_a_macro_that_loops_in_the_text_is_named(read):
    reader = read(r"\def\q{\def\r{a long enough body}\q}\q\[z\]")
    assert r"skipped \q" in reader.notes[0] and reader.found[0].label == "z"


def test_a_document_that_keeps_looping_is_refused(read, monkeypatch):
    monkeypatch.setattr(reading, "MAX_WORK", 10_000)
    with pytest.raises(InputError, match="limit"):
        read(r"\def\q{\q\q\q\q\q\q\q\q\q}\[\q\]")


def test_a_list_of_formulas_is_no_document():
    assert not is_document("x^2\n$$a+b$$\n\\[c\\]\n\\begin{equation}d\\end{equation}\na b c d\n")
    assert is_document("We show that $x$ is small.\n")


def test_any_text_can_be_read(read):
    chance = random.Random(0)
    pieces = r"{ } [ ] $ & \\ \[ \] #1 x ^ \q \def \let \ifx \if \else \fi \begin \end {align}"
    pieces += r" \csname \endcsname \expandafter \input \hspace \kern \raisebox \newif \ifnum"
    for _ in range(300):
        text = " ".join(chance.choices(pieces.split(), k=15))
        assert all(one.line == 1 for one in read(text, inline=True).found)
