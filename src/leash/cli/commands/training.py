"""The commands that make a policy: `leash collect` and `leash fit`."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from leash.cli import options
from leash.cli.options import DEFAULT_CONFIG, REFERENCE_RUN, AsJson, ConfigPath, Out, Retry, Workers
from leash.errors import LeashError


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
    from leash.runner import collect as workflow

    config = load_config(config_path)
    tasks = session.reference_tasks(config)

    def confirm() -> None:
        if session.has_terminal():
            typer.confirm("Go on?", abort=True, err=True)

    say = console.notes.print
    job = partial(workflow.collect, tasks=tasks, strong_share=strong, announce=say, confirm=confirm)
    records = session.with_runner(job, config, out, workers, retry=retry)
    session.warn_unsafe_to_retry(records, out)
    summary.show_run(out, records, as_json=as_json, next=f"leash fit {out}")


def fit(
    sources: Annotated[
        list[Path] | None,
        typer.Argument(help=f"Run folders and bank files. Default: {REFERENCE_RUN}."),
    ] = None,
    config_path: Annotated[
        Path | None, typer.Option("--config", "-c", help="The settings file, if there is one.")
    ] = None,
    budget: Annotated[
        str | None,
        typer.Option(help='A share of tasks such as 0.3, or "match" for the strong success.'),
    ] = None,
    budget_usd: Annotated[float | None, typer.Option(help="Or dollars a task.")] = None,
    recipe: Annotated[str, typer.Option(help='"value", or "paper" as published.')] = "value",
    out: Annotated[
        Path | None, typer.Option(help="The policy file, or its folder. Default: the config's.")
    ] = None,
    save_bank: Annotated[Path | None, typer.Option(help="Also write the bank here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Fit a policy, and say what it is predicted to save."""
    from leash.cli import console
    from leash.config import parse_config
    from leash.core.policy import SCHEMA
    from leash.core.saving import predict_saving
    from leash.runner.policies import fit_policy, load_bank

    config = options.optional_config(config_path)
    if budget is not None or budget_usd is not None:
        given = parse_config({"budget": budget, "budget_usd": budget_usd}, "The budget")
        asked = given.model_dump(include={"budget", "budget_usd"})
        if config.has_budget and asked != config.model_dump(include=set(asked)):
            console.notes.print(
                "The config has a budget too, which overrides this one in run, eval and serve. "
                "Change it there, or remove it."
            )
        config = config.model_copy(update=asked)
    sources, path = sources or [REFERENCE_RUN], out or config.policy
    if out and out.is_dir():
        path = out / config.policy.name
    if path.resolve() in {kept.resolve() for kept in (*sources, save_bank) if kept}:
        raise LeashError(f"The policy would be saved in place of the bank {path}. Change --out.")
    bank, training = load_bank(sources, config.prices)
    for reason, count in training.left_out.items():
        console.notes.print(f"Left out episodes that {reason} ({count:,}).")
    if save_bank:
        bank.save(save_bank)
    policy = fit_policy(bank, config, recipe)
    policy.save(path)
    if as_json:
        facts = SCHEMA.dump({"diagnosis": policy.diagnosis, "forecast": policy.forecast}, {})
        saves, summary = predict_saving(policy)
        saving = {"summary": summary, "saves": saves}
        print(json.dumps({**saving, "policy": str(path), "budget": policy.budget, **facts}))
    else:
        console.show_policy(policy, console.results)
        console.results.print(f"Policy: {path}")
