import itertools
import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import settings

from imbench.cli.main import imbench
from imbench.protocols.protocol import load_protocol
from imbench.renderers.renderer import open_renderer

SHARED = Path(__file__).resolve().parents[2] / "shared"

# Tests run side by side, where threads that wait for each other cost many times what they save.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session")
def shared():
    """Real datasets and the recorded outputs of the original tools, read in place."""
    if not SHARED.is_dir():
        if os.environ.get("IMBENCH_REQUIRE_SHARED"):
            pytest.fail("../shared is required here, and is absent")
        pytest.skip("needs the reference data in ../shared")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """Tests share one cache, and never touch the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IMBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("IMBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def expected(shared):
    """Reads one of the files of recorded outputs."""

    def read(name):
        lines = (shared / "expected" / f"{name}.jsonl").read_text(encoding="utf-8").split("\n")
        return [json.loads(line) for line in lines if line]

    return read


@pytest.fixture(scope="session")
def renderer(session_cache):
    with open_renderer(load_protocol("icml2017").template) as opened:
        yield opened


@pytest.fixture(scope="session")
def recorded_toolchain(renderer):
    """Pixel-exact recordings hold for one toolchain only."""
    signature = str(renderer.picture_signature())
    if "1.40.24" not in signature or "10.00.0" not in signature:
        pytest.skip("the recordings need pdfTeX 1.40.24 and Ghostscript 10.00.0")


@pytest.fixture(scope="session")
def arrays_loop(renderer):
    """An older LaTeX loops after some errors in an array, where a newer one recovers."""
    probe = r"\begin{array}{c}\expandafter\ifx\csname imbench@par\endcsname\par\loops\fi\end{array}"
    return bool(renderer.check([probe])[probe])


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in a scratch folder. Any exception but an exit fails the test."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, stdin=None):
        return CliRunner().invoke(imbench, list(map(str, arguments)), stdin, catch_exceptions=False)

    return invoke


@pytest.fixture
def write_rows(tmp_path):
    def write(name, rows):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / name

    return write


@pytest.fixture
def score(cli, tmp_path):
    """Scores a file, and gives the run's folder, verbose output, summary and samples."""
    numbers = itertools.count()

    def run(predictions, data, *options, protocol="icml2017"):
        out = tmp_path / f"run-{next(numbers)}"
        files = ["--predictions", predictions, "--data", data, "--out", out]
        result = cli("score", "--verbose", "--protocol", protocol, *files, *options)
        assert result.exit_code == 0, result.output
        summary = json.loads((out / "summary.json").read_text())
        return SimpleNamespace(
            folder=out,
            output=result.stdout,
            summary=summary,
            values={name: metric["value"] for name, metric in summary["metrics"].items()},
            samples=pd.read_parquet(out / "samples.parquet"),
        )

    return run


@pytest.fixture
def score_pairs(score, write_rows):
    """Scores (reference, prediction) pairs."""

    def run(pairs, *options, **keywords):
        rows = [{"id": str(i), "reference": a, "prediction": b} for i, (a, b) in enumerate(pairs)]
        table = write_rows("pairs.jsonl", rows)
        return score(table, table, *options, **keywords)

    return run


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_page(browser):
    """Opens a page from disk. A script error, a dialog or a request fails the test."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda sent: sent.url[:5] in ("file:", "data:") or faults.append(sent.url))

    def visit(path):
        page.goto(path.resolve().as_uri())
        return page

    def reload():
        """Only the page is sure to know an address that it has just set, so it reloads itself."""
        with page.expect_event("load"):
            page.evaluate("setTimeout(() => location.reload())")

    page.reload = reload
    yield visit
    page.close()
    assert not faults
