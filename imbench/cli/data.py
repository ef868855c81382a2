"""`imbench data`."""

import click

from imbench.cli.audit import audit
from imbench.cli.synth import synth


@click.group(
    commands=[
        audit,
        synth,
    ]
)
def data() -> None:
    """List, fetch, import and check datasets."""
