"""The `leash view` command."""

from pathlib import Path
from typing import Annotated

import typer

from leash.cli.commands.report import PricesFrom, prices_in


def view(
    run: Annotated[Path, typer.Argument(help="A run's folder.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 0,
    launch: Annotated[bool, typer.Option("--open", help="Open it in the browser.")] = False,
    config_path: PricesFrom = None,
) -> None:
    """Step through a run's episodes in the browser, and label them."""
    from contextlib import suppress

    from leash.report.viewer.server import Viewer
    from leash.runs import Run

    with Viewer(Run(run), port, prices_in(config_path)) as viewer, suppress(KeyboardInterrupt):
        typer.echo(viewer.url)
        typer.echo("Open that address. Ctrl-C stops the viewer.", err=True)
        if launch:
            typer.launch(viewer.url)
        viewer.serve_forever()
