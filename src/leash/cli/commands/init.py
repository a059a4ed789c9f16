"""The `leash init` command."""

from typing import Annotated

import typer

from leash.cli.options import DEFAULT_CONFIG, AsJson, ConfigPath


def init(
    preset: Annotated[
        str,
        typer.Option(
            help="laptop: two small local models on MiniWoB++. web: your own tasks, a local model "
            "and Claude. paper: EvoCUA-8B and Claude on OSWorld."
        ),
    ] = "laptop",
    config: ConfigPath = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Write a commented config. It never overwrites one."""
    import json

    from leash.cli import presets

    presets.write(preset, config)
    message = f"Wrote {config}. Read it, and then check it with `leash doctor`."
    typer.echo(json.dumps({"config": str(config), "preset": preset}) if as_json else message)
