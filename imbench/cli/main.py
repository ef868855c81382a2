"""The `imbench` command, with `doctor`, `normalize` and `completion`.

Commands import what they need when they run, so that `--help` is quick.
"""

import atexit
import gc
import os
import signal
import sys
from dataclasses import asdict
from typing import Any

import click
from click.shell_completion import get_completion_class

from imbench import __version__
from imbench.cli.compare import compare, published
from imbench.cli.data import data
from imbench.cli.evaluate import OWN_PROCESS, report, run, score
from imbench.cli.leaderboard import leaderboard, suite
from imbench.cli.options import json_option, protocol_option
from imbench.cli.terminal import say, show, show_json, table
from imbench.cli.train import export, predict, train
from imbench.errors import ImbenchError


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Show what is installed and what works. Exits 1 if the render metrics cannot run."""
    from imbench.benchmark.checkup import check_machine

    checks = list(check_machine())
    if as_json:
        show_json([asdict(check) for check in checks])
    else:
        rows = [("check", "result", "detail")]
        for check in checks:
            result = "ok" if check.works else "FAILS" if check.required else "optional"
            rows.append((check.name, result, " ".join(check.detail.split())))
        show(table(rows, left=3))
    sys.exit(any(check.required and not check.works for check in checks))


@click.command()
@protocol_option
@click.option(
    "--mode",
    type=click.Choice(["normalize", "tokenize"], case_sensitive=False),
    default="normalize",
    show_default=True,
)
def normalize(protocol: str, mode: str) -> None:
    """Normalise the formulas on standard input: one line out for each line in."""
    from imbench.latex.encoding import to_bytes
    from imbench.protocols.protocol import load_protocol

    reading = load_protocol(protocol).reading
    for number, line in enumerate(sys.stdin.buffer):
        text = line.removesuffix(b"\n").decode(
            "utf-8" if number else "utf-8-sig", "surrogateescape"
        )
        result = reading.filter(text, tokenize=mode == "tokenize")
        sys.stdout.buffer.write(to_bytes(result) + b"\n")
        sys.stdout.buffer.flush()


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes Tab complete imbench's commands.

    \b
    ~/.bashrc                     eval "$(imbench completion bash)"
    ~/.zshrc, after compinit      eval "$(imbench completion zsh)"
    ~/.config/fish/config.fish    imbench completion fish | source
    """
    writer = get_completion_class(shell)
    assert writer
    click.echo(writer(context.find_root().command, {}, "imbench", "_IMBENCH_COMPLETE").source())


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ImbenchError as error:
            say(f"Error: {error}")
        except BrokenPipeError:
            raise
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            say(f"Error: {where}{error.strerror or error}. Mend that, then run the command again.")
        except KeyboardInterrupt:
            say("\nInterrupted. The same command continues a run from where it stopped.")
            sys.exit(130)
        sys.exit(2)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    commands=[
        *(run, score, suite, report, compare, leaderboard, published),
        *(data, normalize, train, export, predict, doctor, completion),
    ],
)
@click.version_option(__version__, prog_name="imbench")
def imbench() -> None:
    """Measure how well a model turns pictures of formulas into LaTeX.

    Exit codes: 0 done, 1 a check failed, 2 the job could not be done.
    """


def main() -> None:
    # Unwind as on Ctrl-C, so that no TeX or model process outlives us.
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    # Scoring makes millions of small lists and few cycles, so it pays to look for those less often.
    gc.set_threshold(200_000)
    # Python would also search all objects for cycles as it exits, several times.
    atexit.register(gc.freeze)
    # Arrow's own allocator cannot use the memory that scoring has freed.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # NumPy's threads would each spin for a tenth of a second as they start.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    imbench(prog_name="imbench", obj=OWN_PROCESS)
