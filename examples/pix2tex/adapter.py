"""pix2tex (LaTeX-OCR). In its environment: pip install pix2tex==0.1.4"""

from munch import Munch
from pix2tex import cli


def load(device, temperature="1e-6"):
    """pix2tex always samples, by itself at 0.2. Near zero, that picks the likeliest token."""
    global model
    if device != "cpu" and not device.startswith("cuda"):
        raise ValueError("pix2tex runs on cpu or cuda only. Give --device cpu.")
    cli.clipboard.copy = lambda text: None  # Every answer would go to the clipboard.
    # The paths are inside the package, which downloads its weights there on first use.
    arguments = Munch(config="settings/config.yaml", checkpoint="checkpoints/weights.pth")
    arguments.update(no_cuda=device == "cpu", no_resize=False, temperature=float(temperature))
    model = cli.LatexOCR(arguments)


def run_details():
    return {"temperature": model.args.temperature, "max_tokens": model.args.max_seq_len}


def predict(image):
    return model(image)
