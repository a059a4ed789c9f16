"""The strong model with the client's prompt in place of its own computer tool."""

from dataclasses import dataclass, replace

from leash.prompt import Generation, Prompt, Usage
from leash.protocols import Meter, StrongAgent, StrongProvider, TextModel
from leash.serve.gateway import tools
from leash.serve.gateway.dialect import PassThrough
from leash.serve.gateway.request import Function
from leash.strong.text_agent import TextAgent


@dataclass(frozen=True)
class GatewayProvider:
    provider: StrongProvider

    def agent(self, meter: Meter) -> StrongAgent:
        return TextAgent(self.text_model(), PassThrough(stops=False), meter)

    def text_model(self) -> TextModel:
        return _ToolCallsAsText(self.provider.text_model())

    async def aclose(self) -> None:
        """The crew closes the provider."""


@dataclass(frozen=True)
class _ToolCallsAsText:
    """Writes native tool calls into the text, where the log and the shadow can read them."""

    model: TextModel

    async def generate(self, prompt: Prompt, *, high_effort: bool = False) -> Generation:
        reply = await self.model.generate(prompt, high_effort=high_effort)
        calls = (tools.written(Function(name=name, arguments=given)) for name, given in reply.calls)
        return replace(reply, text="\n".join(filter(None, [reply.text, *calls])), calls=())

    def ceiling(self, prompt: Prompt) -> Usage | None:
        return self.model.ceiling(prompt)
