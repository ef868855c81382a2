"""The examples for training loops run in the real libraries, on tiny models."""

import multiprocessing
import runpy
from pathlib import Path

import datasets
import pytest
import tokenizers
import torch
import transformers

import imbench

EXAMPLES = Path(__file__).parents[1] / "examples/training"
PREDICTIONS = ["a + b + c", "x ^ 2", "a - b", "x + 2 + a + b"]
REFERENCES = ["a + b + c", "x ^ { 2 }", "a + b", "x + 2 + a"]
METRICS = ["tree_score", "bleu"]
WORDS = ["<pad>", "<end>", *"abcx2+-^{}"]


def example(file, name):
    return runpy.run_path(str(EXAMPLES / file))[name]


def numbers(values):
    return pytest.approx({name: float(value) for name, value in values.items()})


@pytest.fixture
def tokenizer():
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: i for i, w in enumerate(WORDS)}))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words,
        pad_token="<pad>",
        eos_token="<end>",
        chat_template="{% for message in messages %}{{ message.content }} {% endfor %}",
    )


@pytest.fixture
def settings(tmp_path):
    transformers.set_seed(0)
    return {"output_dir": str(tmp_path), "use_cpu": True, "report_to": [], "save_strategy": "no"}


def test_the_torchmetrics_metric_equals_one_pass():
    metric = example("torch_metric.py", "FormulaScores")(METRICS).clone()
    scorer = imbench.Scorer(metrics=METRICS)
    for batch in slice(1), slice(1, None):
        pairs = PREDICTIONS[batch], REFERENCES[batch]
        assert scorer.update(*pairs).scores == numbers(metric(*pairs))
    assert scorer.compute().scores == numbers(metric.compute())
    tensors = [*metric.metric_state.values(), *metric.compute().values()]
    assert torch.float64 not in {tensor.dtype for tensor in tensors}  # Apple's MPS has none.


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_torchmetrics_metric_merges_two_processes(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if Path("/sys/class/net/lo").exists() else "lo0")
    metric = example("torch_metric.py", "FormulaScores")(METRICS)
    whole = imbench.score(PREDICTIONS, REFERENCES, metrics=METRICS).scores

    def work(rank):
        address = (tmp_path / "meeting").as_uri()
        torch.distributed.init_process_group("gloo", address, rank=rank, world_size=2)
        metric.update(PREDICTIONS[rank::2], REFERENCES[rank::2])
        assert whole == numbers(metric.compute())
        torch.distributed.barrier()

    ranks = [
        multiprocessing.get_context("fork").Process(target=work, args=[n], daemon=True)
        for n in (0, 1)
    ]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join(60)
    assert [process.exitcode for process in ranks] == [0, 0]


def test_a_trainer_reports_the_scores_of_what_its_model_has_learnt(tokenizer, settings):
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(
        vocab_size=len(WORDS), decoder_start_token_id=0, dropout_rate=0, **sizes
    )
    rows = [
        {"input_ids": [2 + i], "labels": tokenizer(f"{text} <end>").input_ids}
        for i, text in enumerate(REFERENCES)
    ]
    schedule = {"max_steps": 60, "learning_rate": 0.03, "per_device_eval_batch_size": 2}
    trainer = transformers.Seq2SeqTrainer(
        transformers.T5ForConditionalGeneration(config),
        transformers.Seq2SeqTrainingArguments(
            predict_with_generate=True, generation_max_length=12, **schedule, **settings
        ),
        transformers.DataCollatorForSeq2Seq(tokenizer),
        train_dataset=rows,
        eval_dataset=rows,
        compute_metrics=example("compute_metrics.py", "formula_metrics")(tokenizer),
    )
    assert trainer.evaluate()["eval_tree_match"] == 0
    trainer.train()
    after = trainer.evaluate()
    assert (after["eval_tree_match"], after["eval_n"]) == (100, 4)


def decoder_only_model():
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    ids = {"bos_token_id": None, "pad_token_id": 0, "eos_token_id": 1}
    config = transformers.LlamaConfig(vocab_size=len(WORDS), num_hidden_layers=1, **sizes, **ids)
    return transformers.LlamaForCausalLM(config)


PROMPTS = ["c c a", "c b", "c c c c", "c x"]


def prompted_rows(tokenizer, mask_prompt=True):
    rows = []
    for prompt, text in zip(PROMPTS, REFERENCES, strict=True):
        asked, answer = tokenizer(prompt).input_ids, tokenizer(f"{text} <end>").input_ids
        labels = ([-100] * len(asked) if mask_prompt else asked) + answer
        rows.append({"input_ids": asked + answer, "labels": labels})
    return rows


def generating(trainer_class):
    mixin = example("decoder_only.py", "GenerateAnswers")
    return type("MyTrainer", (mixin, trainer_class), {"max_new_tokens": 10})


