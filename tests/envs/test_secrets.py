"""Secrets reach the field, and nothing else."""

import json
from contextlib import aclosing
from urllib.parse import quote, quote_plus

import pytest
import pytest_asyncio
from hypothesis import given
from hypothesis import strategies as st

from leash import envs
from leash.actions import Click, Key, Type
from leash.config import parse_config
from leash.envs.browser.element_list import DOTS
from leash.envs.secrets import Secrets
from leash.envs.settings import EnvironmentSettings
from leash.errors import EnvironmentBroken, LeashError
from leash.runner import Runner
from leash.strategies import registry
from leash.strategies.base import Strategy
from leash.tasks import loading
from tests import scripted
from tests.envs.rig import element, needs_chromium, text

VALUE = "plum-otter-77"
in_browser = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def host():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHOP_PIN", VALUE)
        settings = EnvironmentSettings(secrets=("SHOP_PIN",), sites=("*",), screen=(640, 480))
        host = envs.host(settings)
    async with aclosing(host):
        yield host


def is_black(seen, box):
    left, top, width, height = box
    area = seen.screenshot.open().convert("L").crop((left, top, left + width, top + height))
    return area.getextrema() == (0, 0)


@needs_chromium
@in_browser
async def test_the_site_gets_the_value_while_the_log_and_the_model_never_do(host, site):
    site.pages["/in"] = lambda request: (200, {}, f"You sent {request.path}")
    page = "<form action=/in><input name=pin title=PIN><button>Send</button></form>"
    task = site.task(page, 'Enter "{{SHOP_PIN}}" and send it.', check_url="pin={{SHOP_PIN}}")
    model = scripted.Model(' type "PIN" "{{SHOP_PIN}}"', ' click "Send"', " wait")
    record = await scripted.play(Strategy(), weak=model, host=host, task=task, weak_steps=3)
    assert f"/in?pin={VALUE}" in site.requests and record.ended.score == 1
    assert ' type "PIN" "{{SHOP_PIN}}"\n' in model.prompts[0].choices
    written = repr(model.prompts) + "".join(event.model_dump_json() for event in record.log)
    assert "You sent /in?pin={{SHOP_PIN}}" in written and "otter" not in written


@needs_chromium
@in_browser
async def test_screenshots_black_out_a_secret_even_in_part_or_in_pieces(host, site):
    page = f"<p>{'x ' * 145}plum-<b>otter</b>-77</p><p>Public</p><input title=PIN>"
    async with host.open(site.task(page)) as web:
        await web.reset()
        seen = await web.step([Type(element="PIN", text="{{SHOP_PIN}}")])
        assert element(seen, "PIN").value == "{{SHOP_PIN}}" and "plum" not in text(seen)
        assert [is_black(seen, e.box) for e in seen.elements] == [True, False, True]
        seen = await web.step([Key(keys=("Backspace",))])
        assert element(seen, "PIN").value == DOTS and is_black(seen, element(seen, "PIN").box)


@needs_chromium
@in_browser
async def test_a_secret_is_not_typed_on_other_sites_that_the_agent_may_see(host, site, other_site):
    other_site.pages["/"] = "<input title=Theirs>"
    page = (
        f"<input title=Ours><iframe src={other_site.url}></iframe><a href={other_site.url}>Go</a>"
    )
    async with host.open(site.task(page)) as web:
        await web.reset()
        assert "No field" in (await web.step([Type(text="{{SHOP_PIN}}")])).error
        for actions in (
            [Type(element="Theirs", text="{{SHOP_PIN}}")],
            [Type(element="Ours", text="a\t{{SHOP_PIN}}")],
            [Click(element="Go"), Key(keys=("Tab",)), Type(text="{{SHOP_PIN}}")],
        ):
            seen = await web.step(actions)
            assert "own sites" in seen.error and element(seen, "Theirs").value == ""
        assert seen.url.startswith(other_site.url)


