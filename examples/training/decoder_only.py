"""This makes a trainer validate a decoder-only model, such as Qwen-VL, on what it generates.

Such a model's input holds the prompt and then the answer. Here it gets the prompt alone, and only
its new tokens are scored. The labels must be -100 on the whole prompt, image included.

class MyTrainer(GenerateAnswers, Trainer):  # or TRL's SFTTrainer
    max_new_tokens = 512

MyTrainer(
    model,
    eval_dataset=validation,
    processing_class=processor,  # or the tokenizer
    compute_metrics=formula_metrics(tokenizer),  # from compute_metrics.py
)
"""

import torch
from torch.nn.utils.rnn import pad_sequence

IGNORED = -100
PER_TOKEN = ("input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids")
"""These inputs are cut to the prompt. All others, such as `pixel_values`, are passed on whole."""
TRAINING_ONLY = ("labels", "shift_labels", "position_ids", "use_cache", "num_items_in_batch")


class GenerateAnswers:
    max_new_tokens = 512

    def prediction_step(self, model, inputs, prediction_loss_only, ignore_keys=None, **_):
        loss, _, _ = super().prediction_step(model, dict(inputs), True, ignore_keys)
        if prediction_loss_only:
            return loss, None, None
        tokenizer = getattr(self.processing_class, "tokenizer", self.processing_class)
        inputs = self._prepare_inputs(inputs)
        prompts = without_answers(inputs, tokenizer.pad_token_id)
        with torch.no_grad():
            output = self.accelerator.unwrap_model(model).generate(
                **prompts,
                max_new_tokens=self.max_new_tokens,
                do_sample=False,
                use_cache=True,
                pad_token_id=tokenizer.pad_token_id,
            )
        return loss, output[:, prompts["input_ids"].shape[1] :], inputs["labels"]


def without_answers(inputs: dict, pad_token_id: int) -> dict:
    """Cut each row before its first label, and pad on the left, as generation needs."""
    if "attention_mask" not in inputs:
        raise ValueError("Validation needs padded rows. Turn packing and padding_free off for it.")
    in_prompt = inputs["attention_mask"].bool() & ((inputs["labels"] != IGNORED).cumsum(1) == 0)
    # Some collators mask the first token only, since nothing before it could predict it.
    if (in_prompt.sum(1) < 2).any():
        raise ValueError(
            "A row has labels on its prompt, so its answer cannot be found. Set them to -100 in "
            "the collator or, with TRL, give the dataset `prompt` and `completion` columns."
        )
    prompts = {name: value for name, value in inputs.items() if name not in TRAINING_ONLY}
    for name in prompts.keys() & PER_TOKEN:
        rows = [row[kept] for row, kept in zip(inputs[name], in_prompt, strict=True)]
        padding = pad_token_id if name == "input_ids" else 0
        prompts[name] = pad_sequence(rows, True, padding, padding_side="left")
    return prompts
