"""The `leash report` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leash.cli.options import DEFAULT_CONFIG, AsJson

if TYPE_CHECKING:
    from leash.ledger import Price

PricesFrom = Annotated[
    Path | None,
    typer.Option("--config", "-c", help=f"Use its prices. Default: {DEFAULT_CONFIG}, if any."),
]


def report(
    run: Annotated[Path, typer.Argument(help="A run's folder.")],
    out: Annotated[Path | None, typer.Option(help="Write here, and not into the run.")] = None,
    config_path: PricesFrom = None,
    as_json: AsJson = False,
) -> None:
    """Say whether leash pays, as HTML, Markdown, CSV, JSON and SVG."""
    import json

    from leash._util.text import printable
    from leash.report import Findings, export, exports, names
    from leash.runs import Run

    findings = Findings.of(Run(run), prices_in(config_path))
    page = export(findings, out or run)
    if as_json:
        typer.echo(json.dumps(exports.as_json(findings) | {"report": str(page)}))
    else:
        models = printable(names.models_line(findings.models))
        typer.echo(f"{findings.verdict}\n\n{models}\nReport: {page}")


def prices_in(config_path: Path | None) -> "dict[str, Price]":
    """The prices of the given config, or else of the usual one. A run opens without either."""
    if not (config_path or DEFAULT_CONFIG.exists()):
        return {}
    from leash.config import load_config

    return load_config(config_path or DEFAULT_CONFIG).prices
