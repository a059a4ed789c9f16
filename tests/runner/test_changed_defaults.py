"""A strong model writes freely by default, and a run that began constrained stays so."""

import shutil
from pathlib import Path

import pytest

from leash.config import parse_config
from leash.errors import LeashError
from leash.runner import Runner
from leash.runs import Run
from leash.strategies.registry import STRONG
from leash.strong import StrongSettings
from leash.strong.dialect import strong_dialect
from leash.transcript import Transcript
from tests.runner.rig import CONFIG, tasks
from tests.strong.test_long_episodes import Pages

SERVER = {"provider": "openai-compatible", "base_url": "http://127.0.0.1:8000/v1"}


@pytest.mark.parametrize("section", [{"provider": "local"}, SERVER])
async def test_a_strong_model_is_held_to_listed_actions_only_on_request(section):
    transcript = Transcript(await Pages().reset())
    free, held = (
        strong_dialect(StrongSettings(**section, model="smollm", **more)).prompt(transcript)
        for more in ({}, {"constrained": True})
    )
    assert not free.choices and ' click "Next"\n' in held.choices


async def test_a_released_run_resumes_with_a_config_that_never_named_the_key(tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "formats/1/run", tmp_path / "run")
    config = Run(stored).config
    assert config["strong"].pop("constrained")
    async with Runner(parse_config(config), stored) as runner:
        assert runner.config.strong.constrained
    assert Run(stored).config["strong"]["constrained"]


async def test_setting_the_other_value_is_refused_as_any_change_is(rig):
    held, free = (CONFIG["strong"] | {"constrained": value} for value in (True, False))
    await rig.play(STRONG, tasks(1), strong=held)
    assert len(await rig.play(STRONG, tasks(2))) == 2
    with pytest.raises(LeashError, match="constrained was True"):
        await rig.play(STRONG, tasks(3), strong=free)
