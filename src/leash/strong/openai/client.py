"""Creates an OpenAI SDK client that never sends OpenAI's credentials to another server."""

import openai

from leash.strong.api_client import SDK_TIMEOUT, ApiClient, Json, ambient_headers
from leash.strong.settings import StrongSettings


def connect(settings: StrongSettings) -> ApiClient:
    key = settings.read_key()
    client = openai.AsyncOpenAI(
        api_key=key or "none",  # Without one, the SDK would reach for OPENAI_API_KEY.
        base_url=settings.url,
        timeout=SDK_TIMEOUT,
    )
    headers: Json = dict.fromkeys(ambient_headers("OPENAI", settings), openai.omit)
    headers["Authorization"] = f"Bearer {key}" if key else openai.omit
    return ApiClient(settings, client, openai.OpenAIError, key, headers)
