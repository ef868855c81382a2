"""A shared or warm TeX run gives each formula what a run of its own gives."""

import os
import random
import signal
from dataclasses import replace
from pathlib import Path

import pytest

from imbench.protocols.protocol import load_protocol
from imbench.renderers.renderer import open_renderer
from imbench.renderers.sandbox.launcher import Launcher
from imbench.renderers.template import Template
from imbench.renderers.tex.allow_list import COMMANDS

WITNESS = (
    r"\hat{\hat{a}}\dots\mathsf{b}_{\mathtt{c}}\boldsymbol{d}\mbox{\'e f. g}{1\over2}"
    r"\begin{array}{|c|}\hline 0\\ \sqrt[3]{y}\end{array}\begin{aligned}p&=q\\r&=s\end{aligned}"
)
STRUCTURE = r"""{ } { } $ $$ & \\ ^ _ x y 1 2pt [ ] # ~ % ' \left( \right) \frac \sqrt \mbox{ \text{
    \begin{array}{cc} \end{array} \begin{matrix} \end{matrix} \begin{aligned} \end{aligned} \hline
    \begin{split} \end{split} \begin{cases} \end{cases} \begin{tabular}{p{1cm}} \end{tabular} \cr
    \end{nosuch} \begin{nosuch} \nosuch \[ \] \( \) \par \tag{1} \label{a} \nonumber \over \hat \bf
    \tiny \Huge \boldmath \mathsf \mathtt \boldsymbol \color{red} \textcolor{blue} \vbox{ \hbox{
    \noalign{ \eqno \substack{ \multicolumn{2}{c}{ \setlength\arraycolsep{9pt} \jot=9pt é"""


def soup(chance):
    pieces, commands = STRUCTURE.split(), sorted(COMMANDS)
    return " ".join(
        chance.choice(pieces) if chance.random() < 0.8 else "\\" + chance.choice(commands)
        for _ in range(chance.randint(1, 9))
    )


def differences(batch, formulas):
    """Return how many formulas shared a run, and those that came out otherwise than alone."""
    shared, errors = batch.together(formulas), batch.typesetter.find_errors(formulas)
    lone = batch.apart(formulas)
    return len(shared), [
        f for f in formulas if shared.get(f, lone[f]) != lone[f] or errors[f] != lone[f].error
    ]


@pytest.fixture
def starts(monkeypatch):
    """Lists each TeX process as it is started."""
    start, processes = Launcher._start, []

    def start_and_list(self, command, errors):
        process = start(self, command, errors)
        if Path(command.arguments[0]).name == "pdflatex":
            processes.append(process)
        return process

    monkeypatch.setattr(Launcher, "_start", start_and_list)
    return processes


def test_random_wreckage_comes_out_as_alone_and_spares_its_neighbours():
    chance = random.Random(0)
    wreckage = list(dict.fromkeys(soup(chance) for _ in range(100)))
    with open_renderer(replace(load_protocol("standard").template, cpu_seconds=2)) as renderer:
        batch = renderer.batch_renderer
        count, different = differences(batch, wreckage[:30])
        assert count > 15 and not different
        # Spaces make each witness another formula with the same picture.
        witnesses = [WITNESS + " " * n for n in range(len(wreckage))]
        shared = batch.together([f for pair in zip(wreckage, witnesses, strict=True) for f in pair])
        [right] = batch.apart(witnesses[:1]).values()
    assert [witness for witness in witnesses if shared.get(witness) != right] == []


@pytest.mark.parametrize(
    "preamble",
    [
        r"\documentclass[twoside]{article}\usepackage[margin=7mm]{geometry}\pagestyle{empty}",
        r"\documentclass{article}",
        r"\documentclass{book}\pagestyle{empty}",
    ],
)
def test_a_page_of_any_layout_comes_out_as_alone(preamble):
    formulas = [r"\frac12", r"x\rule{1pt}{19cm}", r"{\Huge a^2", r"y\label{a}"]
    with open_renderer(Template(preamble)) as renderer:
        count, different = differences(renderer.batch_renderer, formulas)
    assert count >= 3 and not different


