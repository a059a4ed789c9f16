import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leash import Bank, LeashError, Policy, fit
from leash.core.archive import VERSION
from tests.core.banks import bank_of, state, tasks

STAMP = {"model": "small", "layer": "-1"}


@pytest.fixture(scope="module")
def policy():
    made = [task | {"strong_cost": 2} for task in tasks(60, strong=True)]
    return fit(bank_of(made, STAMP), "match")


@pytest.fixture(scope="module")
def saved(policy, tmp_path_factory):
    path = tmp_path_factory.mktemp("policy") / "policy.leash"
    policy.save(path)
    return path


def decisions(policy):
    gate = policy.start()
    return [ask(state(x)) for ask in (gate.route, gate.step, gate.shadow) for x in (0, 3, 50)]


def rewritten(path, **changes):
    arrays = dict(np.load(path))
    header = json.loads(arrays["header"].tobytes()) | changes
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(path.with_name("changed.npz"), **arrays, later_addition=np.ones(2))
    return path.with_name("changed.npz")


def test_a_loaded_policy_is_the_saved_one(policy, saved):
    loaded = Policy.load(str(saved), stamp=STAMP)
    assert decisions(loaded) == decisions(policy)
    assert decisions(loaded.with_budget(0.1)) == decisions(policy.with_budget(0.1))
    for name in ("tasks", "diagnosis", "frontier", "budget"):
        assert getattr(loaded, name) == getattr(policy, name)


def test_another_models_policy_is_refused(saved):
    with pytest.raises(LeashError, match="model is 'small', not 'other'"):
        Policy.load(saved, stamp=STAMP | {"model": "other"})


def test_additions_are_ignored_but_a_newer_version_is_refused(policy, saved):
    assert decisions(Policy.load(rewritten(saved, later_addition=1))) == decisions(policy)
    with pytest.raises(LeashError, match="Upgrade"):
        Policy.load(rewritten(saved, version=VERSION + 1))


def test_a_missing_or_mistaken_file_is_named(saved):
    with pytest.raises(LeashError, match="No such file"):
        Policy.load(saved.with_name("missing"))
    with pytest.raises(LeashError, match="is a leash policy, where a bank"):
        Bank.load(saved)


@given(st.floats(0, 0.999), st.booleans())
def test_a_cut_or_altered_file_is_refused_or_harmless(policy, saved, where, truncate):
    content = bytearray(saved.read_bytes())
    position, damaged = int(where * len(content)), saved.with_name("damaged")
    content[position] ^= 0xFF
    damaged.write_bytes(content[:position] if truncate else content)
    try:
        loaded = Policy.load(damaged)
    except LeashError:
        return
    assert not truncate and decisions(loaded) == decisions(policy)


def test_importing_leash_does_not_import_numpy():
    code = "import sys, leash; assert 'numpy' not in sys.modules; leash.fit, leash.dialects"
    subprocess.run([sys.executable, "-c", code], check=True)
