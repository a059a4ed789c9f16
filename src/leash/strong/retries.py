"""Decides which failed requests to retry, and how long to wait first."""

import random
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx2


def is_transient(response: httpx2.Response | None) -> bool:
    """Whether a retry may succeed, by the providers' own rules. None means no connection."""
    if response is None:
        return True
    if (hint := response.headers.get("x-should-retry")) in ("true", "false"):
        return hint == "true"
    return response.status_code in (408, 409, 429) or response.status_code >= 500


def wait_s(response: httpx2.Response | None, backoff_s: float) -> float:
    """What the server asks for, or else the backoff with jitter."""
    requested_s = _retry_after_s(response.headers) if response is not None else 0
    return requested_s if requested_s > 0 else backoff_s * random.uniform(0.75, 1)


def _retry_after_s(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return 0
