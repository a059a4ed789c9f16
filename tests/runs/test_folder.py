import io
import os
import stat

import numpy as np
import pytest

from leash import LeashError, events
from leash.runs import Run
from leash.strategies.registry import WEAK
from leash.tasks import Task
from tests import scripted
from tests.runner.rig import Rig, tasks

DAMAGE = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-4]),
    "header": lambda path: path.write_bytes(path.read_bytes().replace(b"}", b"(")),
    "values": lambda path: path.write_bytes(path.read_bytes()[:-4] + b"\x7f" * 4),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_state_is_refused_until_it_is_stored_again(tmp_path, damage):
    run, saved = Run.create(tmp_path, {}), io.BytesIO()
    np.save(saved, np.arange(3, dtype=np.float32))
    name = run.store(saved.getvalue(), "npy")
    DAMAGE[damage](run.blob(name))
    with pytest.raises(LeashError, match=name):
        run.state(name)
    run.store(saved.getvalue(), "npy")
    assert run.state(name).tolist() == [0, 1, 2]


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("users_own", [False, True])
async def test_a_run_is_private_and_other_files_keep_their_mode(tmp_path, usual_umask, users_own):
    out = tmp_path / "shared" / "run"
    if users_own:
        out.mkdir(parents=True)
    await Rig(out).play(WEAK, tasks(1))
    scripted.policy().save(policy := out.parent / "policy.leash")

    written = [path for path in out.rglob("*") if path.name != ".lock"]
    assert {path.suffix for path in written} >= {".json", ".jsonl", ".npy"}
    assert {(path.is_dir(), mode(path)) for path in written} == {(True, 0o700), (False, 0o600)}
    assert mode(out) == (0o755 if users_own else 0o700)
    assert (mode(out.parent), mode(policy)) == (0o755, 0o644)


def test_a_log_that_is_deleted_while_open_does_not_spoil_the_run(tmp_path):
    run = Run.create(tmp_path, {})
    sink = run.sink("weak", "t")
    sink.append(events.Started(task=Task(id="t"), strategy="weak"))
    next(tmp_path.rglob("events.jsonl")).unlink()
    with pytest.raises(LeashError, match="beginning"):
        sink.append(events.Broke(cause="model", error="Down."))
    assert not list(run.records())
