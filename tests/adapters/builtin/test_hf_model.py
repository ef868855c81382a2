"""Tiny random models. Most tests call the adapter here, to import transformers only once."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers as tf
from PIL import Image
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from imbench.adapters.builtin import hf_model
from imbench.adapters.builtin.hf_loading import UnusableModelError
from imbench.adapters.host import Host

WORDS = ["<s>", "<pad>", "</s>", "<unk>", "<image>", *"abcdefg,.\\"]
IDS = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
LAYERS = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
LAYERS |= {"intermediate_size": 32, "initializer_range": 0.5}
MEDDLING = {"do_sample": True, "temperature": 5.0, "repetition_penalty": 3.0}
MEDDLING |= {"forced_eos_token_id": 2, "num_beams": 2}
TEMPLATE = "<s> <image> {{ messages[0].content[1].text }} g"


def tokenizer():
    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    special = dict(zip(("bos_token", "pad_token", "eos_token", "unk_token"), WORDS, strict=False))
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=words, extra_special_tokens={"image_token": "<image>"}, **special
    )


def encoder_decoder():
    decoder = tf.TrOCRConfig(
        vocab_size=len(WORDS),
        d_model=32,
        decoder_layers=1,
        decoder_attention_heads=2,
        decoder_ffn_dim=32,
        max_position_embeddings=24,
        init_std=0.5,
        tie_word_embeddings=False,
    )
    encoder = tf.ViTConfig(image_size=16, patch_size=8, **LAYERS)
    config = tf.VisionEncoderDecoderConfig.from_encoder_decoder_configs(encoder, decoder)
    network = tf.VisionEncoderDecoderModel(config)
    # A second end token makes some rows end early.
    ids = IDS | {"decoder_start_token_id": 2, "eos_token_id": [2, WORDS.index(".")]}
    network.generation_config = tf.GenerationConfig(**ids, **MEDDLING)
    return network, tf.ViTImageProcessorPil(size={"height": 16, "width": 16}), tokenizer()


def chat():
    """It takes more tokens for a wider image, so a batch is padded."""
    grids = [[16, 16], [16, 32], [16, 48]]
    config = tf.LlavaNextConfig(
        vision_config=tf.CLIPVisionConfig(image_size=16, patch_size=8, **LAYERS),
        text_config=tf.LlamaConfig(
            vocab_size=len(WORDS), max_position_embeddings=48, **IDS, **LAYERS
        ),
        image_token_index=4,
        image_grid_pinpoints=grids,
        vision_feature_layer=-1,
    )
    network = tf.LlavaNextForConditionalGeneration(config)
    network.generation_config = tf.GenerationConfig(suppress_tokens=[4], **IDS, **MEDDLING)
    images = tf.LlavaNextImageProcessorPil(
        size={"shortest_edge": 16}, crop_size=16, image_grid_pinpoints=grids
    )
    processor = tf.LlavaNextProcessor(
        images,
        tokenizer(),
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=TEMPLATE,
    )
    return network, processor


@pytest.fixture(scope="module", params=[encoder_decoder, chat])
def folder(request, tmp_path_factory):
    path = tmp_path_factory.mktemp(request.param.__name__)
    torch.manual_seed(1)
    for part in request.param():
        part.save_pretrained(path)
    return path


@pytest.fixture(scope="module")
def images():
    random = np.random.default_rng(0)
    return [
        Image.fromarray(random.integers(0, 256, (2, 2, 3), np.uint8)).resize((width, 16))
        for width in (16, 48, 32, 16, 40, 24, 48, 16)
    ]


def assert_alike(rows, others):
    """A batch changes the last digits of a probability, and nothing else."""
    for a, b in zip(rows, others, strict=True):
        assert (a["text"], a["truncated"]) == (b["text"], b["truncated"])
        assert a["confidence"] == pytest.approx(b["confidence"], rel=1e-2)


@pytest.mark.parametrize("beams", [1, 3])
def test_confidence_and_candidates_are_transformers_own_scores(folder, images, beams):
    hf_model.load("cpu", str(folder), max_tokens="10", beams=str(beams))
    network = hf_model.loaded.network
    network.generation_config.renormalize_logits = True
    for image, row in zip(images, hf_model.predict_batch(images), strict=True):
        wanted = {"max_new_tokens": 10, "output_scores": True, "return_dict_in_generate": True}
        output = network.generate(**hf_model.encode([image]), **wanted)
        steps = network.compute_transition_scores(
            output.sequences, output.scores, output.get("beam_indices")
        )
        assert np.log(row["confidence"]) == pytest.approx(float(steps[0].sum()), abs=1e-2)
        if beams > 1:
            scores = [one["score"] for one in row["candidates"]]
            assert scores == pytest.approx(output.sequences_scores.tolist(), abs=1e-2)
            assert row["candidates"][0]["text"] == row["text"]


@pytest.mark.parametrize(
    "options",
    [{"max_tokens": "12"}, {"max_tokens": "12", "beams": "3"}, {"prompt": "a b"}],
    ids=["greedy", "beams", "to the last position"],
)
def test_a_row_is_the_same_alone_and_in_a_batch(folder, images, options):
    hf_model.load("cpu", str(folder), **options)
    together = hf_model.predict_batch(images)
    assert_alike(together, [hf_model.predict_batch([image])[0] for image in images])
    assert len({row["text"] for row in together}) > 2


@pytest.mark.parametrize("folder", [chat], indirect=True)
def test_a_long_row_that_leaves_its_batch_is_unchanged(folder, images, monkeypatch):
    hf_model.load("cpu", str(folder), max_tokens="12")
    together = hf_model.predict_batch(images)
    monkeypatch.setattr(hf_model, "SHARED_TOKENS", 6)
    assert_alike(hf_model.predict_batch(images), together)
    assert max(len(row["text"].split()) for row in together) > 6


def test_truncation_is_reported_for_just_the_rows_that_were_cut(folder, images):
    def predict(max_tokens):
        hf_model.load("cpu", str(folder), max_tokens=str(max_tokens))
        return hf_model.predict_batch(images)

    whole, seen = predict(16), set()
    for limit in (1, 4, 8):
        for long, short in zip(whole, predict(limit), strict=True):
            assert long["text"].startswith(short["text"]) and len(short["text"].split()) <= limit
            assert short["truncated"] or (short["text"], long["truncated"]) == (long["text"], False)
            seen.add(short["truncated"])
    assert seen == {True, False}


def test_options_take_effect(folder, images):
    def texts(**options):
        hf_model.load("cpu", str(folder), max_tokens="8", **options)
        return tuple(row["text"] for row in hf_model.predict_batch(images))

    assert len({texts(), texts(beams="4"), texts(prompt="c d")}) == 3
    assert any(texts(dtype="bfloat16")) and hf_model.run_details()["dtype"] == "bfloat16"


def test_absent_weights_are_not_made_up(folder, tmp_path):
    path = shutil.copytree(folder, tmp_path / "model") / "model.safetensors"
    weights = {name: value for name, value in load_file(path).items() if "k_proj" not in name}
    save_file(weights, path, {"format": "pt"})
    with pytest.raises(UnusableModelError, match="would be random"):
        hf_model.load("cpu", str(path.parent))


def test_a_repos_own_code_is_not_run_unasked(tmp_path):
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(UnusableModelError, match="-o trust_remote_code=true"):
        hf_model.load("cpu", str(tmp_path))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("folder", [encoder_decoder], indirect=True)
def test_a_repo_runs_in_the_worker_and_its_commit_is_recorded(
    folder, resolve, samples, log, tmp_path, monkeypatch
):
    commit, repo = "c0ffee" * 6 + "0000", tmp_path / "hub" / "models--tiny--ocr"
    shutil.copytree(folder, repo / "snapshots" / commit)
    (repo / "refs").mkdir()
    (repo / "refs" / "v1").write_text(commit)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with Host(resolve("hf:tiny/ocr@v1", options={"max_tokens": "3"}), log) as host:
        assert [row.answered for row in host.predict(samples(5))] == [True] * 5
        assert host.info.details["commit"] == host.commit == commit
        assert host.info.details["parameters"] > 1000
