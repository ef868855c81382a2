"""Whatever breaks, a run gives the right score or exit code 2, and stores nothing wrong."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imbench.errors import SetupError
from imbench.metrics.cdm.documents import document
from imbench.protocols.protocol import load_protocol
from imbench.renderers.cache import Cache
from imbench.renderers.renderer import open_renderer
from imbench.renderers.sandbox.launcher import Launcher
from imbench.renderers.tex.allow_list import is_allowed, without_file_access
from imbench.renderers.tex.proof import known_verdict
from imbench.storage import cache_dir

pytestmark = pytest.mark.usefixtures("cold_cache")

TEMPLATE = load_protocol("icml2017").template
STANDARD = load_protocol("standard").template
SHARED, LONE = r"\mathfrak{g}+1", r"\gdef\a{b}\a"
REAL = {name: shutil.which(name) for name in ("pdflatex", "gs", "kpsewhich")}
GREP = shutil.which("grep")
FAILING, SILENT, CRASHING = "exit 1", "exit 0", "kill -SEGV $$"
ROUTES = pytest.mark.parametrize("metric", ["tree_match", "cdm"])


@pytest.fixture
def value_of(cli, write_rows):
    """Scores right answers. Gives None for a run that stops with exit code 2."""
    rows = [{"id": f, "reference": f, "prediction": f"{{{f}}}"} for f in (SHARED, r"\cancel{x}")]
    table = write_rows("rows.jsonl", rows)

    def run(metric):
        files = ["--predictions", table, "--data", table, "--metrics", metric]
        result = cli("score", "--protocol", "standard", *files, "--jobs", "1", "--json")
        if result.exit_code == 2:
            return None
        return json.loads(result.stdout)["metrics"][metric]["value"]

    return run


@pytest.fixture
def put_program(tmp_path, monkeypatch):
    """Leaves on PATH only links to the programs. One can be removed, stubbed or put back."""
    folder = tmp_path / "programs" / "bin"
    folder.mkdir(parents=True)

    def put(name, script="real"):
        (path := folder / name).unlink(missing_ok=True)
        if script == "real":
            path.symlink_to(REAL[name])
        elif script != "removed":
            path.write_text(f"#!/bin/sh\n{script}\n")
            path.chmod(0o755)

    for name in REAL:
        put(name)
    monkeypatch.setenv("PATH", str(folder))
    return put


@pytest.fixture
def before_start(monkeypatch):
    """Calls an action with each command, from the first shared document on."""

    def install(action):
        # The first shared document must be the formulas' own, and not that of the proof.
        monkeypatch.setattr("imbench.renderers.renderer.prove_sharing", lambda _: True)
        start, begun = Launcher._start, []

        def act_and_start(self, command, errors):
            source = command.folder / "job.tex"
            if begun or (source.exists() and "imbenchopen" in source.read_text()):
                begun.append(command)
                action(command, len(begun))
            return start(self, command, errors)

        monkeypatch.setattr(Launcher, "_start", act_and_start)
        return begun

    return install


@pytest.fixture
def own_tree(tmp_path, monkeypatch):
    """A TeX tree that is searched before the installation's."""
    (tree := tmp_path / "texmf").mkdir()
    monkeypatch.setenv("TEXMFHOME", str(tree))
    return tree


def installed(name):
    return Path(subprocess.check_output([REAL["kpsewhich"], name], text=True).strip())


@ROUTES
def test_any_character_may_be_in_the_path_of_the_cache(value_of, tmp_path, monkeypatch, metric):
    cache = tmp_path / "$NOT_SET" / "~ {a,b} 100%d é面:;!'\""
    monkeypatch.setenv("IMBENCH_CACHE", str(cache))
    assert value_of(metric) == 100
    assert (cache / "renders.sqlite").exists()


@pytest.mark.parametrize("typed", ["$HOME/imbench", "${HOME}/imbench", "~/imbench"])
def test_a_path_that_no_shell_expanded_means_what_it_says(typed, monkeypatch):
    monkeypatch.setenv("IMBENCH_CACHE", typed)
    assert cache_dir() == Path.home() / "imbench"


def test_fonts_are_made_with_an_odd_cache_and_no_home(tmp_path, monkeypatch):
    monkeypatch.setenv("IMBENCH_CACHE", str(tmp_path / "$NOT_SET {a,b}"))
    monkeypatch.setenv("HOME", "/dev/null")
    with open_renderer(TEMPLATE) as renderer:
        [render] = renderer.render([r"\mbox{\textdegree}"])
    assert render.visible and not render.error


