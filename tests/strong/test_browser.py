"""Each provider's SDK, over HTTP, driving Chromium through the real loop."""

from contextlib import aclosing

import pytest
import pytest_asyncio

from leash import envs, strong
from leash.envs.settings import EnvironmentSettings
from leash.strategies.base import Strategy
from leash.strategies.registry import gated
from leash.tasks import loading
from leash.tasks.settings import TaskSettings
from tests.scripted import RISKY, Model, play, policy
from tests.strong.rig import Claude, Compatible, Gpt, images, words

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def host():
    async with aclosing(envs.host(EnvironmentSettings())) as host:
        yield host


async def look(host, family):
    """A task, its first screen, and the middle of each control by role."""
    [task] = loading.load_tasks(TaskSettings(families=(family,), seeds=(0,)))
    async with host.open(task) as page:
        seen = await page.reset()
    controls = {element.role: element for element in seen.elements if element.role != "text"}
    return task, seen, controls


def middle(element):
    left, top, width, height = element.box
    return left + width // 2, top + height // 2


@pytest.mark.parametrize(
    "kind", [Claude(), Claude("claude-haiku-4-5"), Gpt(), Compatible()], ids=lambda kind: kind.model
)
async def test_the_strong_agent_finishes_a_form_that_the_weak_one_began(kind, host):
    task, seen, controls = await look(host, "enter-text")
    field, submit = controls["textbox"], controls["button"]
    weak = Model(f' click "{field.name}"\n', (f' click "{submit.name}"\n', RISKY))
    script = kind.type(seen.instruction.split('"')[1]), kind.click(*middle(submit), seen.screen)
    with kind.server(*script) as server:
        async with aclosing(strong.load(server.settings(**kind.section))) as provider:
            strategy = gated(policy()).strategy(task)
            record = await play(strategy, weak=weak, strong=provider, host=host, task=task)
    assert (record.handoff_step, record.score) == (1, 1)
    assert seen.instruction in words(server.requests[0])
    before, after = (images(request)[-1] for request in server.requests)
    assert before != after


async def test_a_click_beside_the_button_does_not_pass(host):
    task, _, controls = await look(host, "click-test")
    left, top, _, _ = controls["button"].box
    with Claude().server(Claude().click(left, top - 5), "Done.") as server:
        async with aclosing(strong.load(server.settings())) as provider:
            record = await play(Strategy("strong"), strong=provider, host=host, task=task)
    assert (record.ended.ending, record.score) == ("finished", 0)
