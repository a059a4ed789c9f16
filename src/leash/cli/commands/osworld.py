"""The `leash osworld` command."""

from pathlib import Path
from typing import Annotated

import typer

from leash.cli.options import AsJson


def osworld(
    tasks: Annotated[
        Path, typer.Argument(help="OSWorld's evaluation_examples/test_all.json, or that folder.")
    ],
    out: Annotated[Path, typer.Option(help="Where the split and the agent go.")] = Path("osworld"),
    seed: Annotated[int, typer.Option(help="Of the split.")] = 0,
    google: Annotated[
        bool, typer.Option("--google", help="Keep the tasks that need a Google account.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Split OSWorld's tasks, and write the agent that runs them in OSWorld's own environment."""
    import json

    from leash.tasks.osworld.prepare import PACKAGE, prepare

    counts = prepare(tasks, out, seed, google=google)
    if as_json:
        typer.echo(json.dumps(counts))
        return
    typer.echo(
        f"{counts['reference']} reference and {counts['evaluation']} evaluation tasks: {out}. "
        f"{counts['left_out']} that need a Google account are left out.\n"
        "To collect a bank, start `leash serve --strategy weak --out runs/reference`. Then, in "
        "OSWorld's environment and with the same LEASH_TOKEN:\n"
        f"  PYTHONPATH={out} python -m {PACKAGE} {out / 'reference.json'} --results results"
    )
