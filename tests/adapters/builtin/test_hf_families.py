"""Each known family as a tiny random model in a folder, with the family's real processor."""

import importlib.metadata
import importlib.util
import json
import sys
import tomllib
from types import SimpleNamespace

import pytest
import torch
import transformers as tf
from PIL import Image, ImageDraw
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import imbench
from imbench.adapters.builtin import catalog, hf_model
from imbench.adapters.builtin.catalog import HF_FAMILIES
from imbench.adapters.builtin.hf_loading import UnusableModelError

HAS_TORCHVISION = importlib.util.find_spec("torchvision") is not None
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<image>", "<|im_end|>", "<think>", "</think>"]
LAYERS = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
TEXT = LAYERS | {"intermediate_size": 32, "num_key_value_heads": 2, "vocab_size": 320}
TEXT |= {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
ROPE = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}
SAM = LAYERS | {"image_size": 64, "mlp_dim": 32, "output_channels": 8, "global_attn_indexes": [0]}
TEMPLATE = "<image>{% for part in messages[0].content[1:] %}[{{ part.text }}]{% endfor %}<|im_end|>"
THINKING = TEMPLATE + "<think>\n{% if enable_thinking is false %}</think>{% endif %}"


def tokenizer(*more, **named):
    """A token for each byte, so that a prompt can be read back."""
    special = [*SPECIAL, *more]
    tokens = [*special, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokens += [f"unused{i}" for i in range(TEXT["vocab_size"] - len(tokens))]
    inner = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, []))
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = decoders.ByteLevel()
    inner.add_special_tokens(special)
    usual = dict(zip(("bos_token", "pad_token", "eos_token", "unk_token"), SPECIAL, strict=False))
    named = {"image_token": "<image>", **named}
    return tf.PreTrainedTokenizerFast(tokenizer_object=inner, extra_special_tokens=named, **usual)


def idefics3(*tags):
    vision = LAYERS | {"intermediate_size": 32, "image_size": 32, "patch_size": 8}
    config = tf.Idefics3Config(
        vision_config=vision, text_config=TEXT, image_token_id=4, pad_token_id=1
    )
    images = tf.Idefics3ImageProcessorPil(
        size={"longest_edge": 64}, max_image_size={"longest_edge": 32}
    )
    words = tokenizer("<fake_token_around_image>", "<end_of_utterance>", "<global-img>", *tags)
    processor = tf.Idefics3Processor(images, words, image_seq_len=4, chat_template=TEMPLATE)
    return tf.Idefics3ForConditionalGeneration(config), processor


def granite_docling():
    return idefics3("<doctag>", "<formula>")


def got_ocr2():
    config = tf.GotOcr2Config(vision_config=SAM, text_config=TEXT, image_token_index=len(SPECIAL))
    images = tf.GotOcr2ImageProcessorPil(size={"height": 64, "width": 64})
    return tf.GotOcr2ForConditionalGeneration(config), tf.GotOcr2Processor(
        images, tokenizer("<imgpad>")
    )


def granite_docling_v2():
    vision = LAYERS | {"intermediate_size": 32, "image_size": 32, "patch_size": 4}
    vision |= {"out_hidden_size": 32, "deepstack_visual_indexes": [0]}
    config = tf.GraniteDoclingConfig(
        vision_config=vision, text_config=TEXT, image_token_id=4, pad_token_id=1
    )
    images = tf.GraniteDoclingImageProcessorPil(size={"height": 32, "width": 32}, max_patches=2)
    words = tokenizer("<fake_token_around_image>", "<global-img>")
    processor = tf.GraniteDoclingProcessor(images, words, image_seq_len=4, chat_template=TEMPLATE)
    return tf.GraniteDoclingForConditionalGeneration(config), processor


def qwen_processor(name, words, template=TEMPLATE):
    images = tf.Qwen2VLImageProcessorPil()
    if HAS_TORCHVISION:
        return getattr(tf, name)(images, words, tf.Qwen2VLVideoProcessor(), template)
    # This one lays images out in the same way, and has no part for videos.
    return tf.PaddleOCRVLProcessor(images, words, template)


