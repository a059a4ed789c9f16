"""Files that a release wrote, in a folder for each format. Every later release opens them whole."""

import hashlib
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from leash import Bank, Policy, bank_from_runs, fit, report
from leash.config import parse_config
from leash.core.archive import VERSION
from leash.events import EVENT
from leash.runner import Runner
from leash.runner.local import fingerprint
from leash.runs import Run
from leash.runs.folder import FORMAT
from leash.strategies.arms import STRONG

HERE = Path(__file__).parent


@pytest.fixture(params=range(1, max(VERSION, FORMAT) + 1))
def stored(request, tmp_path):
    return shutil.copytree(HERE / str(request.param), tmp_path / "stored")


def assert_kept(old, new, place=""):
    """All that `old` holds is in `new`, which may hold more."""
    if isinstance(old, dict):
        for key in old.keys() - {"version"}:
            assert key in new, f"{place}/{key} is lost"
            assert_kept(old[key], new[key], f"{place}/{key}")
    elif isinstance(old, list):
        for index, pair in enumerate(zip(old, new, strict=True)):
            assert_kept(*pair, f"{place}/{index}")
    else:
        assert old == new or (old != old and new != new), place


def contents(path):
    with np.load(path) as archive:
        arrays = {name: array.tolist() for name, array in archive.items()}
    return arrays | {"header": json.loads(bytes(arrays["header"]))}


@pytest.mark.parametrize(("kind", "name"), [(Bank, "bank.leash"), (Policy, "policy.leash")])
def test_an_archive_loses_nothing_when_saved_again(stored, kind, name):
    kind.load(stored / name).save(stored / "again")
    assert_kept(contents(stored / name), contents(stored / "again"))


def test_the_policy_decides_as_it_did_and_the_bank_still_fits(stored):
    failing, passing = [5, 0, 0, 0], [0, 0, 0, 0]
    policy = Policy.load(stored / "policy.leash")
    assert policy.start(0).step(failing).score == pytest.approx(0.7143, abs=1e-4)
    for either in (policy, fit(Bank.load(stored / "bank.leash"), policy.budget)):
        assert [either.start(0).step(state).fired for state in (failing, passing)] == [True, False]


def test_the_policy_keeps_its_rate_and_the_fingerprint_that_runs_know_it_by(stored):
    policy = Policy.load(stored / "policy.leash")
    with zipfile.ZipFile(stored / "policy.leash") as file:
        content = b"".join(map(file.read, sorted(file.namelist())))
    for either in (policy, policy.with_budget("match")):
        assert fingerprint(either) == hashlib.sha256(content).hexdigest()[:16]
    assert not any(run.stalled for run in Bank.load(stored / "bank.leash"))


def test_a_run_loses_no_event_and_no_setting(stored):
    run, kinds = Run(stored / "run"), set()
    for record in run.records():
        log = run.path / "episodes" / record.strategy / record.task.id / "events.jsonl"
        written = list(map(json.loads, log.read_bytes().splitlines()))
        assert_kept(written, [json.loads(EVENT.dump_json(event)) for event in record.log])
        kinds |= {event.kind for event in record.log}
    assert len(kinds) >= 17
    assert_kept(run.config, parse_config(run.config).model_dump(mode="json"))


async def test_a_run_is_still_reported_learnt_from_and_resumed(stored):
    run = Run(stored / "run")
    facts = {r.strategy: (r.score, r.handoff_step, r.cost_usd) for r in run.records()}
    assert facts == {"weak": (0.5, None, None), "strong": (1, 0, 0.2), "leash": (1, 1, None)}
    assert "data:image/" in report.write(run).read_text(encoding="utf-8")
    assert len(bank_from_runs(run.path)) == 1

    finished = run.record("strong", "t0")
    async with Runner(parse_config(run.config), run.path) as runner:
        [resumed] = await runner.play(STRONG, [finished.task])
        assert resumed.log == finished.without_pages().log
        assert run.record("strong", "t0").log == finished.log
        assert runner.ledger.spent_usd == pytest.approx(0.6)
