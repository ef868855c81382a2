"""UniMERNet. In its environment: pip install unimernet==0.2.3"""

from argparse import Namespace

import torch
from unimernet import tasks
from unimernet.common.config import Config
from unimernet.processors import load_processor


def load(device, config):
    """`config` is a file like UniMERNet's configs/demo.yaml, which says where the weights are."""
    global model, prepare
    settings = Config(Namespace(cfg_path=config, options=None))
    if not (settings.config.model.load_pretrained or settings.config.model.load_finetuned):
        raise ValueError(f"{config} loads no weights. Set load_pretrained and pretrained.")
    model = tasks.setup_task(settings).build_model(settings).to(device).eval()
    images = settings.config.datasets.formula_rec_eval.vis_processor.eval
    prepare = load_processor("formula_image_eval", images)


def run_details():
    return {"max_tokens": model.max_seq_len}


def predict_batch(images):
    batch = torch.stack([prepare(image) for image in images]).to(model.device)
    output = model.generate({"image": batch}, do_sample=False)
    # An end token in the last place may have been forced, so it does not count.
    ends = (output["pred_ids"] == model.tokenizer.eos_token_id)[:, : model.max_seq_len - 1]
    return [
        {"text": text, "truncated": not ended}
        for text, ended in zip(output["pred_str"], ends.any(dim=1).tolist(), strict=True)
    ]
