"""The `leash fit` command."""

from pathlib import Path
from typing import Annotated

import typer

from leash.cli.options import DEFAULT_CONFIG, REFERENCE_RUN, AsJson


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
    import json

    from leash.cli import console
    from leash.config import Config, load_config, parse_config
    from leash.core.policy import SCHEMA
    from leash.core.saving import predict_saving
    from leash.errors import LeashError
    from leash.runner.policies import fit_policy, load_bank

    configured = config_path or DEFAULT_CONFIG.exists()
    config = load_config(config_path or DEFAULT_CONFIG) if configured else Config()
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
