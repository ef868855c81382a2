"""Several commands share these options, and what Tab offers for their values."""

from collections.abc import Callable, Iterable
from glob import escape, iglob
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from imbench.protocols import builtin_protocols

if TYPE_CHECKING:
    from imbench.adapters.model import Model


def complete_datasets(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    from imbench.manifests.manifest import DEMO, builtin_manifests

    return _names_or_paths([DEMO, *builtin_manifests()], typed)


def complete_protocols(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    return _names_or_paths(builtin_protocols(), typed)


def complete_models(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    return _names_or_paths(["small"] if typed else [], typed)


def complete_metrics(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    """Complete the last of a list between commas."""
    from imbench.metrics.catalog import METRICS

    before, comma, last = typed.rpartition(",")
    return [before + comma + name for name in METRICS if name.startswith(last)]


def _names_or_paths(names: Iterable[str], typed: str) -> list[CompletionItem]:
    """bash cannot offer both, so a path that has been begun goes first."""
    fitting = [CompletionItem(name) for name in names if name.startswith(typed)]
    begun = typed and next(iglob(f"{escape(typed)}*"), None)  # noqa: PTH207
    return fitting if fitting and not begun else [CompletionItem(typed, type="file")]


Decorator = Callable[[Callable[..., None]], Callable[..., None]]

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the result as JSON on standard output."
)
PROTOCOL_CHOICES = f"{', '.join(builtin_protocols())}, or a .toml file"
protocol_option = click.option(
    "--protocol",
    required=True,
    metavar="P",
    shell_complete=complete_protocols,
    help=f"{PROTOCOL_CHOICES}.",
)
verbose_option = click.option(
    "--verbose", is_flag=True, help="Also print confidence, provenance and every note."
)
no_images_option = click.option("--no-images", is_flag=True, help="Leave the images out.")
data_argument = click.argument("data", metavar="D", shell_complete=complete_datasets)
jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="TeX runs at once.  [default: one a core]",
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="A Dask scheduler to spread the work over."
)
published_option = click.option(
    "--published",
    "published_files",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="More published figures, as CSV or TSV.",
)


def folder_option(meaning: str | None = None) -> Decorator:
    return click.option(
        "--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help=meaning
    )


def page_option(stem: str) -> Decorator:
    return click.option(
        "--out",
        type=click.Path(path_type=Path),
        metavar="PAGE",
        help=f"A new .html file or a folder for it.  [default: {stem}.html, or the next free name]",
    )


def together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def parse_columns(
    _: click.Context, __: click.Parameter, given: tuple[str, ...]
) -> tuple[tuple[str, str], ...]:
    """A key may come twice, since the data and the predictions may each have a name for it."""
    parts = [item.partition("=") for item in given]
    if not all(key and name for key, _equals, name in parts):
        raise click.BadParameter("write each as KEY=NAME, as in reference=gt_formula.")
    return tuple(dict.fromkeys((key.strip().lower(), name) for key, _equals, name in parts))


table_options = together(
    click.option(
        "--column",
        "columns",
        multiple=True,
        callback=parse_columns,
        metavar="KEY=NAME",
        help="A table's own name for id, image, reference, prediction, split and so on.",
    ),
    click.option("--encoding", metavar="E", help="Of a table that is not UTF-8, such as cp1252."),
)


def parse_pairs(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    options: dict[str, str] = {}
    for item in given:
        key, equals, value = item.partition("=")
        if not (key and equals):
            raise click.BadParameter("write each as key=value.")
        if options.setdefault(key, value) != value:
            raise click.BadParameter(f"{key} is given twice.")
    return options


def single_option(name: str, metavar: str, meaning: str, instead: str) -> Decorator:
    """Make an option that people try to repeat, where click would keep the last without a word."""

    def only(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> str | None:
        if values[1:]:
            raise click.BadParameter(f"a run takes one. {instead}")
        return values[0] if values else None

    return click.option(name, metavar=metavar, help=meaning, multiple=True, callback=only)


SEED = click.IntRange(0, 2**32 - 1)

model_options = together(
    click.option(
        "--model",
        shell_complete=complete_models,
        required=True,
        metavar="M",
        help="An adapter's .py file, `small`, hf:REPO[@REVISION], a model's folder, openai:MODEL.",
    ),
    click.option(
        "--device", metavar="DEV", help="Or several: cuda:0,cuda:1.  [default: every GPU, else cpu]"
    ),
    click.option(
        "--seed",
        type=SEED,
        default=0,
        metavar="N",
        help="For the model's random numbers.  [default: 0]",
    ),
    click.option("--batch-size", type=int, metavar="N", help="Images a call.  [default: 16]"),
    click.option(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="For one call or request.  [default: 600; with hf:, 600 a row; 3600 a page]",
    ),
    click.option("--python", metavar="EXE", help="The interpreter of the adapter's environment."),
    click.option(
        "-o",
        "--option",
        "options",
        multiple=True,
        callback=parse_pairs,
        metavar="KEY=VALUE",
        help="Passed to the adapter's load().",
    ),
)


def model_from(given: dict[str, Any]) -> "Model":
    """Take the values of `model_options` out of `given`."""
    from imbench.adapters.model import resolve_model

    names = ("model", "options", "device", "batch_size", "timeout", "python", "seed")
    return resolve_model(**{name: given.pop(name) for name in names})
