"""`imbench data`."""

import click


@click.group(commands=[])
def data() -> None:
    """List, fetch, import and check datasets."""
