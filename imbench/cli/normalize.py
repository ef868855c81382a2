"""`imbench normalize`."""

import sys

import click

from imbench.cli.options import protocol_option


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
    from imbench.latex.text import to_bytes
    from imbench.protocols.protocol import load_protocol

    reading = load_protocol(protocol).reading
    for number, line in enumerate(sys.stdin.buffer):
        text = line.removesuffix(b"\n").decode(
            "utf-8" if number else "utf-8-sig", "surrogateescape"
        )
        result = reading.filter(text, tokenize=mode == "tokenize")
        sys.stdout.buffer.write(to_bytes(result) + b"\n")
        sys.stdout.buffer.flush()
