"""The command `leash demo`, which collects, fits and compares with two small models."""

from pathlib import Path
from typing import Annotated

import typer

from leash.cli.options import AsJson, Out, Workers

SETTINGS = Path(__file__).with_name("demo.toml")


def demo(
    out: Out = Path("runs/demo"),
    config_path: Annotated[
        Path, typer.Option("--config", "-c", help="Other settings.", show_default=False)
    ] = SETTINGS,
    workers: Workers = 2,
    as_json: AsJson = False,
) -> None:
    """Collect, fit and compare with two small models in a browser. Needs no key and no GPU."""
    from leash import report
    from leash.cli import console, session, summary
    from leash.config import load_config
    from leash.evaluation.compare import Comparison
    from leash.runner import Runner
    from leash.runner.collect import collect
    from leash.runner.policies import fit_policy, load_bank
    from leash.runs import EpisodeLog, Run
    from leash.strategies.registry import HEADLINE

    config = load_config(config_path).model_copy(update={"policy": out / "policy.leash"})
    reference, tasks = session.reference_tasks(config), session.configured_tasks(config)
    collected, say = out / "collect", console.notes.print

    async def job(runner: Runner) -> list[EpisodeLog]:
        say(f"1/3 Collecting on {len(reference)} tasks. A first run downloads the models.")
        runner.move_to(collected)
        await collect(runner, reference, announce=say)

        say("\n2/3 Fitting the policy.")
        policy = fit_policy(load_bank([collected])[0], config)
        policy.save(config.policy)
        console.show_policy(policy, console.notes)

        say(f"\n3/3 Comparing on {len(tasks)} other tasks, live.")
        runner.move_to(out)
        return await Comparison(runner, tasks, [collected]).play_all(HEADLINE)

    records = session.with_runner(job, config, out, workers)
    say()
    summary.show_run(out, records, as_json=as_json, report=str(report.write(Run(out))))