def qwen2_vl(*tags):
    config = tf.Qwen2VLConfig(
        vision_config={"depth": 1, "embed_dim": 32, "hidden_size": 32, "num_heads": 2},
        text_config=TEXT | {"rope_parameters": ROPE},
        image_token_id=4,
    )
    processor = qwen_processor("Qwen2VLProcessor", tokenizer(*tags))
    return tf.Qwen2VLForConditionalGeneration(config), processor


def mineru():
    return qwen2_vl("<|ref_start|>", "<|rotate_up|>")


def glm_ocr():
    vision = {"depth": 1, "hidden_size": 32, "out_hidden_size": 32, "num_heads": 2}
    config = tf.GlmOcrConfig(
        vision_config=vision | {"intermediate_size": 32},
        text_config=TEXT | {"rope_parameters": ROPE},
        image_token_id=4,
    )
    # GLM's own processor needs torchvision.
    processor = tf.PaddleOCRVLProcessor(tf.Qwen2VLImageProcessorPil(), tokenizer(), TEMPLATE)
    return tf.GlmOcrForConditionalGeneration(config), processor


def hunyuan_ocr():
    vision = LAYERS | {"intermediate_size": 32, "out_hidden_size": 32, "text_hidden_size": 32}
    config = tf.HunYuanVLConfig(
        vision_config=vision | {"max_image_size": 256},
        text_config=TEXT | {"head_dim": 16, "rope_parameters": ROPE | {"mrope_section": [2] * 4}},
        image_token_id=4,
    )
    images = tf.HunYuanVLImageProcessorPil(min_pixels=64 * 64, max_pixels=128 * 128)
    words = tokenizer("<a>", "<z>", image_start_token="<a>", image_end_token="<z>")
    template = TEMPLATE.replace("<image>", "<a><image><z>")
    return tf.HunYuanVLForConditionalGeneration(config), tf.HunYuanVLProcessor(
        images, words, template
    )


def lighton_ocr():
    vision = LAYERS | {"model_type": "pixtral", "intermediate_size": 32, "head_dim": 16}
    config = tf.LightOnOcrConfig(
        vision_config=vision | {"image_size": 112, "patch_size": 14},
        text_config=TEXT | {"model_type": "qwen3", "head_dim": 16},
        image_token_id=4,
    )
    images = tf.PixtralImageProcessorPil(size={"longest_edge": 112}, patch_size=14)
    words = tokenizer("<a>", "<z>", image_break_token="<a>", image_end_token="<z>")
    processor = tf.LightOnOcrProcessor(images, words, chat_template=TEMPLATE)

    def write_published_config(folder):
        saved = json.loads((folder / "config.json").read_text())
        saved |= {"model_type": "mistral3", "architectures": ["LightOnOCRForConditionalGeneration"]}
        (folder / "config.json").write_text(json.dumps(saved))

    published = SimpleNamespace(save_pretrained=write_published_config)
    return tf.LightOnOcrForConditionalGeneration(config), processor, published


def deepseek_ocr2():
    sam = SAM | {"image_size": 768, "downsample_channels": [8, 32], "global_attn_indexes": []}
    experts = {"n_routed_experts": 2, "num_experts_per_tok": 1, "mlp_layer_types": ["dense"]}
    config = tf.DeepseekOcr2Config(
        vision_config={"sam_config": sam, "encoder_config": TEXT},
        text_config=TEXT | experts,
        image_token_id=4,
    )
    size = {"height": 768, "width": 768}
    images = tf.DeepseekOcr2ImageProcessorPil(size=size, crop_to_patches=False)
    return tf.DeepseekOcr2ForConditionalGeneration(config), tf.DeepseekOcr2Processor(
        images, tokenizer()
    )


