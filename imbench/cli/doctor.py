"""`imbench doctor`."""

import sys
from dataclasses import asdict

import click

from imbench.cli.options import json_option
from imbench.cli.terminal import show, show_json, table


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
