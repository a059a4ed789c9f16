"""How a chat request appears to the loop, as an observation, and in the event log."""

import hashlib
from dataclasses import dataclass

from leash import events
from leash.observation import Element, Observation, Screenshot
from leash.prompt import Image, Prompt
from leash.protocols import EventSink
from leash.serve.gateway.dialect import PendingPrompt, text_of

LOGGED_CHARACTERS = 20_000


def observe(prompt: Prompt) -> Observation:
    """An observation with a digest of the newest message, so that the loop holds no content."""
    text, screenshot = _newest(prompt)
    shown = repr((text, screenshot.digest if screenshot else None))
    signature = hashlib.sha256(shown.encode()).hexdigest()[:16]
    screen = screenshot.size if screenshot else (1, 1)
    return Observation(instruction="", screen=screen, signature=signature)


@dataclass(frozen=True)
class ConversationSink:
    """An event sink that adds the prompt's hash and each request's newest message to the log."""

    pending: PendingPrompt
    prompt_hash: str
    sink: EventSink

    def append(self, event: events.Event) -> None:
        if isinstance(event, events.Started):
            event = event.model_copy(update={"client_prompt": self.prompt_hash})
        elif isinstance(event, events.Observed) and self.pending.prompt and not event.done:
            text, screenshot = _newest(self.pending.prompt)
            blob = self.store(screenshot.content, screenshot.format) if screenshot else None
            elements = (Element(role="text", name=text),)
            event = event.model_copy(update={"screenshot": blob, "elements": elements})
        self.sink.append(event)

    def store(self, content: bytes, suffix: str) -> str:
        return self.sink.store(content, suffix)


def _newest(prompt: Prompt) -> tuple[str, Screenshot | None]:
    """The end of the last message's text, and its last image."""
    message = prompt.messages[-1]
    images = [part.screenshot for part in message.parts if isinstance(part, Image)]
    return text_of([message])[-LOGGED_CHARACTERS:], images[-1] if images else None
