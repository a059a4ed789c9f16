"""What `leash fit` leads with, and what is said of a policy that is no better than chance."""

from dataclasses import replace

import pytest
from typer.testing import CliRunner

from leash import Policy
from leash.cli import app
from leash.runs import Run


def test_text_and_json_lead_with_the_saving(fitted, cli):
    result = cli("fit")
    assert list(result)[:2] == ["summary", "saves"] and result["saves"] == "yes"
    saved = 1 - result["forecast"]["cost_share"]["value"]
    assert result["summary"].startswith(f"leash is predicted to save {saved:.0%} ")
    assert CliRunner().invoke(app, "fit").stdout.splitlines()[0] == result["summary"]


def test_a_damaged_state_does_not_stop_the_fit(fitted, cli):
    run = Run("runs/collect")
    [query] = [event for event in run.record("weak", "easy0-10").log if event.kind == "queried"]
    run.blob(query.state).write_bytes(b"")
    result = CliRunner().invoke(app, "fit", catch_exceptions=False)
    assert "59 runs" in result.stdout and "damaged state file (1)" in result.stderr


@pytest.mark.parametrize("command", ["run", "eval"])
def test_a_policy_without_signal_is_not_accepted_in_silence(fitted, cli, caplog, command):
    cli(f"{command} --out sound")
    assert "chance" not in caplog.text
    policy = Policy.load("policy.leash")
    replace(policy, diagnosis=replace(policy.diagnosis, has_signal=False)).save("policy.leash")
    cli(command)
    assert "Neither gate was clearly better than chance" in caplog.text