def test_bold_maths_and_fonts_of_families_come_out_as_alone():
    fillers = [
        r"\mathsf{x}\mathtt{y}\boldsymbol{z}",
        r"\mbox{\boldmath$\mathit{x}\mathsf{y}$}\Bbb{R}\frak{g}\bold{x}",
    ]
    readers = [
        r'\mathchar"0C41',
        r'x^{\mathchar"0D41^{\mathchar"0C41}}',
        r'\mathaccent"0C41 x',
        r'\left\delimiter"4C41000 x\right.\radical"D41000 x',
        r"\hat\frak g\hat\bold x{\Bbb}R",
    ]
    formulas = [f + " " * n for n, reader in enumerate(readers) for f in (fillers[n % 2], reader)]
    with open_renderer(load_protocol("standard").template) as renderer:
        assert differences(renderer.batch_renderer, formulas) == (len(formulas), [])
        assert not any(renderer.typesetter.find_errors(fillers).values())


def test_recorded_quirks_come_out_as_alone(renderer, expected):
    tex = load_protocol("icml2017").tex
    quirks = list({tex(row["prediction"]): 0 for row in expected("icml2017-quirks")})
    errors = renderer.typesetter.find_errors(quirks)
    count, different = differences(renderer.batch_renderer, [f for f in quirks if errors[f]])
    assert count > 5 and not different


def test_errors_and_unlisted_commands_cost_no_process_each(renderer, starts):
    kinds = r"x^1^%d", r"\nosuch %d", r"\def\R{%d}\R", r"\left( %d", r"\frac{%d}{", "é%d"
    formulas = [kind % n for kind in kinds for n in range(20)]
    renders = renderer.batch_renderer.render(formulas)
    assert sum(bool(render.error) for render in renders.values()) == 100
    assert len(starts) <= 4


def test_a_warm_tex_finds_errors_with_no_new_process_and_is_replaced_if_killed(starts):
    with open_renderer(load_protocol("icml2017").template) as renderer:
        find_errors = renderer.typesetter.find_errors
        find_errors(["x"])
        count, warm = len(starts), starts[-1]
        assert find_errors(["a^1^2", "b"]) == {"a^1^2": "Double superscript.", "b": ""}
        assert len(starts) == count
        os.killpg(warm.pid, signal.SIGKILL)
        assert find_errors([r"\nosuch"]) == {r"\nosuch": r"Undefined control sequence \nosuch"}
        assert starts[-1].poll() is None
    assert all(process.poll() is not None for process in starts)


@pytest.mark.parametrize("stage", ["submit", "check"])
def test_a_slow_formula_uses_up_its_time_limit_only_once(cold_cache, starts, stage):
    slow = r"\sqrt[3]{" * 20 + "x" + "}" * 20
    with open_renderer(replace(load_protocol("icml2017").template, cpu_seconds=2)) as renderer:
        results = getattr(renderer, stage)(["a", slow, "b"])
        errors = [getattr(results[f], "error", results[f]) for f in ("a", slow, "b")]
    assert errors == ["", "TeX ran out of time", ""]
    at_limit = -signal.SIGXCPU, 128 + signal.SIGXCPU
    assert sum(process.returncode in at_limit for process in starts) == 1


def test_a_formula_past_a_limit_in_a_shared_run_costs_the_others_no_process():
    names = [f"\\w{letter}" for letter in "abcdefghijklm"]
    pairs = zip(names[1:], names, strict=False)
    slow = r"\def\wa{}" + "".join(rf"\def{a}{{{b * 9}}}" for a, b in pairs) + names[-1]
    with open_renderer(replace(load_protocol("icml2017").template, cpu_seconds=1)) as renderer:
        assert list(renderer.batch_renderer.together(["a", slow, "b"])) == ["a", "b"]
