"""This is `imbench completion`, and what Tab offers for the options that take a name or a path."""

from collections.abc import Iterable
from glob import escape, iglob

import click
from click.shell_completion import CompletionItem, get_completion_class

from imbench.protocols import builtin_protocols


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


def datasets(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    from imbench.manifests.manifest import DEMO, builtin_manifests

    return _names_or_paths([DEMO, *builtin_manifests()], typed)


def protocols(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    return _names_or_paths(builtin_protocols(), typed)


def models(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    return _names_or_paths(["small"] if typed else [], typed)


def metrics(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    """Complete the last of a list between commas."""
    from imbench.metrics.catalog import METRICS

    before, comma, last = typed.rpartition(",")
    return [before + comma + name for name in METRICS if name.startswith(last)]


def _names_or_paths(names: Iterable[str], typed: str) -> list[CompletionItem]:
    """bash cannot offer both, so a path that has been begun goes first."""
    fitting = [CompletionItem(name) for name in names if name.startswith(typed)]
    begun = typed and next(iglob(f"{escape(typed)}*"), None)  # noqa: PTH207
    return fitting if fitting and not begun else [CompletionItem(typed, type="file")]
