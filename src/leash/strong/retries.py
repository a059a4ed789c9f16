"""Which failed requests are worth sending again, and how long to wait first."""

import random
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx2


def is_transient(response: httpx2.Response | None) -> bool:
    """Whether a fault may pass, by the providers' own rules. None stands for no connection."""
    if response is None:
        return True
    if (told := response.headers.get("x-should-retry")) in ("true", "false"):
        return told == "true"
    return response.status_code in (408, 409, 429) or response.status_code >= 500


def wait_s(response: httpx2.Response | None, backoff_s: float) -> float:
    """What the server asks for, or else the backoff with jitter."""
    asked_s = _asked_s(response.headers) if response is not None else 0
    return asked_s if asked_s > 0 else backoff_s * random.uniform(0.75, 1)


def _asked_s(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return 0