@pytest.mark.parametrize("library", ["transformers", "trl"])
def test_a_decoder_only_model_is_scored_on_what_it_has_learnt(tokenizer, settings, library):
    import trl

    settings |= {"max_steps": 60, "learning_rate": 0.02, "per_device_eval_batch_size": 3}
    if library == "trl":
        trainer_class, parts = trl.SFTTrainer, {"args": trl.SFTConfig(bf16=False, **settings)}
        columns = {"prompt": PROMPTS, "completion": [f" {text} " for text in REFERENCES]}
        rows = datasets.Dataset.from_dict(columns)
    else:
        trainer_class, rows = transformers.Trainer, prompted_rows(tokenizer)
        parts = {"args": transformers.TrainingArguments(**settings)}
        parts["data_collator"] = transformers.DataCollatorForSeq2Seq(tokenizer)
    trainer = generating(trainer_class)(
        decoder_only_model(),
        train_dataset=rows,
        eval_dataset=rows,
        processing_class=tokenizer,
        compute_metrics=example("compute_metrics.py", "formula_metrics")(tokenizer),
        **parts,
    )
    assert trainer.evaluate()["eval_tree_match"] == 0
    trainer.train()
    after = trainer.evaluate()
    assert (after["eval_tree_match"], after["eval_n"]) == (100, 4) and after["eval_loss"] < 0.1


def test_a_vision_language_model_is_scored_on_what_it_reads(tokenizer, settings):
    """The prompts are all alike, so only the image tells the rows apart."""
    text = decoder_only_model().config
    vision = transformers.CLIPVisionConfig(
        image_size=8,
        patch_size=8,
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
    )
    text.vocab_size += 1
    config = transformers.LlavaConfig(
        vision_config=vision,
        text_config=text,
        image_token_index=len(WORDS),
        vision_feature_layer=-1,
    )
    rows = []
    for reference in REFERENCES:
        answer = tokenizer(f"{reference} <end>").input_ids
        row = {"input_ids": [len(WORDS), 4, *answer], "labels": [-100, -100, *answer]}
        rows.append(row | {"pixel_values": torch.randn(3, 8, 8).tolist()})
    trainer = generating(transformers.Trainer)(
        transformers.LlavaForConditionalGeneration(config),
        transformers.TrainingArguments(max_steps=100, learning_rate=0.01, **settings),
        transformers.DataCollatorForSeq2Seq(tokenizer),
        train_dataset=rows,
        eval_dataset=rows,
        processing_class=tokenizer,
        compute_metrics=example("compute_metrics.py", "formula_metrics")(tokenizer),
    )
    assert trainer.evaluate()["eval_tree_match"] == 0
    trainer.train()
    assert trainer.evaluate()["eval_tree_match"] == 100


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    ("kind", "mask_prompt", "message"),
    [
        ("generate", True, "any model would score 100%"),
        ("generate", False, "any model would score 100%"),
        ("logits", True, "are logits"),
        ("decoder_only.py", False, "labels on its prompt"),
    ],
)
def test_a_validation_that_shows_the_model_its_answer_is_refused(
    tokenizer, settings, side, kind, mask_prompt, message
):
    tokenizer.padding_side, plain = side, transformers.Seq2SeqTrainer
    trainer = (generating(plain) if kind == "decoder_only.py" else plain)(
        decoder_only_model(),
        transformers.Seq2SeqTrainingArguments(
            predict_with_generate=kind == "generate", generation_max_length=24, **settings
        ),
        transformers.DataCollatorForSeq2Seq(tokenizer),
        eval_dataset=prompted_rows(tokenizer, mask_prompt),
        processing_class=tokenizer,
        compute_metrics=example("compute_metrics.py", "formula_metrics")(tokenizer),
    )
    with pytest.raises(ValueError, match=message):
        trainer.evaluate()


def test_the_reward_reads_strings_and_messages():
    reward = example("reward.py", "formula_reward")("tree_match")
    completions = [
        "It is $x^2$.",
        [{"role": "assistant", "content": "x^2"}],
        [{"role": "assistant", "content": [{"type": "text", "text": "x^2"}]}],
        [{"role": "assistant", "content": "x_2"}],
        [{"role": "assistant", "tool_calls": []}],
    ]
    assert reward(completions=completions, reference=["x^{2}"] * 5) == [1, 1, 1, 0, 0]


@pytest.mark.parametrize("prompt", ["x", [{"role": "user", "content": "x"}]], ids=["text", "chat"])
def test_the_reward_drives_a_step_of_grpo(tokenizer, settings, prompt):
    import trl

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=len(WORDS), num_hidden_layers=1, **sizes)
    model = transformers.LlamaForCausalLM(config)
    before = model.lm_head.weight.detach().clone()
    trainer = trl.GRPOTrainer(
        model,
        example("reward.py", "formula_reward")(),
        trl.GRPOConfig(
            max_steps=1, logging_steps=1, max_completion_length=3, bf16=False, **settings
        ),
        datasets.Dataset.from_list([{"prompt": prompt, "reference": "a + b"}]),
        processing_class=tokenizer,
    )
    trainer.train()
    assert 0 < trainer.state.log_history[0]["rewards/reward/mean"] < 1
    assert not torch.equal(before, model.lm_head.weight)
