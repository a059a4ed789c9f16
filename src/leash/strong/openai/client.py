"""OpenAI's SDK, kept from passing OpenAI's credentials on to other servers."""

import openai

from leash.strong.endpoint import SDK_TIMEOUT, ApiClient, ambient_headers
from leash.strong.settings import StrongSettings


def connect(settings: StrongSettings) -> ApiClient:
    key = settings.read_key()
    client = openai.AsyncOpenAI(
        api_key=key or "none",  # Without one, the SDK would reach for OPENAI_API_KEY.
        base_url=settings.url,
        timeout=SDK_TIMEOUT,
    )
    headers = dict.fromkeys(ambient_headers("OPENAI", settings), openai.omit)
    authorization = f"Bearer {key}" if key else openai.omit
    return ApiClient(
        settings, client, openai.OpenAIError, key, {**headers, "Authorization": authorization}
    )