def qwen_vl():
    vision = {"depth": 1, "hidden_size": 32, "out_hidden_size": 32, "num_heads": 2}
    config = tf.Qwen2_5_VLConfig(
        vision_config=vision | {"intermediate_size": 32, "fullatt_block_indexes": [0]},
        text_config=TEXT | {"rope_parameters": ROPE},
        image_token_id=4,
    )
    processor = qwen_processor("Qwen2_5_VLProcessor", tokenizer(), THINKING)
    return tf.Qwen2_5_VLForConditionalGeneration(config), processor


def paddleocr_vl():
    config = tf.PaddleOCRVLConfig(
        vision_config=LAYERS | {"intermediate_size": 32, "image_size": 56},
        text_config=TEXT | {"head_dim": 16, "rope_parameters": ROPE},
        image_token_id=4,
    )
    images = tf.PaddleOCRVLImageProcessorPil(min_pixels=56 * 56, max_pixels=112 * 112)
    processor = tf.PaddleOCRVLProcessor(images, tokenizer(), chat_template=TEMPLATE)
    return tf.PaddleOCRVLForConditionalGeneration(config), processor


def pp_formulanet_network():
    vision = SAM | {"post_conv_in_channels": 8, "post_conv_mid_channels": 8}
    vision |= {"post_conv_out_channels": 8, "decoder_hidden_size": 32}
    text = {"vocab_size": 320, "d_model": 32, "decoder_layers": 1, "decoder_ffn_dim": 32}
    config = tf.PPFormulaNetConfig(vision_config=vision, text_config=text)
    return tf.PPFormulaNetForConditionalGeneration(config)


def pp_formulanet():
    pytest.importorskip("torchvision")
    images = tf.PPFormulaNetImageProcessor(size={"height": 64, "width": 64})
    return pp_formulanet_network(), tf.PPFormulaNetProcessor(images, tokenizer())


def nougat():
    encoder = tf.DonutSwinConfig(
        image_size=32, embed_dim=32, depths=[1], num_heads=[2], window_size=4
    )
    decoder = tf.MBartConfig(vocab_size=320, d_model=32, decoder_layers=1, decoder_ffn_dim=32)
    config = tf.VisionEncoderDecoderConfig.from_encoder_decoder_configs(encoder, decoder)
    images = tf.NougatImageProcessorPil(size={"height": 32, "width": 32})
    return tf.VisionEncoderDecoderModel(config), tf.NougatProcessor(images, tokenizer())


@pytest.fixture
def load(resolve, tmp_path):
    """Saves a model under a name that says nothing of its family, and loads that."""

    def load(build, device="cpu", pages=False, **options):
        torch.manual_seed(0)
        for part in build():
            part.save_pretrained(tmp_path / "mine")
        model = resolve(tmp_path / "mine", options={"max_tokens": "4", **options})
        hf_model.load(device, **model.asked_for(pages=pages).options)
        return hf_model.run_details()

    return load


def picture(width=60, height=20):
    image = Image.new("RGB", (width, height), "white")
    ImageDraw.Draw(image).text((2, 2), "x + 1", fill="black")
    return image


def prompt_seen():
    return hf_model.loaded.tokenizer.decode(hf_model.encode([picture()])["input_ids"][0])


def answer_when_preferring(*steps):
    """Runs the model with its scores raised for the given tokens, best first, at each step."""
    ids, left = hf_model.loaded.tokenizer.convert_tokens_to_ids, list(steps)

    def prefer(module, inputs, scores):
        for rank, token in enumerate(left.pop(0).split()):
            scores[..., ids(token)] = 1000 - rank

    hook = hf_model.loaded.network.get_output_embeddings().register_forward_hook(prefer)
    [result] = hf_model.predict_batch([picture()])
    hook.remove()
    assert result.pop("confidence") > 0.5
    return result


# The tiny GOT-OCR2 makes one token of an image, where the real one makes 256.
ONE_TOKEN = {"processor.num_image_tokens": "1"}


