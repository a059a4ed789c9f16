"""The body of a Chat Completions request, as far as leash reads and checks it."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

from leash.serve.schema import WHOLE_NUMBER, Id

MAX_MESSAGES = 20_000


class _ExtensibleBody(BaseModel):
    """A model that keeps the fields it does not know, since the strong model may need them."""

    model_config = ConfigDict(extra="allow", strict=True)


class TextPart(_ExtensibleBody):
    """A piece of text in a message."""

    type: Literal["text"]
    text: str


class ImageUrl(_ExtensibleBody):
    """The content of an image, as a data URL."""

    url: str = Field(
        description="A base64 data URL. No other kind is fetched.",
        json_schema_extra={"pattern": "^data:"},
    )


class ImagePart(_ExtensibleBody):
    """An image in a message."""

    type: Literal["image_url"]
    image_url: ImageUrl


class Function(_ExtensibleBody):
    """The function that a tool call names, with its arguments as JSON text."""

    name: str
    arguments: str = "{}"


class ToolCall(_ExtensibleBody):
    """A tool call in an earlier assistant message."""

    id: str = ""
    type: Literal["function"] = "function"
    function: Function


ContentParts = list[Annotated[TextPart | ImagePart, Field(discriminator="type")]]
# Without the discriminator, a fault in one part is also reported as "should be a string".
MessageContent = Annotated[
    Annotated[str, Tag("text")] | Annotated[ContentParts, Tag("parts")],
    Discriminator(lambda content: "parts" if isinstance(content, list) else "text"),
]


class ChatMessage(_ExtensibleBody):
    """One message of the conversation."""

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: MessageContent | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None


class FunctionSpec(_ExtensibleBody):
    """A tool's name and description, and the JSON Schema of its arguments."""

    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None


class Tool(_ExtensibleBody):
    """A tool that the model may call."""

    type: Literal["function"]
    function: FunctionSpec


class ResponseFormat(_ExtensibleBody):
    """Whether the reply should be text or JSON."""

    type: Literal["text", "json_object", "json_schema"]
    json_schema: dict[str, Any] | None = None


class StreamOptions(_ExtensibleBody):
    """Whether a streamed response ends with its usage."""

    include_usage: bool | None = None


class RequestMetadata(_ExtensibleBody):
    """The request's metadata, which can name its conversation."""

    leash_conversation: Id | None = Field(None, description="As the X-Leash-Conversation header.")


StopString = Annotated[str, Field(min_length=1)]
TokenLimit = Annotated[int, Field(ge=1, le=1_000_000), WHOLE_NUMBER]


class ChatRequest(_ExtensibleBody):
    """A Chat Completions request."""

    model: str = Field("", description="Ignored: the config names the models.")
    messages: list[ChatMessage] = Field(min_length=1, max_length=MAX_MESSAGES)
    tools: list[Tool] | None = None
    tool_choice: Literal["none", "auto", "required"] | Tool | None = None
    parallel_tool_calls: bool | None = None
    response_format: ResponseFormat | None = None
    max_tokens: TokenLimit | None = None
    max_completion_tokens: TokenLimit | None = None
    stop: StopString | Annotated[list[StopString], Field(max_length=16)] | None = None
    n: Annotated[Literal[1], WHOLE_NUMBER] | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    metadata: RequestMetadata | None = None
    functions: None = Field(None, description="Not supported: use `tools`.")

    @property
    def stops(self) -> tuple[str, ...]:
        return (self.stop,) if isinstance(self.stop, str) else tuple(self.stop or ())

    @property
    def callable_tools(self) -> list[Tool]:
        return [] if self.tool_choice == "none" else self.tools or []

    @property
    def wants_json(self) -> bool:
        return self.response_format is not None and self.response_format.type != "text"

    def forwarded(self) -> dict[str, Any]:
        """The fields to forward to an OpenAI-compatible strong model.

        Only fields of known effect pass. Others can name further models or paid tools, which
        the spending caps would not see, or URLs for that server to fetch.
        """
        return self.model_dump(include=_FORWARDED, exclude_unset=True)


_FORWARDED = {
    "messages",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "response_format",
    "stop",
    "temperature",
    "top_p",
    "seed",
    "frequency_penalty",
    "presence_penalty",
    "reasoning_effort",
    "verbosity",
    "prompt_cache_key",
}