@pytest.mark.parametrize(
    ("template", "damage"),
    [
        (TEMPLATE, lambda whole: b""),
        (TEMPLATE, lambda whole: whole[:-9000] + b"garbage!" + whole[-8992:]),
        (document(), lambda whole: whole[:100_000]),
    ],
    ids=["empty", "garbage", "truncated-cdm"],
)
def test_a_damaged_format_file_heals(cold_cache, template, damage):
    with open_renderer(template) as renderer:
        right = renderer.render(["x"])
    [path] = cold_cache.glob("formats/*.fmt")
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    with open_renderer(template) as renderer:
        assert renderer.render(["{x}"]) == right
    assert path.read_bytes() == whole


@ROUTES
def test_the_cache_may_be_deleted_in_mid_run(value_of, before_start, cold_cache, metric):
    started = before_start(lambda *_: shutil.rmtree(cold_cache, ignore_errors=True))
    assert value_of(metric) == 100 and started


@pytest.mark.parametrize(
    ("metric", "name", "script"),
    [
        ("tree_match", "pdflatex", "removed"),
        ("render_exact", "gs", "removed"),
        ("tree_match", "pdflatex", SILENT),
        ("cdm", "pdflatex", CRASHING),
        ("cdm", "gs", FAILING),
    ],
)
def test_a_program_that_breaks_in_mid_run_stops_it_and_leaves_no_trace(
    value_of, put_program, before_start, metric, name, script
):
    before_start(lambda _, count: count == 1 and put_program(name, script))
    assert value_of(metric) is None
    put_program(name)
    assert value_of(metric) == 100


@pytest.mark.parametrize(
    ("name", "script"),
    [("pdflatex", FAILING), ("pdflatex", f'{REAL["pdflatex"]} "$@"; exit 1'), ("gs", CRASHING)],
    ids=["pdflatex", "pdflatex-at-its-end", "gs"],
)
def test_a_program_that_fails_for_a_moment_costs_no_formula(
    put_program, before_start, name, script
):
    plan = []

    def break_as_planned(command, _):
        if Path(command.arguments[0]).name == name:
            put_program(name, script if plan and plan.pop(0) == "x" else "real")

    with open_renderer(STANDARD) as renderer:
        batches = renderer.batch_renderer
        right = batches.render([SHARED, LONE])
        before_start(break_as_planned)
        for failures in "x", "xx", "xxx", "x.x.x.x.":
            plan[:] = failures
            assert batches.render([SHARED, LONE]) == right, failures


@pytest.mark.parametrize("formula", [r"\mathsf{x}", r"\rule{9pt}{.01pt}"], ids=["glyph", "page"])
def test_a_rasteriser_that_fails_on_all_but_the_known_good_formula_stops_the_run(
    put_program, before_start, formula
):
    def break_for_real_work(command, _):
        if pdfs := [Path(word) for word in command.arguments if word.endswith(".pdf")]:
            known = pdfs[0].read_bytes() == renderer.toolchain.known_pdf
            put_program("gs", "real" if known else FAILING)

    before_start(break_for_real_work)
    with open_renderer(TEMPLATE) as renderer, pytest.raises(SetupError, match="no fault of the"):
        renderer.render([formula])


def test_a_failure_during_the_proof_of_sharing_is_not_remembered(put_program):
    put_program(
        "pdflatex", f'{GREP} -qs imbenchopen job.tex && exit 1; exec {REAL["pdflatex"]} "$@"'
    )
    with open_renderer(TEMPLATE) as renderer:
        assert renderer.render(["x"])[0].visible and renderer.typesets_alone()
        assert known_verdict(renderer.toolchain) is None


def test_an_open_renderer_works_again_after_the_repair(put_program):
    with open_renderer(TEMPLATE) as renderer:
        right = renderer.render(["x"])
        put_program("gs", "removed")
        with pytest.raises(SetupError):
            renderer.render(["{x}"])
        put_program("gs")
        assert renderer.render(["{x}"]) == right


def test_a_rasteriser_replaced_by_one_with_other_pixels_stops_the_run(put_program, before_start):
    before_start(lambda *_: put_program("gs", f'exec {REAL["gs"]} -dFIXEDMEDIA -g900x900 "$@"'))
    with open_renderer(TEMPLATE) as renderer, pytest.raises(SetupError, match="known-good"):
        renderer.render(["x"])


