"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from leash.config import Config

DEFAULT_CONFIG = Path("leash.toml")
REFERENCE_RUN = Path("runs/collect")

ConfigPath = Annotated[Path, typer.Option("--config", "-c", help="The settings file.")]
Out = Annotated[Path, typer.Option(help="The run's folder. Give the same one again to resume.")]
Workers = Annotated[int, typer.Option(min=1, max=1024, help="Episodes to run side by side.")]
Retry = Annotated[
    bool, typer.Option("--retry", help="Also redo episodes that broke after they had acted.")
]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def optional_config(path: Path | None) -> "Config":
    """The config at `path`, or else the usual one, or else the defaults."""
    from leash.config import Config, load_config

    return load_config(path or DEFAULT_CONFIG) if path or DEFAULT_CONFIG.exists() else Config()
