"""A Scorer may be closed while another thread scores."""

import threading
from concurrent.futures import ThreadPoolExecutor

from imbench import Scorer
from imbench.renderers.tex.typesetting import Typesetter


def test_a_call_that_is_under_way_finishes_and_then_ends_the_programs(monkeypatch):
    begun, closed, find_errors = threading.Event(), threading.Event(), Typesetter.find_errors

    def wait_for_close(self, formulas):
        begun.set()
        assert closed.wait(60)
        return find_errors(self, formulas)

    monkeypatch.setattr(Typesetter, "find_errors", wait_for_close)
    with Scorer(metrics=["compile_rate"]) as scorer, ThreadPoolExecutor(1) as pool:
        scratch = scorer.tools.renderer().typesetter.launcher.scratch.path
        call = pool.submit(scorer.score, ["closed", "closed^1^2"], ["closed", "closed"])
        assert begun.wait(60)
        scorer.close()
        closed.set()
        assert call.result()["compile_rate"] == 50
        assert not scratch.exists()
        assert scorer.score(["again"], ["again"])["compile_rate"] == 100
