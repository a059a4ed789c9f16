"""The `leash collect` command."""

from typing import Annotated

import typer

from leash.cli.options import DEFAULT_CONFIG, REFERENCE_RUN, AsJson, ConfigPath, Out, Retry, Workers


def collect(
    config_path: ConfigPath = DEFAULT_CONFIG,
    out: Out = REFERENCE_RUN,
    strong: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            help="Also run the strong agent on this share of the tasks, so that the policy learns "
            "where it helps. Default: all for a local model, none for a paid one.",
        ),
    ] = None,
    retry: Retry = False,
    workers: Workers = 1,
    as_json: AsJson = False,
) -> None:
    """Run the weak agent on the reference tasks."""
    from leash.cli import console, session, summary
    from leash.config import load_config
    from leash.runner import Runner
    from leash.runner import collect as workflow
    from leash.runs import EpisodeLog

    config = load_config(config_path)
    tasks = session.reference_tasks(config)

    def confirm() -> None:
        if session.has_terminal():
            typer.confirm("Go on?", abort=True, err=True)

    async def job(runner: Runner) -> list[EpisodeLog]:
        return await workflow.collect(runner, tasks, strong, console.notes.print, confirm)

    records = session.with_runner(job, config, out, workers, retry=retry)
    session.warn_unsafe_to_retry(records, out)
    summary.show_run(out, records, as_json=as_json, next=f"leash fit {out}")
