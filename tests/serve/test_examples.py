import asyncio
import json

import pytest

from examples import gateway_openai, gateway_smolagents
from leash import events, strong
from tests.scripted import RISKY, Model
from tests.serve.rig import TOKEN, serving
from tests.standins.openai import Chat, ChatServer

PRICES = {"acme-1": {"input": 2, "output": 8}}


@pytest.fixture(autouse=True)
def _token(monkeypatch):
    monkeypatch.setenv("LEASH_TOKEN", TOKEN)


def written(tool, /, **arguments):
    return f"<tool_call>{json.dumps({'name': tool, 'arguments': arguments})}</tool_call>"


def native(tool, /, **arguments):
    call = {"id": "c", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return Chat(None, "tool_calls", message={"tool_calls": [call]})


async def test_the_openai_example_is_one_judged_conversation(tmp_path, capsys):
    models = {"weak": Model("Oslo.", ("Bergen.", RISKY)), "strong": Model("Stockholm.")}
    async with serving(tmp_path, endpoint="gateway", **models) as served:
        await asyncio.to_thread(gateway_openai.main, served.url)
    assert capsys.readouterr().out == "weak: Oslo.\nstrong: Stockholm.\n"
    assert [record.score for record in served.run.records()] == [1]


async def test_the_smolagents_example_is_saved_by_a_handoff(tmp_path):
    weak = Model(written("look"), (written("click", name="sounds"), RISKY))
    replies = native("click", name="dark mode"), native("final_answer", answer="Done.")
    with ChatServer(*replies) as upstream:
        models = {"weak": weak, "strong": strong.load(upstream.settings())}
        async with serving(tmp_path, endpoint="gateway", prices=PRICES, **models) as served:
            assert await asyncio.to_thread(gateway_smolagents.main, served.url) == 1

    (record,) = served.run.records()
    assert [acted.actor for acted in record.of(events.Acted)] == ["weak", "strong", "strong"]
    assert record.score == 1 and upstream.requests[0]["tool_choice"] == "required"


async def test_smolagents_is_recognised_by_its_base_url_alone_through_its_errors(tmp_path):
    mistakes = written("click", name="nothing"), "I forgot to call a tool."
    weak = Model(written("look"), *mistakes, written("final_answer", answer="No."))
    async with serving(tmp_path, "weak", weak=weak) as served:
        agent = gateway_smolagents.new_agent(served.url, {"sounds": True})
        assert await asyncio.to_thread(agent.run, "Try.") == "No."
    (record,) = served.run.records()
    assert len(record.of(events.Acted)) == 4 and record.ended and record.score is None
