import os
import resource
import signal
import time
from contextlib import suppress

import psutil
import pytest

from leash import LeashError
from leash.config import parse_config
from leash.ledger import Spending
from leash.runner import Runner
from leash.runs import Run
from leash.strategies.registry import STRONG, WEAK
from leash.tasks import loading
from tests.runner.killing import REPLY, CommandKiller, survivors
from tests.runner.rig import CONFIG, tasks
from tests.runner.stand_in import Waiting
from tests.standins.openai import ChatServer


@pytest.fixture
def server():
    with ChatServer(REPLY) as server:
        yield server


def test_kills_lose_no_episode_and_no_money(tmp_path, server):
    killer = CommandKiller(tmp_path, server, seeds=6)
    for command in ("collect", "fit", "serve"):
        killer.kill(command)
        killer.finish(command)
    killer.kill("run")
    assert killer.kills == 4 and killer.charged_usd > 0


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_no_browser_outlives_ctrl_c_or_sigterm(tmp_path, server, send, number):
    killer = CommandKiller(tmp_path, server, seeds=100)
    with killer.start("collect") as process:
        while not any(tmp_path.glob("collect/blobs/*")) and process.poll() is None:
            time.sleep(0.05)
        children = psutil.Process(process.pid).children(recursive=True)
        assert len(children) > 2
        send(process.pid, number)
        complaint = process.communicate(timeout=600)[1]
    assert process.returncode and "Traceback" not in complaint
    assert not survivors(child.pid for child in children)
    killer.check()


async def test_a_crashed_browser_breaks_only_the_episodes_under_way(tmp_path):
    suite = {"families": ["click-test"], "seeds": list(range(14))}
    config = parse_config({"weak": CONFIG["weak"], "tasks": suite})
    others = set(psutil.Process().children(recursive=True))

    def crash(strategy, over, count):
        ours = set(psutil.Process().children(recursive=True)) - others if over == 1 else ()
        for process in ours:
            with suppress(psutil.NoSuchProcess):
                if "chrom" in process.name():
                    process.kill()

    async with Runner(
        config, tmp_path, workers=7, progress=crash, weak=Waiting().as_weak()
    ) as runner:
        first = await runner.play(WEAK, loading.load_tasks(config.tasks))
        assert 1 <= sum(record.error is not None for record in first) <= 7
        assert all(
            record.passed for record in await runner.play(WEAK, loading.load_tasks(config.tasks))
        )


@pytest.mark.parametrize("room", range(100, 2500, 400))
async def test_a_disk_that_fills_up_loses_no_episode_and_no_money(rig, room, monkeypatch):
    # Python 3.11 would keep a compiled module that the limit cut short.
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    await rig.play(STRONG, tasks(1))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(LeashError, match="Cannot write"):
            await rig.play(STRONG, tasks(3), 2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    records = await rig.play(STRONG, tasks(3))
    assert all(record.passed for record in records) and records[0].log == records[0].events
    spent = Spending.of(event for record in records for event in record.log)
    assert spent.usd >= 0.1 * rig.strong.answered - 1e-9


async def test_an_episode_is_on_the_disk_with_its_blobs_before_it_counts_as_finished(
    rig, monkeypatch
):
    flushed = []
    monkeypatch.setattr("os.fsync", lambda descriptor: flushed.append(os.fstat(descriptor).st_ino))
    await rig.play(WEAK, tasks(1))
    [log], [blob] = rig.out.glob("episodes/*/*/*"), rig.out.glob("blobs/*/*")
    assert flushed[-2:] == [blob.stat().st_ino, log.stat().st_ino]


def test_a_blob_that_a_power_cut_emptied_is_written_again(tmp_path):
    run = Run.create(tmp_path, {})
    run.blob(name := run.store(b"pixels", "png")).write_bytes(b"")
    assert run.store(b"pixels", "png") == name and run.blob(name).read_bytes() == b"pixels"
