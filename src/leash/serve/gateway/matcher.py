"""Finds the conversation that a request belongs to, when the client does not name one.

Taking one client for another would share their gate and spoil a label, while missing a link only
starts a new conversation. So a request continues a conversation on proof alone:

- it ends on a tool-call id that was issued in that conversation's latest reply; or
- it repeats that reply's text, holds nothing before it that the conversation has not seen, and
  no conversation with another history could say the same.
"""

import hashlib
import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from leash.prompt import Image, Message
from leash.serve.gateway.dialect import text_of
from leash.serve.gateway.request import ChatRequest

MAX_CONVERSATIONS = 10_000

_CALL_ID = re.compile(r"call_leash[0-9a-f]{24}")


def new_call_id() -> str:
    return f"call_leash{secrets.token_hex(12)}"


@dataclass(frozen=True)
class RequestFingerprint:
    """A chat request, with the digests and ids by which it is matched to a conversation."""

    request: ChatRequest
    messages: Sequence[Message]

    @cached_property
    def text(self) -> str:
        return text_of(self.messages)

    @cached_property
    def call_id(self) -> str | None:
        """The last tool-call id that leash issued. Some agents quote it in a message's text."""
        for raw, message in zip(self.request.messages[::-1], self.messages[::-1], strict=True):
            ids = [*(call.id for call in raw.tool_calls or ()), raw.tool_call_id or ""]
            if found := _CALL_ID.findall(" ".join([text_of([message]), *ids])):
                return str(found[-1])
        return None

    @cached_property
    def part_digests(self) -> list[list[bytes]]:
        """A digest of each part of each message."""
        return [[_part_digest(part) for part in m.parts if part != ""] for m in self.messages]

    @cached_property
    def last_reply(self) -> int:
        """The index of the last assistant message, or 0 if there is none."""
        return max((i for i, m in enumerate(self.messages) if m.role == "assistant"), default=0)

    @cached_property
    def digest(self) -> bytes:
        """A digest of the whole request, which a retry shares."""
        settings = self.request.model_dump_json(exclude={"messages"})
        return _digest(repr((settings, self.part_digests, self.call_id)))


@dataclass(eq=False)
class _KnownConversation:
    """What the matcher remembers of a conversation: digests and ids, and no content."""

    name: str
    seen: set[bytes] = field(default_factory=set)
    """The digest of every part of every request and reply so far."""
    reply: bytes = b""
    call_ids: tuple[str, ...] = ()
    """The ids of the tool calls in the latest reply."""
    request_call_id: str | None = None
    """The tool-call id that the latest request ended on."""
    text: tuple[int, bytes] = (0, b"")
    """The length and digest of the latest request's text."""
    request: bytes = b""
    messages: bytes = b""
    history: bytes = b""
    """A digest of all its requests, in order."""

    @property
    def keys(self) -> set[str | bytes]:
        return set(filter(None, (self.reply, self.request_call_id, self.request, *self.call_ids)))


class ConversationMatcher:
    """An index of the most recent unnamed conversations, to match requests against."""

    def __init__(self) -> None:
        self._known: dict[str, _KnownConversation] = {}
        self._index: dict[str | bytes, dict[_KnownConversation, None]] = {}

    def match(self, incoming: RequestFingerprint, *, retry: bool) -> str | None:
        """The name of the request's conversation, if any. `retry` says that it was sent before."""
        known = self._by_call_id(incoming) or self._by_reply(incoming)
        # Two clients can send the same first request, so a retry of one proves nothing.
        if not known and retry and incoming.last_reply:
            known = self._unambiguous(self._index.get(incoming.digest, ()))
        return known.name if known else None

    def record_request(self, name: str, incoming: RequestFingerprint) -> None:
        """Note a request. From now on the previous reply no longer matches this conversation."""
        known = self.remove(name)
        known.seen.update(digest for message in incoming.part_digests for digest in message)
        known.reply, known.call_ids, known.request_call_id = b"", (), incoming.call_id
        known.text = len(incoming.text), _digest(incoming.text)
        known.request, known.messages = incoming.digest, _digest(repr(incoming.part_digests))
        known.history = _digest(repr((known.history, incoming.digest)))
        self._insert(known)

    def record_reply(self, name: str, text: str, call_ids: Iterable[str]) -> None:
        known = self.remove(name)
        known.reply, known.call_ids = _part_digest(text), tuple(call_ids)
        known.seen.add(known.reply)
        self._insert(known)

    def remove(self, name: str) -> _KnownConversation:
        """Take a conversation out of the index and return it, or a new one if it is unknown."""
        known = self._known.pop(name, None) or _KnownConversation(name)
        for key in known.keys:
            del self._index[key][known]
            if not self._index[key]:
                del self._index[key]
        return known

    def _by_call_id(self, incoming: RequestFingerprint) -> _KnownConversation | None:
        for known in self._index.get(incoming.call_id or "", ()):
            if incoming.call_id in known.call_ids:
                return known
            # The client threw the latest reply away and added to its request, say an error.
            length, digest = known.text
            if len(incoming.text) > length and _digest(incoming.text[:length]) == digest:
                return known
        return None

    def _by_reply(self, incoming: RequestFingerprint) -> _KnownConversation | None:
        if not incoming.last_reply:
            return None
        reply = _part_digest(text_of([incoming.messages[incoming.last_reply]]))
        earlier = incoming.part_digests[: incoming.last_reply]
        parts = {digest for message in earlier for digest in message}
        fitting = [c for c in self._index.get(reply, ()) if not c.call_ids and parts <= c.seen]
        whole_history = _digest(repr(earlier))
        return self._unambiguous([c for c in fitting if c.messages == whole_history] or fitting)

    @staticmethod
    def _unambiguous(candidates: Iterable[_KnownConversation]) -> _KnownConversation | None:
        """The newest candidate if all have the same history, which makes them interchangeable."""
        found = list(candidates)
        return found[-1] if len({known.history for known in found}) == 1 else None

    def _insert(self, known: _KnownConversation) -> None:
        self._known[known.name] = known
        for key in known.keys:
            self._index.setdefault(key, {})[known] = None
        if len(self._known) > MAX_CONVERSATIONS:
            self.remove(next(iter(self._known)))


def _part_digest(part: str | Image) -> bytes:
    return _digest(part.screenshot.digest if isinstance(part, Image) else part.strip())


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=12).digest()
