"""`imbench predict`, `train` and `export`, which work on a model and make no run."""

import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from imbench.adapters.prediction import FAILED, Prediction
from imbench.baselines import ARCHITECTURES
from imbench.cli.options import (
    complete_datasets,
    complete_models,
    folder_option,
    json_option,
    model_from,
    model_options,
)
from imbench.cli.terminal import (
    SECONDS_BETWEEN_LINES,
    progress_bars,
    say,
    say_above_bars,
    show,
    show_json,
)
from imbench.extras import require_extra
from imbench.plurals import counted


@click.command()
@click.argument(
    "images", metavar="IMAGE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@model_options
@click.option(
    "--n-best",
    type=click.IntRange(1, 100),
    metavar="K",
    help="The best K candidates with their scores, where the model gives them.",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="Write a table that `score` reads: .csv, .tsv, .jsonl or .parquet.",
)
@json_option
def predict(
    images: tuple[Path, ...], n_best: int | None, out: Path | None, as_json: bool, **given: Any
) -> None:
    """Print a model's LaTeX for images, or a table for a folder. Exits 1 if it fails on one."""
    from imbench.adapters.host import Host
    from imbench.benchmark.predictions import image_table

    if out:
        image_table.require_writable(out)
    samples = image_table.listed_images(images)
    model = model_from(given).asked_for(n_best=n_best)
    # A failure's message points to the log, so the log outlives a failure.
    log = Path(tempfile.mkdtemp(prefix="imbench-"), "model.log")
    answers: list[Prediction] = []
    with progress_bars() as progress, Host(model, log) as host:
        for answer in host.predict(samples):
            answers.append(answer)
            if out:
                progress("predict", len(answers), len(samples))
    shutil.rmtree(log.parent)
    answers.sort(key=lambda answer: int(answer.id))

    results = [
        {
            "image": str(sample.image),
            "prediction": answer.text,
            "status": answer.status,
            "error": answer.error,
            "confidence": answer.confidence,
            "candidates": list(answer.candidates or [])[: n_best or 0],
        }
        for sample, answer in zip(samples, answers, strict=True)
    ]
    rows = image_table.table_rows(samples, answers, out.parent if out else Path(), n_best)
    if out:
        image_table.write_rows(out, rows)
        say(f"Wrote {counted(len(rows), 'prediction')} to {out}.")
    if as_json:
        show_json(results)
    elif not out and any(path.is_dir() for path in images):
        show(image_table.delimited(rows, "\t").removesuffix("\n"))
    elif not out:
        for result in results:
            _show_prediction(result, named=len(results) > 1)
    if n_best and not any(result["candidates"] for result in results):
        say("This model gives no candidates, so only its answer is shown.")
    if (failed := [row for row in rows if row["status"] in FAILED]) and out:
        say(f"Failed images: {len(failed):,}, first {failed[0]['id']}. The table has the causes.")
    sys.exit(bool(failed))


def _show_prediction(result: dict[str, Any], *, named: bool) -> None:
    if result["status"] != "ok":
        say(f"{result['image']}: {result['status']}. {result['error']}".strip())
    name = f"{result['image']}\t" if named else ""
    for candidate in result["candidates"]:
        score = "" if candidate["score"] is None else f"{candidate['score']:.4f}"
        show(f"{name}{score}\t{candidate['text']}")
    if not result["candidates"] and result["status"] in ("ok", "truncated"):
        show(name + result["prediction"])


@click.command()
@click.argument("model", shell_complete=complete_models)
@folder_option("A new or empty folder.")
@click.option("--int8", is_flag=True, help="Store the weights in a quarter of the space.")
@json_option
def export(model: str, out: Path, int8: bool, as_json: bool) -> None:
    """Write a checkpoint, or `small`, as ONNX, which runs without torch.

    Exits 1, and writes nothing, if the export does not compute what torch does on sample images.
    """
    from imbench.adapters.model import checkpoint_folder

    folder = checkpoint_folder(model)
    require_extra("export", "Exporting")
    from imbench.baselines import exporting

    try:
        done = exporting.export(folder, out, int8=int8)
    except exporting.CheckFailedError as error:
        say(f"Error: {error}")
        sys.exit(1)
    if as_json:
        show_json(asdict(done))
        return
    weights, against = ("int8", " with the same rounding") if int8 else ("float32", "")
    show(
        f"Wrote {done.architecture}: {done.parameters:,} parameters in {weights}, "
        f"{done.bytes / 1e6:.2f} MB.\n"
        f"On {done.images_checked} sample images, its probabilities are within "
        f"{done.largest_difference:.1e} of torch's{against}.\n"
        f"Use it with --model {out}"
    )
    if int8:
        show("To see what the rounding costs, run both models and `imbench compare` the runs.")


_PATH = click.Path(path_type=Path)
_MINUTES = click.FloatRange(0, 1e7, min_open=True)


@click.command()
@click.option("--arch", "architecture", type=click.Choice(ARCHITECTURES, case_sensitive=False))
@click.option(
    "--data",
    shell_complete=complete_datasets,
    required=True,
    metavar="D",
    help="A built-in name, a manifest, a folder or a table.",
)
@folder_option("For the checkpoint.")
@click.option("--split", help="The split to train on.  [default: train, or the only one]")
@click.option(
    "--preset",
    type=click.Choice(["standard", "cpu"], case_sensitive=False),
    default="standard",
    show_default=True,
    help="The published sizes, or small ones that learn in minutes on a CPU.",
)
@click.option("--config", type=_PATH, metavar="FILE", help="TOML that changes the preset.")
@click.option("--from", "parent", type=_PATH, metavar="DIR", help="A checkpoint to fine-tune.")
@click.option("--imagenet", type=_PATH, metavar="FILE", help="Safetensors to start a ResNet from.")
@click.option("--teacher", metavar="MODEL", help="A checkpoint, or `small`, to distil.")
@click.option("--max-steps", type=click.IntRange(1), metavar="N")
@click.option("--max-minutes", type=_MINUTES, metavar="M")
@click.option("--max-cpu-minutes", type=_MINUTES, metavar="M", help="Summed over the threads.")
@click.option("--seed", type=int, help="[default: 0]")
@click.option("--device", help="[default: cuda, else mps, else cpu]")
@json_option
def train(
    max_steps: int | None,
    max_minutes: float | None,
    max_cpu_minutes: float | None,
    as_json: bool,
    **asked: Any,
) -> None:
    """Train a reference model. The same command continues a training that was stopped."""
    require_extra("torch", "Training")
    from imbench.baselines.training import trainer
    from imbench.benchmark.data.demo import locate

    limits = trainer.Limits(max_steps, max_minutes, max_cpu_minutes)
    with ExitStack() as bars:
        progress = bars.enter_context(progress_bars())

        def tell(note: str) -> None:
            bars.close()
            say(note)

        asked["data"] = locate(asked["data"], progress)
        done = trainer.train(trainer.Request(limits=limits, **asked), progress, tell, _Bar(bars))
    if as_json:
        show_json(done)
        return
    why = ", when validation had stopped improving" if done["stopped_early"] else ""
    show(
        f"Ended after {counted(done['steps'], 'step')} and {done['seconds'] / 60:.1f} minutes{why}."
    )
    show(f"Kept {_scores(done['best'])}")
    show(f"Curves: {asked['out'] / 'curves.html'}\nUse it with --model {asked['out']}")


def _scores(validation: dict[str, float]) -> str:
    scores = (f"{name} {value:.2f}" for name, value in validation.items() if name != "step")
    return f"step {validation['step']:,}: {', '.join(scores)}"


class _Bar:
    """The share of the budget that is spent, and a line for each validation."""

    def __init__(self, bars: ExitStack) -> None:
        self.bars = bars
        self.bar: Any = None
        self.written = time.monotonic()

    def __call__(self, course: Any, spent: float) -> None:
        from tqdm import tqdm

        if self.bar is None:
            self.bar = self.bars.enter_context(
                tqdm(
                    initial=spent,
                    total=1,
                    bar_format="train {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
                    mininterval=0.2,
                    disable=not sys.stderr.isatty(),
                    smoothing=0,
                )
            )
        loss = course.curve[-1][1] if course.curve else course.losses[-1]
        state = f"step {course.step:,}, loss {loss:.3f}"
        if self.bar.disable and time.monotonic() - self.written >= SECONDS_BETWEEN_LINES:
            self.written = time.monotonic()
            say(f"train: {min(spent, 1):.0%}, {state}")
        self.bar.set_postfix_str(state, refresh=False)
        self.bar.update(min(spent - self.bar.n, 1 - self.bar.n))
        if course.validations and course.validations[-1]["step"] == course.step:
            say_above_bars(f"Validation at {_scores(course.validations[-1])}")
