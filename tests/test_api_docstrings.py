import doctest
import inspect

import pytest

import imbench

PUBLIC = {name: getattr(imbench, name) for name in imbench.__all__}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner, failures = doctest.DocTestRunner(verbose=False), []
    for example in doctest.DocTestFinder().find(PUBLIC[name], globs={"imbench": imbench, **PUBLIC}):
        runner.run(example, out=failures.append)
    assert not failures, "".join(failures)


@pytest.mark.parametrize("name", [name for name in PUBLIC if inspect.isfunction(PUBLIC[name])])
def test_a_function_describes_its_arguments_and_result_and_has_an_example(name):
    text = inspect.getdoc(PUBLIC[name])
    wanted = [*inspect.signature(PUBLIC[name]).parameters, "Returns", "Example"]
    assert [word for word in wanted if f"{word}:" not in text] == []