@pytest.mark.parametrize(
    ("build", "options", "family", "asked"),
    [
        (granite_docling, {}, "granite-docling", "Convert formula to LaTeX."),
        (idefics3, {}, None, hf_model.DEFAULT_PROMPT),
        (got_ocr2, ONE_TOKEN, "got-ocr2", "OCR with format: "),
        (qwen_vl, {}, "qwen-vl", hf_model.DEFAULT_PROMPT),
        (paddleocr_vl, {}, "paddleocr-vl", "Formula Recognition:"),
        (granite_docling_v2, {}, "granite-docling-v2", "<doclang> [<formula>]"),
        (qwen2_vl, {}, "qwen-vl", hf_model.DEFAULT_PROMPT),
        (mineru, {}, "mineru", "[\nFormula Recognition:]"),
        (glm_ocr, {}, "glm-ocr", "[Formula Recognition:]"),
        (hunyuan_ocr, {}, "hunyuan-ocr", "识别图片中的公式，用LaTeX格式表示。"),
        (lighton_ocr, {}, "lighton-ocr", "<image><|im_end|>"),
        (
            deepseek_ocr2,
            {"processor.crop_to_patches": "false"},
            "deepseek-ocr2",
            "<image>\nFree OCR.",
        ),
        (pp_formulanet, {}, "pp-formulanet", None),
        (nougat, {}, "nougat", None),
    ],
)
def test_a_family_is_known_by_its_files_and_asked_in_its_own_way(
    load, build, options, family, asked
):
    details = load(build, **options)
    assert (details["family"], "prompt_note" in details) == (family, family is None)
    assert asked is None or asked in prompt_seen()
    images = [picture(), picture(200, 9), picture(12, 40)]
    alone = [hf_model.predict_batch([one])[0] for one in images]
    for row, own in zip(hf_model.predict_batch(images), alone, strict=True):
        assert row.pop("confidence") == pytest.approx(own.pop("confidence"), rel=1e-2)
        assert row == own
    assert answer_when_preferring("x", "</s>") == {"text": "x", "truncated": False}


@pytest.mark.parametrize(
    ("build", "options", "asked", "warns"),
    [
        (granite_docling, {}, "Convert this page to docling.", False),
        (granite_docling, {"prompt": "Read."}, "Read.", False),
        (granite_docling_v2, {}, "<doclang>", False),
        (qwen_vl, {}, hf_model.PAGE_PROMPT, False),
        (idefics3, {}, hf_model.PAGE_PROMPT, True),
        (paddleocr_vl, {}, "OCR:", True),
    ],
)
def test_a_family_has_its_own_prompt_for_pages(load, build, options, asked, warns):
    details = load(build, pages=True, **options)
    assert (details["prompt"], "prompt_note" in details) == (asked, warns)
    assert len(hf_model.predict_batch([picture(), picture(12, 40)])) == 2


def test_granite_docling_reads_a_page_in_tiles_and_keeps_its_tags(load):
    assert load(granite_docling, pages=True)["processor_options"] == {}
    assert answer_when_preferring("<formula>", "x", "</s>")["text"] == "<formula>x"


@pytest.mark.gpu
@pytest.mark.parametrize("beams", ["1", "3"])
@pytest.mark.parametrize(
    "build", [granite_docling, got_ocr2, qwen_vl, paddleocr_vl, pp_formulanet, nougat]
)
def test_a_gpu_writes_what_a_cpu_does(load, build, beams):
    images = [picture(), picture(200, 9), picture(12, 40)]
    options = {"beams": beams, **(ONE_TOKEN if build is got_ocr2 else {})}
    load(build, **options)
    expected = hf_model.predict_batch(images)
    load(build, "cuda", **options)
    for row, own in zip(hf_model.predict_batch(images), expected, strict=True):
        assert row["text"] == own["text"]
        assert row["confidence"] == pytest.approx(own["confidence"], rel=1e-3)
    assert load(build, "cuda", dtype="bfloat16", **options)["dtype"] == "bfloat16"
    assert all(0 < row["confidence"] < 1 for row in hf_model.predict_batch(images))


