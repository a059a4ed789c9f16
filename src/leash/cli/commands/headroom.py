"""The `leash headroom` command, which says what routing could gain."""

from pathlib import Path
from typing import Annotated

import typer

from leash.cli.options import AsJson


def headroom(
    weak: Annotated[str, typer.Option(help="The weak agent's column, or its OSWorld results.")],
    strong: Annotated[str, typer.Option(help="The strong agent's column, or its results.")],
    scores: Annotated[
        Path | None, typer.Argument(help="A CSV or TSV file with a row a task.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say what routing could gain, from two agents' scores on the same tasks."""
    import json
    from dataclasses import asdict

    from leash.errors import LeashError
    from leash.evaluation.headroom import Headroom, pairs_from_osworld, pairs_from_table

    if scores and not scores.is_dir():
        pairs = pairs_from_table(scores, weak, strong)
    elif not scores and (Path(weak).is_dir() or Path(strong).is_dir()):
        pairs = pairs_from_osworld(Path(weak), Path(strong))
    else:
        raise LeashError(
            "Give a table and two of its columns (SCORES.csv --weak COLUMN --strong COLUMN), "
            "or two OSWorld result folders (--weak FOLDER --strong FOLDER)."
        )
    result = Headroom.of(pairs)
    typer.echo(json.dumps(asdict(result)) if as_json else str(result))
