"""The HTTP client for `leash serve`."""

import http.client
import json
import os
import time
import urllib.error
import urllib.request
from typing import Any

DEFAULT_URL = "http://127.0.0.1:8400/v1"
WAITS_S = (0.5, 2, 8, 30)
TIMEOUT_S = 1800

Json = dict[str, Any]


class ServerError(Exception):
    """A request failed. `status` is the HTTP status, or None if the server was not reached."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Client:
    """A JSON client that retries, which is safe because every request can be repeated."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._url = (url or os.environ.get("LEASH_URL") or DEFAULT_URL).rstrip("/")
        self._token = (token or os.environ.get("LEASH_TOKEN", "")).strip()
        if not self._token:
            raise ServerError("Set LEASH_TOKEN to the token of `leash serve`.")
        # OSWorld machines often have a proxy set, which must get neither token nor screen.
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(self, path: str, body: Json | None = None) -> Json:
        for wait_s in WAITS_S:
            try:
                return self._once(path, body)
            except ServerError as error:
                if error.status not in (None, 429, 504):
                    raise
            time.sleep(wait_s)
        return self._once(path, body)

    def _once(self, path: str, body: Json | None) -> Json:
        content = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self._url.removesuffix('/v1')}/v1{path}", content)
        request.add_header("Content-Type", "application/json")
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with self._opener.open(request, timeout=TIMEOUT_S) as response:
                return dict(json.load(response))
        except urllib.error.HTTPError as error:
            detail = error.read(2000).decode(errors="replace")
            raise ServerError(f"leash answered {error.code}: {detail}", error.code) from None
        except (OSError, http.client.HTTPException) as error:
            raise ServerError(
                f"Cannot reach {self._url}: {error}. Start `leash serve`, or set LEASH_URL."
            ) from error
