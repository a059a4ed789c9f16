"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_CONFIG = Path("leash.toml")
REFERENCE_RUN = Path("runs/collect")

ConfigPath = Annotated[Path, typer.Option("--config", "-c", help="The settings file.")]
Out = Annotated[Path, typer.Option(help="The run's folder. Give the same one again to resume.")]
Workers = Annotated[int, typer.Option(min=1, max=1024, help="Episodes to run side by side.")]
Retry = Annotated[
    bool, typer.Option("--retry", help="Also redo episodes that broke after they had acted.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