@pytest.mark.parametrize(("build", "options"), [(got_ocr2, ONE_TOKEN), (qwen_vl, {})])
def test_an_end_token_that_the_config_lacks_ends_the_answer(load, build, options):
    assert load(build, **options)["end_tokens"] == ["</s>", "<|im_end|>"]
    assert answer_when_preferring("x", "<|im_end|>", "y", "y") == {"text": "x", "truncated": False}


@pytest.mark.parametrize(
    ("build", "prompt", "ending"),
    [
        (idefics3, "none", "<fake_token_around_image><|im_end|>"),
        (paddleocr_vl, " None", "<image><|im_end|>"),
        (paddleocr_vl, "", "<image><|im_end|>"),
        (lighton_ocr, "Read.", "<image>[Read.]<|im_end|>"),
        (deepseek_ocr2, "Read.", "<image>\nRead."),
        (deepseek_ocr2, "Read <image>.", "<image>."),
        (deepseek_ocr2, "none", "<image>\n"),
    ],
)
def test_a_prompt_is_replaced_or_left_out(load, build, prompt, ending):
    assert "prompt_note" not in load(build, prompt=prompt)
    assert prompt_seen().endswith(ending)


def test_a_new_prompt_for_a_family_makes_another_model(resolve, tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "config.json").write_text("{}")
    before = resolve(tmp_path / "mine").digest
    monkeypatch.setattr(catalog, "HF_FAMILIES", tmp_path / "families.toml")
    catalog.HF_FAMILIES.write_text(HF_FAMILIES.read_text().replace("Free OCR.", "Read."))
    assert resolve(tmp_path / "mine").digest != before


def test_a_run_says_that_an_unknown_model_got_the_general_prompt(load, tmp_path):
    load(idefics3)
    rows, options = [{"id": "a", "image": picture(), "reference": "x"}], {"max_tokens": "2"}
    run = imbench.run(
        str(tmp_path / "mine"), data=rows, metrics=["cer"], options=options, out=tmp_path / "run"
    )
    note = hf_model.UNKNOWN_FAMILY.format(hf_model.DEFAULT_PROMPT)
    assert note in json.loads((run.folder / "summary.json").read_text())["notes"]


def test_a_processor_that_lacks_its_text_is_refused_before_the_first_row(load, tmp_path):
    load(deepseek_ocr2)
    with pytest.raises(UnusableModelError, match="give -o prompt="):
        hf_model.load("cpu", str(tmp_path / "mine"))


OWN_CODE = """
import transformers as tf

class Config(tf.PaddleOCRVLConfig):
    model_type = "own_ocr"

class Network(tf.PaddleOCRVLForConditionalGeneration):
    config_class = Config
"""


