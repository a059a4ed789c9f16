"""The gateway's strong agent, which gets the client's prompt and no computer tool."""

from dataclasses import dataclass, replace

from leash.prompt import Generation, Prompt, Usage
from leash.protocols import Meter, StrongAgent, StrongProvider, TextModel
from leash.serve.gateway import tools
from leash.serve.gateway.dialect import PassThrough, PendingPrompt
from leash.serve.gateway.request import Function
from leash.strong.text_agent import TextAgent


@dataclass(frozen=True)
class GatewayProvider:
    """A strong provider whose agent answers one conversation's pending prompt."""

    provider: StrongProvider
    pending: PendingPrompt

    def agent(self, meter: Meter) -> StrongAgent:
        return TextAgent(self.text_model(), PassThrough(self.pending, stops=False), meter)

    def text_model(self) -> TextModel:
        return _ToolCallsAsText(self.provider.text_model())

    async def aclose(self) -> None:
        """Do nothing, since the `ModelLoader` closes the wrapped provider."""


@dataclass(frozen=True)
class _ToolCallsAsText:
    """A model whose native tool calls are written into its text, for the log and the shadow."""

    model: TextModel

    async def generate(self, prompt: Prompt, *, high_effort: bool = False) -> Generation:
        reply = await self.model.generate(prompt, high_effort=high_effort)
        calls = (tools.write(Function(name=name, arguments=text)) for name, text in reply.calls)
        return replace(reply, text="\n".join(filter(None, [reply.text, *calls])), calls=())

    def ceiling(self, prompt: Prompt) -> Usage | None:
        return self.model.ceiling(prompt)
