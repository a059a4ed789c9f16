"""The command line. Commands import their work when called, so that --help answers at once."""

import io
import signal
import sys
from typing import Annotated

import typer

import leash
from leash.cli.commands.collect import collect
from leash.cli.commands.demo import demo
from leash.cli.commands.doctor import doctor
from leash.cli.commands.evaluate import evaluate
from leash.cli.commands.fit import fit
from leash.cli.commands.headroom import headroom
from leash.cli.commands.init import init
from leash.cli.commands.osworld import osworld
from leash.cli.commands.report import report
from leash.cli.commands.run import run
from leash.cli.commands.serve import serve
from leash.cli.commands.view import view
from leash.errors import LeashError

app = typer.Typer(
    help="Let a small model drive, and hand over to a strong one when failure is coming.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (
    demo,
    init,
    doctor,
    collect,
    fit,
    run,
    evaluate,
    report,
    view,
    headroom,
    serve,
    osworld,
):
    app.command("eval" if command is evaluate else None)(command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"leash {leash.__version__}")
        raise typer.Exit


@app.callback()
def _own_options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # A polite kill gets the same clean-up as Ctrl-C, which a background job would ignore.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    # A page's words must not lose a finished run its output, where the locale cannot spell them.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except LeashError as error:
        sys.exit(f"leash: {error}")