@needs_chromium
@in_browser
async def test_a_secret_cannot_be_copied_out_of_its_field(host, site, other_site):
    other_site.pages["/"] = "<input title=Theirs>"
    async with host.open(site.task(f"<input title=Ours><iframe src={other_site.url}>")) as web:
        await web.reset()
        copy = [Key(keys=("ctrl+a",)), Key(keys=("ctrl+c",))]
        paste = [Click(element="Theirs"), Key(keys=("ctrl+a",)), Key(keys=("ctrl+v",))]
        for typed in ("plain", "{{SHOP_PIN}}"):
            seen = await web.step([Type(element="Ours", text=typed), *copy, *paste])
            assert element(seen, "Theirs").value == "plain"


@needs_chromium
@in_browser
async def test_a_password_field_shows_only_what_the_agent_typed_in_plain(host, site):
    page = """<input id=p type=password title=Password value=remembered>
        <button onclick="p.type='text'">Show</button>"""
    async with host.open(site.task(page)) as web:
        assert element(await web.reset(), "Password").value == DOTS
        seen = await web.step([Click(element="Show")])
        field = element(seen, "Password")
        assert field.value == DOTS and is_black(seen, field.box)
        seen = await web.step([Type(element="Password", text="own words")])
        assert element(seen, "Password").value == "own words"


@needs_chromium
@in_browser
async def test_errors_are_scrubbed(host, site):
    async with host.open(site.task("", prepare="true", check_command=f"{VALUE}")) as web:
        await web.reset()
        with pytest.raises(EnvironmentBroken, match=r"{{SHOP_PIN}}: not found") as broken:
            await web.score()
    assert broken.value.__cause__ is None and broken.value.__suppress_context__


@given(st.text('abC7 &+%/"\\é東.*(', min_size=4, max_size=12).filter(lambda v: len(v.strip()) > 3))
def test_a_value_is_found_however_a_page_spells_it(value):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PIN", value)
        secrets = Secrets(["PIN"])
    value = value.strip()
    for spelt in (value, value.upper(), quote(value), quote_plus(value), quote(quote(value))):
        assert secrets.scrub(f"<{spelt}>") == "<{{PIN}}>"
    assert "{{PIN}}" in secrets.scrub(json.dumps(value, ensure_ascii=False))


def test_a_value_in_the_config_is_refused_without_being_repeated():
    with pytest.raises(LeashError, match="never values") as in_config:
        parse_config({"environment": {"secrets": [VALUE]}})
    assert VALUE not in str(in_config.value)


async def test_a_run_refuses_a_task_that_would_log_a_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_PIN", VALUE)
    config = parse_config({"environment": {"secrets": ["SHOP_PIN"]}})
    async with Runner(config, tmp_path / "run") as runner:
        with pytest.raises(LeashError, match="holds the value") as refused:
            await runner.play(registry.WEAK, [loading.one_task(f"Enter {VALUE}.", "shop.example")])
    assert "otter" not in str(refused.value)


@pytest.mark.parametrize("written", ["{{CARD}}", "{{shop_pin}}", "{{ SHOP_PIN }}"])
async def test_a_placeholder_that_would_be_typed_as_it_stands_is_refused_before_any_task(
    tmp_path, monkeypatch, written
):
    monkeypatch.setenv("SHOP_PIN", VALUE)
    config = parse_config({"environment": {"secrets": ["SHOP_PIN"]}})
    fine = loading.one_task("Enter {{SHOP_PIN}}, then Dear {{name}} {{ CITY }}.", "shop.example")
    envs.check_secrets([fine], config.environment)
    async with Runner(config, tmp_path) as runner:
        with pytest.raises(LeashError, match=r"as it stands.*`secrets` under"):
            await runner.play(
                registry.WEAK, [fine, loading.one_task(f"Enter {written}", "shop.example")]
            )
    assert not list(runner.run.records())


def test_a_secret_that_is_not_set_is_named_before_anything_starts(monkeypatch):
    monkeypatch.delenv("SHOP_PIN", raising=False)
    with pytest.raises(LeashError, match="SHOP_PIN is not set"):
        envs.host(EnvironmentSettings(secrets=("SHOP_PIN",)))
