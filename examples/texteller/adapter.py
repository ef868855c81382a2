"""TexTeller. In its environment: pip install texteller==1.0.2"""

import torch
from texteller import load_model, load_tokenizer
from texteller.constants import MAX_TOKEN_SIZE
from texteller.utils import transform
from transformers import GenerationConfig


def load(device, folder=None, beams="1"):
    """Without `folder`, TexTeller fetches its weights from the Hugging Face Hub."""
    global model, tokenizer, decoding
    model, tokenizer = load_model(folder).to(device).eval(), load_tokenizer(folder)
    ids = {
        name: getattr(tokenizer, name) for name in ("bos_token_id", "eos_token_id", "pad_token_id")
    }
    decoding = GenerationConfig(
        max_new_tokens=MAX_TOKEN_SIZE, num_beams=int(beams), do_sample=False, **ids
    )


def run_details():
    return {"beams": decoding.num_beams, "max_tokens": decoding.max_new_tokens}


def predict_batch(images):
    """Not through `img2latex`, which strips font commands and reformats what the model wrote."""
    pixels = torch.stack(transform(images)).to(model.device)
    output = model.generate(pixels, generation_config=decoding)[:, 1:]
    return [
        {
            "text": tokenizer.decode(
                ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
            ),
            "truncated": tokenizer.eos_token_id not in ids,
        }
        for ids in output.tolist()
    ]