@pytest.mark.parametrize("auto_class", ["AutoModelForCausalLM", "AutoModel"])
def test_a_repos_own_code_is_advised_only_if_it_can_generate(
    load, tmp_path, monkeypatch, auto_class
):
    """dots.ocr registers the first class. DeepSeek-OCR registers the second, with its own API."""
    monkeypatch.setattr(tf.dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    network, processor = paddleocr_vl()
    folder = tmp_path / "mine"
    network.save_pretrained(folder, save_original_format=False)
    processor.save_pretrained(folder)
    (folder / "own.py").write_text(OWN_CODE)
    config = json.loads((folder / "config.json").read_text()) | {"model_type": "own_ocr"}
    config["auto_map"] = {"AutoConfig": "own.Config", auto_class: "own.Network"}
    (folder / "config.json").write_text(json.dumps(config))
    if auto_class == "AutoModel":
        for trust in ("false", "true"):
            with pytest.raises(
                UnusableModelError, match=r"type own_ocr\. Serve it .* adapter file"
            ):
                load(tuple, trust_remote_code=trust)
    else:
        with pytest.raises(UnusableModelError, match="-o trust_remote_code=true"):
            load(tuple)
        assert load(tuple, trust_remote_code="true")["architecture"] == "Network"
        assert answer_when_preferring("x", "</s>")["text"] == "x"


def test_doubt_in_the_reasoning_does_not_lower_the_confidence(load):
    load(qwen_vl, max_tokens="9")
    assert answer_when_preferring("a b", "a b", "a b", "</think>", "x", "</s>")["text"][-1] == "x"


def test_nougat_never_writes_its_unknown_token(load):
    load(nougat)
    assert answer_when_preferring("<unk> x", "</s>")["text"] == "x"


def test_the_marks_around_reasoning_stay_in_the_text(load):
    load(qwen_vl, max_tokens="9")
    steps = ["<think>", "a", "</think>", "<pad>", "b", "</s>"]
    assert answer_when_preferring(*steps)["text"] == "<think>a</think>b"
    details = load(qwen_vl, max_tokens="1", **{"template.enable_thinking": "true"})
    assert details["template_options"] == {"enable_thinking": True}
    assert answer_when_preferring("a") == {"text": "<think>\na", "truncated": True}


def test_options_outrank_what_is_known_and_are_recorded(load):
    assert load(granite_docling)["processor_options"] == {"do_image_splitting": False}
    assert prompt_seen().count("<image>") == 4
    options = {"processor.do_image_splitting": "True", "processor.size": '{"longest_edge": 96}'}
    details = load(granite_docling, prompt="Read.", **options)
    assert details["processor_options"] == {
        "do_image_splitting": True,
        "size": {"longest_edge": 96},
    }
    assert prompt_seen().count("<image>") == 16 and "Read." in prompt_seen()


def test_one_bound_on_the_pixels_is_enough(load):
    load(qwen_vl, **{"processor.min_pixels": "50000"})
    assert prompt_seen().count("<image>") * 28 * 28 >= 50000


@pytest.mark.parametrize(
    ("build", "options", "message"),
    [
        (granite_docling, {"processor.do_splitting": "false"}, "takes only .*do_image_splitting"),
        (granite_docling, {"processor.do_image_splitting": "no"}, "refuses .*do_image_splitting"),
        (nougat, {"processor.format": "true"}, "takes only .*do_crop_margin"),
        (granite_docling, {"template.enable_thinking": "true"}, "no chat template"),
        (got_ocr2, {"prompt": "Read."}, "takes no prompt"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(load, build, options, message):
    with pytest.raises(UnusableModelError, match=message):
        load(build, **options)


@pytest.mark.skipif(HAS_TORCHVISION, reason="torchvision is installed")
@pytest.mark.parametrize(
    ("network", "images", "processor"),
    [
        (pp_formulanet_network, "PPFormulaNetImageProcessor", "PPFormulaNetProcessor"),
        (lambda: qwen_vl()[0], "Qwen2VLImageProcessor", "Qwen2_5_VLProcessor"),
    ],
)
def test_a_missing_torchvision_is_named_with_its_command(
    load, tmp_path, network, images, processor
):
    config = {"image_processor_type": images, "processor_class": processor}
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "preprocessor_config.json").write_text(json.dumps(config))
    with pytest.raises(UnusableModelError, match="needs torchvision") as refused:
        load(lambda: (network(), tokenizer()))
    assert f"install torch=={importlib.metadata.version('torch')} torchvision" in str(refused.value)


def test_a_torchvision_for_another_torch_is_named(tmp_path, monkeypatch):
    (tmp_path / "torchvision.py").write_text("raise RuntimeError('operator nms does not exist')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "torchvision", raising=False)
    with pytest.raises(UnusableModelError, match="install a matching build"):
        hf_model.load("cpu", str(tmp_path))


def test_each_fact_has_a_source_and_each_model_type_exists():
    for facts in tomllib.loads(HF_FAMILIES.read_text()).values():
        signs = {"model_types", "has_tokens", "image_processor", "sources"}
        assert facts.keys() - signs == facts["sources"].keys()
        assert all(name in tf.CONFIG_MAPPING for name in facts["model_types"])
