"""Fitting on, reporting and resuming runs that are already on the disk."""

import json
from pathlib import Path

import pytest

from leash import LeashError, Policy, events
from leash.runs import Run
from tests.cli.test_commands import configure


def test_fit_does_not_set_a_servers_latency_against_compute_time(world, cli):
    world.weak.usage = world.weak.usage.model_copy(update={"provider": "vllm", "compute_s": None})
    cli("collect")
    found = cli("fit")
    assert found["saves"] == "unknown" and "price" in found["summary"]
    assert found["forecast"]["cost_share"] is None


def test_fit_uses_a_price_that_was_corrected_after_collecting(paid, cli):
    cli("collect --strong 1")
    configure("input = 100", "input = 1000")
    assert cli("fit --budget 1")["forecast"]["cost"]["value"] == pytest.approx(0.3)
    assert Policy.load("policy.leash").unit == "usd"


def test_a_reference_runs_report_takes_no_sampled_handoff_for_a_router(paid, cli):
    cli("collect --strong 1")
    assert any(Run("runs/collect").records("handoff-at-1"))
    assert "a perfect router would score" in cli("report runs/collect")["verdict"]["headline"]


def test_a_refitted_strategy_resumes_a_run_whose_release_forecast_otherwise(fitted, cli):
    cli("eval --strategy paper")
    path = Path("runs/eval/run.json")
    header = json.loads(path.read_text())
    pinned = header["strategies"]["paper"]
    # Release 0.1.0 pinned a hash of the whole policy, with its forecasts.
    pinned.pop("refitted_policy", None)
    pinned["policy"] = "5ccaca81d529ec5e"
    path.write_text(json.dumps(header))
    requests = fitted.strong.requests
    assert cli("eval --strategy paper")["strategies"]["paper"]["episodes"] == 18
    assert fitted.strong.requests == requests


def test_a_refitted_strategy_whose_gates_changed_is_not_resumed(fitted, cli):
    cli("eval --strategy leash@0.3/new-families")
    cli("fit --recipe paper")
    with pytest.raises(LeashError, match="refitted_policy was"):
        cli("eval --strategy leash@0.3/new-families")


def test_replay_asks_the_weak_model_again_for_a_state_that_was_lost(fitted, cli):
    cli("eval --strategy weak")
    run = Run("runs/eval")
    lost = run.record("weak", "easy0-0").of(events.Proposed)[0].state
    run.blob(lost).write_bytes(b"")
    assert cli("eval --strategy leash@0")["strategies"]["leash@0"]["errors"] == 0
    bills = run.record("leash@0", "easy0-0").bills
    assert [bill.replayed for bill in bills] == [True, False, True]
