import importlib.util
import shutil
import sys
from dataclasses import replace

import pytest

from imbench.adapters.host import Host
from imbench.errors import InputError, SetupError

MOVING = """
import os, pathlib

def run_details():
    return {"commit": pathlib.Path(__file__).with_name("commit").read_text()}

def predict(image):
    pathlib.Path(__file__).with_name("commit").write_text("new")
    os._exit(1)
"""


def identity(model):
    return model.name, model.digest, model.public_options()


def test_the_digest_tells_repos_revisions_and_served_models_apart(resolve):
    names = ["hf:a/b", "hf:a/c", "hf:a/b@v2", "hf:a/b@refs/pr/1", "openai:a", "openai:a:7b"]
    assert len({resolve(name).digest for name in names}) == len(names)
    assert identity(resolve("HF:a/b@main")) == identity(resolve("hf:a/b"))
    assert resolve("openai:a:7b").name == "a:7b"


def test_a_folders_digest_follows_its_contents_and_not_its_place(resolve, tmp_path):
    folder = tmp_path / "mine@2"
    folder.mkdir()
    (folder / "config.json").write_text("{}")
    (folder / "model.safetensors").write_text("1")
    first = resolve(folder)
    (folder / "train.log").write_text("more")
    moved = shutil.copytree(folder, tmp_path / "elsewhere" / folder.name)
    assert identity(resolve(f"hf:{moved}")) == identity(first)
    (folder / "model.safetensors").write_text("2")
    assert resolve(folder).digest != first.digest


def test_only_options_that_can_change_an_answer_identify_a_run(resolve, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:8000/v1/")
    plain = identity(resolve("openai:a"))
    assert plain[-1]["base_url"] == "http://127.0.0.1:8000/v1"
    calmer = {"concurrency": "1", "retries": "9", "quota_wait": "0", "api_key": "new"}
    assert identity(resolve("openai:a", options=calmer, timeout=5)) == plain
    assert identity(resolve("openai:a", options={"prompt": "Read."})) != plain


def test_a_transformers_model_gets_its_default_time_for_each_image_of_a_batch(resolve):
    assert resolve("hf:a/b", batch_size=3).timeout == 1800
    assert resolve("hf:a/b", batch_size=3, timeout=5).timeout == 5


def test_a_restart_refuses_a_commit_that_has_moved(adapter, resolve, samples, log):
    path = adapter(MOVING)
    path.with_name("commit").write_text("old")
    with Host(resolve(path), log) as host, pytest.raises(SetupError, match="commit was old"):
        list(host.predict(samples(2)))


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("hf:", {}, "neither a folder nor"),
        ("hf:./absent", {}, "neither a folder nor"),
        ("hf:/", {}, "has no config.json"),
        ("hf:a/b", {"options": {"num_beams": "2"}}, "-o num_beams: hf models take only beams,"),
        ("hf:a/b", {"options": {"beams": "0"}}, "-o beams must be a whole number"),
        ("hf:a/b", {"options": {"dtype": "int4"}}, "float32, float16"),
        ("hf:a/b", {"options": {"trust_remote_code": "no"}}, "true or false"),
        ("openai:", {}, "needs the model's name"),
        ("openai:a", {"options": {"model": "b"}}, "openai models take only"),
        ("openai:a", {"options": {"base_url": "localhost:8000"}}, "must be a URL"),
        ("openai:a", {"options": {"api_key_env": "sk-hunter2"}}, "name of an environment"),
        ("openai:a", {"options": {"max_tokens": "1", "max_completion_tokens": "1"}}, "not both"),
        ("openai:a", {"options": {"extra_body": "{seed: 1}"}}, "not valid JSON"),
        ("hf:a/b", {"options": {"do_pad": "false"}}, "take only .* processor.NAME"),
        ("openai:a", {"device": "cuda"}, "takes no --device"),
    ],
)
def test_bad_input_is_refused_before_anything_loads(resolve, model, settings, message):
    with pytest.raises(InputError, match=message) as refused:
        resolve(model, **settings)
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize("extra", ["hf", "openai"])
def test_a_missing_extra_is_named_unless_another_python_runs_the_model(resolve, monkeypatch, extra):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(SetupError, match=rf"pip install '\.\[{extra}\]'"):
        resolve(f"{extra}:a/b")
    assert resolve(f"{extra}:a/b", python=sys.executable).name == "a/b"


def test_pages_get_more_room_unless_the_user_has_chosen(resolve, tmp_path):
    local, served = (resolve(name).asked_for(pages=True) for name in ("hf:a/b", "openai:a"))
    assert local.options["max_tokens"] == served.options["max_tokens"] == "8192"
    assert (local.batch_size, local.timeout, served.options["timeout"]) == (1, 3600, "3600.0")
    assert "Markdown" in served.options["prompt"]
    mine = {"options": {"prompt": "Read.", "max_tokens": "9"}, "timeout": 5, "batch_size": 2}
    for name in ("hf:a/b", "openai:a"):
        model = resolve(name, **mine)
        on_pages = model.asked_for(pages=True)
        assert on_pages.options.items() >= model.options.items()
        assert (on_pages.timeout, on_pages.batch_size) == (model.timeout, 2)
    bare = resolve("openai:a", options={"prompt": "none", "max_completion_tokens": "9"})
    assert not {"prompt", "max_tokens"} & bare.asked_for(pages=True).options.keys()
    (tmp_path / "mine.py").write_text("def predict(image): return ''")
    own = resolve(tmp_path / "mine.py")
    assert own.asked_for(pages=True) == replace(own, longest=250_001)
