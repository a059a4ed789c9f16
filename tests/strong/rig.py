"""One way to script every provider, and a screen that records what is done to it."""

import io
import json
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

import PIL.Image
import pytest

from leash import strong
from leash.ledger import Ledger
from leash.observation import Observation, Screenshot
from leash.strategies.base import Strategy
from leash.transcript import Transcript
from tests.scripted import MemorySink, play
from tests.standins import anthropic, openai
from tests.standins.server import find

SCREEN = (1000, 500)


def png(size=SCREEN, shade=128):
    buffer = io.BytesIO()
    PIL.Image.new("L", size, shade).save(buffer, "PNG", compress_level=1)
    return Screenshot(buffer.getvalue())


def images(request):
    return find(request, "image", "input_image", "computer_screenshot", "image_url")


def words(value):
    return "\n".join(block["text"] for block in find(value, "text", "input_text"))


def qwen(action, **arguments):
    call = {"name": "computer_use", "arguments": {"action": action, **arguments}}
    return f"Action: Next.\n<tool_call>\n{json.dumps(call)}\n</tool_call>"


@dataclass(frozen=True)
class Claude:
    model: str = "claude-opus-5"
    done, section = "Done.", {}

    def server(self, *replies, **more):
        return anthropic.AnthropicServer(*replies, model=self.model, **more)

    def click(self, x, y, screen=SCREEN):
        return anthropic.act(anthropic.click(x, y))

    def type(self, text):
        return anthropic.act(("type", {"text": text}))

    cut_off = anthropic.act(("type", {"text": "Dear Sa"}), stop="max_tokens")
    refusal = anthropic.act(anthropic.click(1, 1), stop="refusal")


@dataclass(frozen=True)
class Gpt:
    model: str = "gpt-6-sol"
    done, section = "Done.", {}

    def server(self, *replies, **more):
        return openai.ResponsesServer(*replies, model=self.model, **more)

    def click(self, x, y, screen=SCREEN):
        return openai.act(openai.click(x, y))

    def type(self, text):
        return openai.act({"type": "type", "text": text})

    cut_off = openai.act(
        {"type": "type", "text": "Dear Sa"}, status="incomplete", reason="max_output_tokens"
    )
    refusal = openai.Response(refusal="I cannot help with that.")


@dataclass(frozen=True)
class Compatible:
    model: str = "acme-1"
    done, section = qwen("terminate", status="success"), {"dialect": "qwen3-vl"}

    def server(self, *replies, **more):
        return openai.ChatServer(*replies, model=self.model, **more)

    def click(self, x, y, screen=SCREEN):
        grid = [round(1000 * x / screen[0]), round(1000 * y / screen[1])]
        return qwen("left_click", coordinate=grid)

    def type(self, text):
        return qwen("type", text=text)

    cut_off = openai.Chat(qwen("type", text="Dear Sa"), finish="length")
    refusal = openai.Chat(None, message={"refusal": "I cannot help with that."})


def _each(*kinds):
    return pytest.mark.parametrize("kind", kinds, ids=lambda kind: kind.model)


each_provider = _each(Claude(), Gpt(), Compatible())
each_tool = _each(Claude(), Gpt())
each_model = _each(*map(Claude, anthropic.MODELS), *map(Gpt, ("gpt-6-sol", "gpt-5.4")))


class FakeDesktop:
    """A host whose screen changes with every turn, and which refuses to type "boom"."""

    def __init__(self, screen=SCREEN, screenshot=None):
        self.screen, self.screenshot = screen, screenshot
        self.ran, self.turns = [], 0

    @asynccontextmanager
    async def open(self, task):
        yield self

    async def reset(self):
        return await self.step([])

    async def step(self, actions):
        self.turns += 1
        executed, error = 0, None
        for action in actions:
            if getattr(action, "text", "") == "boom":
                error = "The keyboard is jammed."
                break
            self.ran.append(action)
            executed += 1
        return Observation(
            instruction="Tidy the desk.",
            screen=self.screen,
            screenshot=self.screenshot or png(self.screen, self.turns),
            executed=executed,
            error=error,
        )

    async def score(self):
        return 1.0

    @property
    def kinds(self):
        return [action.kind for action in self.ran]


async def run(server, host, *, approve=None, steps=30, **settings):
    """The strong agent alone, through the real loop."""
    async with aclosing(strong.load(server.settings(**settings), approve=approve)) as provider:
        return await play(Strategy("strong"), strong=provider, host=host, strong_steps=steps)


class StrictMeter:
    """Fails any request that uses more than its ceiling."""

    def __init__(self, ledger=None):
        self.usages = []
        self._meter = (ledger or Ledger()).meter(MemorySink())

    async def pay(self, role, request, ceiling=None):
        reply = await self._meter.pay(role, request, ceiling)
        for count in ("input_tokens", "cache_write_tokens", "output_tokens"):
            assert getattr(reply.usage, count) <= getattr(ceiling, count)
        self.usages.append(reply.usage)
        return reply


class Session:
    """An agent and a desktop, stepped by hand."""

    def __init__(self, agent, desktop, transcript, meter):
        self.agent, self.desktop, self.transcript, self.meter = agent, desktop, transcript, meter

    async def propose(self):
        return await self.agent.propose(self.transcript)

    async def step(self, turn=None):
        turn = turn or await self.propose()
        self.transcript = self.transcript.after(turn, await self.desktop.step(turn.actions))
        return turn


@asynccontextmanager
async def session(server, desktop=None, *, approve=None, **settings):
    desktop, meter = desktop or FakeDesktop(), StrictMeter()
    async with aclosing(strong.load(server.settings(**settings), approve=approve)) as provider:
        yield Session(provider.agent(meter), desktop, Transcript(await desktop.reset()), meter)
