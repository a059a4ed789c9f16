"""Which conversation a request belongs to, when its client does not say.

Taking one client for another would share their gate and spoil a label, while missing a link only
starts a new conversation. So a request continues a conversation on proof alone:

- it ends on a tool-call id that was issued in that conversation's latest reply; or
- it repeats that reply's text, holds nothing before it that the conversation has not seen, and
  no conversation with another history could say the same.
"""

import hashlib
import re
import secrets
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from leash.prompt import Image, Message
from leash.serve.gateway.dialect import text_of
from leash.serve.gateway.request import ChatRequest

REMEMBERED = 10_000

_CALL_ID = re.compile(r"call_leash[0-9a-f]{24}")


def new_call_id() -> str:
    return f"call_leash{secrets.token_hex(12)}"


@dataclass(frozen=True)
class RequestFingerprint:
    request: ChatRequest
    messages: Sequence[Message]

    @cached_property
    def text(self) -> str:
        return text_of(self.messages)

    @cached_property
    def call_id(self) -> str | None:
        """The last id of ours. Some agents quote it in a message's text."""
        for raw, message in zip(self.request.messages[::-1], self.messages[::-1], strict=True):
            ids = [*(call.id for call in raw.tool_calls or ()), raw.tool_call_id or ""]
            if found := _CALL_ID.findall(" ".join([text_of([message]), *ids])):
                return str(found[-1])
        return None

    @cached_property
    def marks(self) -> list[list[bytes]]:
        """A digest of each part of each message."""
        return [[_mark(part) for part in m.parts if part != ""] for m in self.messages]

    @cached_property
    def echo(self) -> int:
        """Where the last reply stands among the messages; 0 if nothing came before one."""
        return max((i for i, m in enumerate(self.messages) if m.role == "assistant"), default=0)

    @cached_property
    def digest(self) -> bytes:
        settings = self.request.model_dump_json(exclude={"messages"})
        return _mark(repr((settings, self.marks, self.call_id)))


@dataclass(eq=False)
class _KnownConversation:
    name: str
    seen: set[bytes] = field(default_factory=set)
    """Every part of every request and reply so far."""
    reply: bytes = b""
    call_ids: tuple[str, ...] = ()
    anchor: str | None = None
    """The id that the latest request ended on."""
    text: tuple[int, bytes] = (0, b"")
    """The length and digest of the latest request's text."""
    request: bytes = b""
    messages: bytes = b""
    history: bytes = b""

    @property
    def keys(self) -> set[str | bytes]:
        return set(filter(None, (self.reply, self.anchor, self.request, *self.call_ids)))


class ConversationMatcher:
    def __init__(self) -> None:
        self._memories: OrderedDict[str, _KnownConversation] = OrderedDict()
        self._index: dict[str | bytes, dict[_KnownConversation, None]] = {}

    def name(self, clues: RequestFingerprint, *, retry: bool) -> str | None:
        """`retry` is the client's word that it has sent this very request before."""
        memory = self._by_call(clues) or self._by_echo(clues)
        # Strangers may well open with the same request, so a first one proves nothing.
        if not memory and retry and clues.echo:
            memory = self._only(self._index.get(clues.digest, ()))
        return memory.name if memory else None

    def asked(self, name: str, clues: RequestFingerprint) -> None:
        """Until the reply comes, no other request can continue the conversation by the last."""
        memory = self._take(name)
        memory.seen.update(mark for marks in clues.marks for mark in marks)
        memory.reply, memory.call_ids, memory.anchor = b"", (), clues.call_id
        memory.text = len(clues.text), _mark(clues.text, exact=True)
        memory.request, memory.messages = clues.digest, _mark(repr(clues.marks))
        memory.history = _mark(repr((memory.history, clues.digest)))
        self._file(memory)

    def answered(self, name: str, text: str, call_ids: Iterable[str]) -> None:
        memory = self._take(name)
        memory.reply, memory.call_ids = _mark(text), tuple(call_ids)
        memory.seen.add(memory.reply)
        self._file(memory)

    def forget(self, name: str) -> None:
        self._take(name)

    def _by_call(self, clues: RequestFingerprint) -> _KnownConversation | None:
        for memory in self._index.get(clues.call_id or "", ()):
            if clues.call_id in memory.call_ids:
                return memory
            # The client threw the latest reply away and added to its request, say an error.
            length, digest = memory.text
            if len(clues.text) > length and _mark(clues.text[:length], exact=True) == digest:
                return memory
        return None

    def _by_echo(self, clues: RequestFingerprint) -> _KnownConversation | None:
        if not clues.echo:
            return None
        reply = _mark(text_of([clues.messages[clues.echo]]))
        before = {mark for marks in clues.marks[: clues.echo] for mark in marks}
        fitting = [m for m in self._index.get(reply, ()) if not m.call_ids and before <= m.seen]
        unabridged = _mark(repr(clues.marks[: clues.echo]))
        return self._only([m for m in fitting if m.messages == unabridged] or fitting)

    @staticmethod
    def _only(candidates: Iterable[_KnownConversation]) -> _KnownConversation | None:
        """Twins with one and the same history can stand in for each other. The newest does."""
        memories = list(candidates)
        return memories[-1] if len({memory.history for memory in memories}) == 1 else None

    def _take(self, name: str) -> _KnownConversation:
        memory = self._memories.pop(name, None) or _KnownConversation(name)
        for key in memory.keys:
            del self._index[key][memory]
            if not self._index[key]:
                del self._index[key]
        return memory

    def _file(self, memory: _KnownConversation) -> None:
        self._memories[memory.name] = memory
        for key in memory.keys:
            self._index.setdefault(key, {})[memory] = None
        if len(self._memories) > REMEMBERED:
            self._take(next(iter(self._memories)))


def _mark(part: str | Image, *, exact: bool = False) -> bytes:
    text = part.screenshot.digest if isinstance(part, Image) else part if exact else part.strip()
    return hashlib.blake2b(text.encode(), digest_size=12).digest()
