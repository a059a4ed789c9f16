"""A real Runner on scripted parts, with a strong model that charges."""

import asyncio
from dataclasses import replace

from leash.config import parse_config
from leash.prompt import Usage
from leash.runner import Runner
from leash.tasks import Task
from tests import scripted

CONFIG = {
    "weak": {"model": "scripted", "dialect": "dom"},
    "strong": {"provider": "anthropic", "model": "acme-1"},
    "prices": {"acme-1": {"input": 1000.0, "output": 0.0}},
}
"""With `Paid`, a request costs 10 cents and could cost 20."""


def tasks(count):
    return [Task(id=f"t{i}", instruction=f"Win {i}.") for i in range(count)]


class Paid(scripted.Model):
    def __init__(self, *replies, wait_s=0.001, provider="anthropic"):
        super().__init__(*replies)
        self.wait_s, self.answered = wait_s, 0
        self.usage = Usage(provider=provider, model="acme-1", input_tokens=100)

    def session(self):
        return _PaidSession(self, super().session())

    text_model = session


class _PaidSession:
    def __init__(self, model, script):
        self.model, self.script = model, script

    async def generate(self, prompt, *, high_effort=False):
        generation = await self.script.generate(prompt)
        await asyncio.sleep(self.model.wait_s)
        self.model.answered += 1
        return replace(generation, usage=self.model.usage)

    def ceiling(self, prompt):
        return self.model.usage.model_copy(update={"input_tokens": 200})


class Rig:
    def __init__(self, out):
        self.out = out
        self.weak = scripted.Model('click "a"', 'click "win"')
        self.strong = Paid('click "b"', 'click "win"')
        self.host = scripted.Buttons()

    @property
    def parts(self):
        return {"environment": self.host, "weak": self.weak.as_weak(), "strong": self.strong}

    def runner(self, workers=1, **sections):
        config = parse_config(CONFIG | sections)
        return Runner(config, self.out, workers=workers, retry=True, **self.parts)

    async def play(self, spec, tasks, workers=1, /, **sections):
        async with self.runner(workers, **sections) as runner:
            return await runner.play(spec, tasks)
