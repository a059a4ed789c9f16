"""The HTTP routes of the gateway."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response
from openai.types.chat import ChatCompletion

from leash.serve.auth import StrictRoute
from leash.serve.gateway.completion import as_stream
from leash.serve.gateway.conversations import Conversations
from leash.serve.gateway.dialect import read_messages
from leash.serve.gateway.matcher import RequestFingerprint
from leash.serve.gateway.request import ChatRequest
from leash.serve.schema import ID_PATTERN, Id, OutcomeRequest, StatusResponse
from leash.serve.session import ClientOutcome
from leash.serve.session_manager import SessionManager

SMALL_BODY_BYTES = 100_000
"""Up to this size, reading a request is quicker than handing it to a thread."""


def router(sessions: SessionManager) -> APIRouter:
    routes = APIRouter(prefix="/v1", route_class=StrictRoute)
    conversations = Conversations(sessions)

    @routes.post(
        "/chat/completions",
        response_model=ChatCompletion,
        responses={200: {"content": {"text/event-stream": {}}}},
    )
    async def complete(
        body: ChatRequest,
        request: Request,
        x_leash_conversation: Annotated[str | None, Header(pattern=ID_PATTERN)] = None,
    ) -> Response:
        """Get a chat completion: from the weak model until the gate fires, then the strong one."""
        limit = sessions.settings.max_image_megapixels
        if len(await request.body()) < SMALL_BODY_BYTES and b"data:" not in await request.body():
            messages = read_messages(body, limit)
        else:
            messages = await asyncio.to_thread(read_messages, body, limit)
        reply = await conversations.answer(
            RequestFingerprint(body, messages),
            x_leash_conversation or (body.metadata.leash_conversation if body.metadata else None),
            retry=request.headers.get("x-stainless-retry-count", "0") != "0",
            key=request.headers.get("idempotency-key"),
        )
        if not body.stream:
            content = reply.completion.model_dump_json(exclude_unset=True)
            return Response(content, headers=reply.headers, media_type="application/json")
        with_usage = bool(body.stream_options and body.stream_options.include_usage)
        stream = as_stream(reply.completion, with_usage=with_usage)
        return Response(stream, headers=reply.headers, media_type="text/event-stream")

    @routes.post("/conversations/{id}/outcome")
    async def outcome(id: Id, body: OutcomeRequest) -> StatusResponse:
        """Say how a conversation went. Its id is the X-Leash-Conversation of its last reply."""
        return await conversations.report(id, ClientOutcome(body.score, body.origin, body.error))

    @routes.get("/models")
    async def models() -> dict[str, Any]:
        """List the one model, which is named after the strategy."""
        model = {"id": sessions.spec.name, "object": "model", "created": 0, "owned_by": "leash"}
        return {"object": "list", "data": [model]}

    return routes
