"""The `leash doctor` command."""

import typer

from leash.cli.options import DEFAULT_CONFIG, AsJson, ConfigPath


def doctor(config: ConfigPath = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Check models, keys, prices, browser and policy, and say what a run can cost at most.

    It loads local models, downloading them if need be, and spends nothing.
    """
    import asyncio
    import json
    from dataclasses import asdict

    from leash.cli.doctor import Check, Doctor

    def show(check: Check) -> None:
        typer.echo(f"{check.status:8} {check.name:15} {check.detail}", err=as_json)

    findings = Doctor(show)
    asyncio.run(findings.examine(config))
    if as_json:
        checks = [asdict(check) for check in findings.checks]
        typer.echo(json.dumps({"ok": findings.ok, "max_usd": findings.max_usd, "checks": checks}))
    raise typer.Exit(0 if findings.ok else 1)