@pytest.mark.parametrize(
    ("metric", "variable", "name"),
    [
        ("tree_match", "T1FONTS", "eufm10.pfb"),
        ("tree_match", "T1FONTS", "line10.pfb"),
        ("tree_match", "TFMFONTS", "eufm10.tfm"),
        ("cdm", "T1FONTS", "eufm10.pfb"),
    ],
)
def test_a_font_removed_in_mid_run_stops_it_though_few_formulas_use_it(
    value_of, before_start, own_tree, monkeypatch, metric, variable, name
):
    for sample in "cmr10", "eufm10", "line10", "rsfs10", "msam10", "cmex7":
        folder = installed(sample + Path(name).suffix).parent
        shutil.copytree(folder, own_tree, dirs_exist_ok=True)
    original = installed(name)
    # Only variables that start with TEX reach pdflatex, so the search path is set in a file.
    (own_tree / "texmf.cnf").write_text(f"{variable} = {own_tree}\n")
    monkeypatch.setenv("TEXMFCNF", f"{own_tree}:")
    before_start(lambda _, count: count == 1 and (own_tree / name).unlink())
    assert value_of(metric) is None
    shutil.copy(original, own_tree)
    assert value_of(metric) == 100


def test_a_font_definition_that_latex_would_silently_replace_stops_the_run_and_doctor(
    value_of, cli, own_tree
):
    (emptied := own_tree / "tex/latex/ueuf.fd").parent.mkdir(parents=True)
    emptied.touch()
    assert value_of("tree_match") is None
    result = cli("doctor")
    assert result.exit_code == 1 and "U/euf" in result.stdout


@pytest.mark.parametrize("preloaded", [False, True])
def test_a_package_removed_in_mid_run_is_named_unless_it_is_loaded_already(own_tree, preloaded):
    (package := own_tree / "tex" / "mine.sty").parent.mkdir()
    package.write_text(r"\def\mine{x}")
    with open_renderer(replace(TEMPLATE, preamble=TEMPLATE.preamble + r"\usepackage{mine}")) as r:
        x = r.render(["x"]) if preloaded else None
        package.unlink()
        if preloaded:
            assert r.render([r"\mine"]) == x
        else:
            with pytest.raises(SetupError, match=r"needs mine\.sty"):
                r.render([r"\mine"])


def test_a_formulas_own_failures_stay_misses(renderer):
    formulas = [
        r"\input{nosuchfile}",
        r"\font\a=nosuchfont \mbox{\a x}",
        r"\mbox{\usefont{U}{nosuch}{m}{n}x}\undefined",
        r"\pdfximage{nosuch.png} x",
        r"\sqrt[! I can't find file `x'",
        r"\immediate\openout3=job.log \immediate\closeout3 \undefined x",
        r"\def\a{\number\a}\a",
        r"\pdfobj{}\pdfrefobj 9999 x",
    ]
    assert all(render.error for render in renderer.batch_renderer.render(formulas).values())


def test_a_clean_batch_starts_no_program_to_check_itself(renderer, before_start):
    batches = renderer.batch_renderer
    started = before_start(lambda *_: None)
    batches.render(["a", "b"])
    assert [Path(command.arguments[0]).name for command in started] == ["pdflatex"]


@given(st.lists(st.sampled_from(["\\", "^", "5c", "inp", "ut", "input", "begin", *"{} %\nx"])))
def test_no_way_to_name_a_file_is_left(pieces):
    assert is_allowed(without_file_access("".join(pieces)))


@ROUTES
def test_damaged_values_are_made_again(value_of, cold_cache, metric):
    assert value_of(metric) == 100
    damage = """CASE rowid % 4 WHEN 0 THEN NULL WHEN 1 THEN substr(value, 2) WHEN 2 THEN '[false]'
        ELSE (SELECT value FROM results WHERE rowid = 2) END"""
    with closing(sqlite3.connect(cold_cache / "renders.sqlite")) as database, database:
        database.execute(f"UPDATE results SET value = {damage}")
    assert value_of(metric) == 100


def test_values_stored_without_a_checksum_are_not_believed(cold_cache):
    """The first release stored renders and comparisons so, and a broken set-up's among them."""
    cache = Cache("trees")
    cache.write({"pair": b"[true]"})
    with closing(sqlite3.connect(cold_cache / "renders.sqlite")) as database, database:
        database.execute("UPDATE results SET value = ?", [b"[false]"])
    assert cache.read(["pair"]) == {}


def test_doctor_tries_the_format_file_that_runs_use(cli, put_program):
    put_program("pdflatex", f'case "$*" in *-fmt=*) exit 1;; esac; exec {REAL["pdflatex"]} "$@"')
    result = cli("doctor", "--json")
    works = {check["name"]: check["works"] for check in json.loads(result.stdout)}
    assert result.exit_code == 1 and not (works["standard"] or works["icml2017"] or works["cdm"])
