"""A user's own environment and models, in place of those that the config describes."""

import pytest

from leash import LeashError
from leash.config import Config
from leash.runner import Runner
from leash.strategies.registry import STRONG, WEAK
from leash.tasks import Task
from tests import scripted
from tests.runner.rig import CONFIG, tasks


async def test_given_models_need_no_section(tmp_path):
    model, host = scripted.Model('click "win"'), scripted.Buttons()
    parts = {"environment": host, "weak": model.as_weak(), "strong": model}
    async with Runner(Config(), tmp_path, **parts) as runner:
        records = [*await runner.play(WEAK, tasks(1)), *await runner.play(STRONG, tasks(1))]
    assert [record.passed for record in records] == [True, True] and host.clicked == ["win"] * 2


async def test_a_provider_in_a_text_dialect_is_not_sent_to_a_desktop(rig):
    desktop = [Task(id="editor", instruction="Save.", setup={"command": "mousepad"})]
    with pytest.raises(LeashError, match="no element list for acme-1"):
        await rig.play(STRONG, desktop, strong=CONFIG["strong"] | {"dialect": "dom"})
