"""Banks and published figures depend on these pages looking to an agent as they do here."""

from importlib.util import find_spec

import pytest

from leash.actions import Click, Hold, Select, Type
from leash.errors import LeashError
from leash.tasks import loading
from leash.tasks.settings import TaskSettings
from tests.envs.rig import needs_chromium

pytestmark = [
    needs_chromium,
    pytest.mark.skipif(not find_spec("miniwob"), reason="miniwob is not installed"),
    pytest.mark.asyncio(loop_scope="module"),
]


def task(family):
    return loading.load_tasks(TaskSettings(families=(family,), seeds=(0,)))[0]


async def test_a_login_is_listed_filled_in_and_scored(host):
    async with host.open(task("login-user")) as page:
        seen = await page.reset()
        assert [(e.role, e.name) for e in seen.elements] == [
            ("textbox", "Username"),
            ("textbox", "Password"),
            ("button", "Login"),
        ]
        assert seen.screenshot.size == seen.screen == (160, 210)
        name, password = seen.instruction.split('"')[1:4:2]
        seen = await page.step(
            [Type(element="Username", text=name), Type(element="Password", text=password)]
        )
        assert [e.value for e in seen.elements] == [name, password, ""]
        assert (seen.done, await page.score()) == (False, 0)
        # A second click would start another problem and wipe the reward.
        seen = await page.step([Click(element="Login"), Click(x=80, y=100)])
        assert (seen.done, seen.executed, await page.score()) == (True, 1, 1)


async def test_nothing_carries_over_to_the_next_episode(host):
    async with host.open(task("choose-list")) as page:
        first = await page.reset()
        name, options = first.elements[0].name, first.elements[0].options
        assert "no option" in (await page.step([Select(element=name, option="?")])).error
        seen = await page.step([Select(element=name, option=options[-1])])
        assert seen.elements[0].value == options[-1]
        await page.step([Hold(down=True, keys=("ctrl",))])
    async with host.open(task("enter-text")) as page:
        field = (await page.reset()).elements[0].name
        text = "if a<b: café 東京"
        assert (await page.step([Type(element=field, text=text)])).elements[0].value == text
    async with host.open(task("choose-list")) as page:
        again = await page.reset()
    assert (again.instruction, again.elements) == (first.instruction, first.elements)


async def test_an_unknown_family_suggests_the_nearest():
    with pytest.raises(LeashError, match="Did you mean 'click-button'"):
        task("click-buton")
