"""Real llama.cpp and transformers, running tiny models with random weights."""

from contextlib import aclosing
from functools import partial

import pytest

from leash import events, strong
from leash.errors import LeashError
from leash.prompt import Image, Message, Prompt
from leash.strategies.base import Strategy
from tests.models.servers import llama_server
from tests.models.tiny import Tiny
from tests.scripted import Buttons, play
from tests.strong.rig import StrictMeter, png
from tests.strong.test_long_episodes import Pages

LOOK = Prompt((Message("user", (Image(png(), (56, 56)), "What is this?")),), max_tokens=4)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    tiny = Tiny(tmp_path_factory.mktemp("model"))
    tiny.model.config.max_position_embeddings = 4096  # The prompt, at one token a byte.
    tiny.model.save_pretrained(tiny.folder)
    return tiny


@pytest.fixture(scope="module")
def llama(tiny, tmp_path_factory):
    with llama_server(tiny, tmp_path_factory.mktemp("llama"), "-c", "4096", "-np", "1") as section:
        yield {
            "provider": "openai-compatible",
            "model": "tiny",
            "base_url": f"{section['base_url']}/v1",
        }


def loaded(section, **more):
    return aclosing(strong.load(strong.StrongSettings(**section, dialect="dom", **more)))


async def turns(section, **more):
    async with loaded(section, **more) as provider:
        record = await play(Strategy("strong"), strong=provider, host=Buttons(), strong_steps=2)
    assert record.ended, record.error
    assert all(bill.usage.input_tokens and bill.usage.output_tokens for bill in record.bills)
    return record.of(events.Proposed)


async def test_llama_cpp_is_held_to_valid_actions(llama):
    assert {len(turn.actions) for turn in await turns(llama, constrained=True)} == {1}


async def test_unconstrained_babble_from_llama_cpp_runs_nothing(llama):
    assert {turn.actions for turn in await turns(llama, constrained=False, max_tokens=4)} == {()}


async def test_an_episode_that_outgrows_the_context_of_llama_cpp_goes_on(llama):
    async with loaded(llama, constrained=True) as provider:
        site = Pages(400, url="")
        record = await play(Strategy("strong"), strong=provider, host=site, strong_steps=9)
    assert record.ended and len(record.bills) == 9, record.error


async def test_a_picture_for_a_model_without_vision_stops_the_run(llama):
    async with loaded(llama, retries=0) as provider:
        with pytest.raises(LeashError, match="Check `model`"):
            await provider.text_model().generate(LOOK)


async def test_llama_cpp_sees_our_images_and_stays_under_the_ceiling(tmp_path):
    blind = Prompt((Message("user", ("What is this?",)),))
    meter = StrictMeter()
    with llama_server(Tiny(tmp_path, "llava"), tmp_path) as section:
        server = {
            "provider": "openai-compatible",
            "model": "tiny",
            "base_url": f"{section['base_url']}/v1",
        }
        async with loaded(server, max_tokens=2) as provider:
            model = provider.text_model()
            for prompt in (blind, LOOK):
                await meter.pay("manager", partial(model.generate, prompt), model.ceiling(prompt))
    assert meter.usages[1].input_tokens > meter.usages[0].input_tokens


async def test_a_local_model_is_held_to_valid_actions_only_if_constrained(tiny):
    section = {"provider": "local", "model": str(tiny.folder), "dtype": "float32"}
    assert {len(turn.actions) for turn in await turns(section, constrained=True)} == {1}
    async with loaded(section, constrained=False) as provider:
        record = await play(Strategy("strong"), strong=provider, host=Buttons(), strong_steps=1)
    assert record.of(events.Proposed)[0].problem
