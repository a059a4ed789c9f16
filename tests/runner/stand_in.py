"""A model that waits and then picks a valid reply at random, the same one in any process."""

import asyncio
import random
from dataclasses import dataclass

import numpy as np

from leash import dialects
from leash.models.weak_model import WeakModel
from leash.prompt import Generation, Usage


@dataclass(frozen=True)
class Waiting:
    wait_s: float = 0.0
    stamp = {"model": "stand-in"}  # noqa: RUF012

    def as_weak(self):
        return WeakModel(self, dialects.get("dom"))

    def session(self):
        return self

    async def generate(self, prompt, *, high_effort=False):
        await asyncio.sleep(self.wait_s)
        return await self.feed(prompt, random.Random(prompt.text).choice(prompt.choices))

    async def feed(self, prompt, reply=""):
        state = np.frombuffer(random.Random(prompt.text + reply).randbytes(576), np.uint8)
        usage = Usage(provider="local", model="stand-in", output_tokens=len(reply))
        return Generation(reply, usage, state.astype(np.float32), logprob=-1.0, entropy=1.0)

    def ceiling(self, prompt):
        return None

    async def aclose(self):
        pass
