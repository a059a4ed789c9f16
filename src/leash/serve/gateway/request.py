"""A Chat Completions request. Fields that leash does not read are kept for the strong model."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

from leash.serve.schema import WHOLE, Id

MAX_MESSAGES = 20_000


class _Open(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True)


class TextPart(_Open):
    type: Literal["text"]
    text: str


class ImageUrl(_Open):
    url: str = Field(
        description="A base64 data URL. No other kind is fetched.",
        json_schema_extra={"pattern": "^data:"},
    )


class ImagePart(_Open):
    type: Literal["image_url"]
    image_url: ImageUrl


class Function(_Open):
    name: str
    arguments: str = "{}"


class ToolCall(_Open):
    id: str = ""
    type: Literal["function"] = "function"
    function: Function


Parts = list[Annotated[TextPart | ImagePart, Field(discriminator="type")]]
# Told apart first, or a fault in one part would also be reported as "should be a string".
Content = Annotated[
    Annotated[str, Tag("text")] | Annotated[Parts, Tag("parts")],
    Discriminator(lambda content: "parts" if isinstance(content, list) else "text"),
]


class ChatMessage(_Open):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Content | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None


class FunctionSpec(_Open):
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None


class Tool(_Open):
    type: Literal["function"]
    function: FunctionSpec


class ResponseFormat(_Open):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: dict[str, Any] | None = None


class StreamOptions(_Open):
    include_usage: bool | None = None


class Metadata(_Open):
    leash_conversation: Id | None = Field(None, description="As the X-Leash-Conversation header.")


Stop = Annotated[str, Field(min_length=1)]
Tokens = Annotated[int, Field(ge=1, le=1_000_000), WHOLE]


class ChatRequest(_Open):
    model: str = Field("", description="Ignored: the config names the models.")
    messages: list[ChatMessage] = Field(min_length=1, max_length=MAX_MESSAGES)
    tools: list[Tool] | None = None
    tool_choice: Literal["none", "auto", "required"] | Tool | None = None
    parallel_tool_calls: bool | None = None
    response_format: ResponseFormat | None = None
    max_tokens: Tokens | None = None
    max_completion_tokens: Tokens | None = None
    stop: Stop | Annotated[list[Stop], Field(max_length=16)] | None = None
    n: Annotated[Literal[1], WHOLE] | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    metadata: Metadata | None = None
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

    def native(self) -> dict[str, Any]:
        """What the strong model's server gets.

        Only fields of known effect pass. Others can name further models or paid tools, which
        the spending caps would not see, or URLs for that server to fetch.
        """
        return self.model_dump(include=_PASSED_ON, exclude_unset=True)


_PASSED_ON = {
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
