"""The expert behind a Chat Completions endpoint on loopback, with usage as a provider counts it."""

import json
import threading
import time
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate, takewhile

from benchmarks.office.expert.agent import next_action

MODEL = "scripted-expert"
LEAST_CACHED_TOKENS = 1024
"""Providers cache no shorter prefix."""
CACHE_LINES = 100_000


class PromptCache:
    """Counts a prompt's tokens, and those in the longest run of whole lines that was sent before.

    An episode's lines are forgotten when it ends. Otherwise a strategy that runs later would get
    its prompts from the cache of one that ran earlier, and look cheaper than it is.
    """

    def __init__(self, count_tokens):
        self._count_tokens = lru_cache(maxsize=4096)(count_tokens)
        self._prefixes = {}
        self._lock = threading.Lock()

    def usage(self, prompt, reply):
        lines = prompt.splitlines(keepends=True)
        prefixes = list(accumulate(lines, lambda so_far, line: hash((so_far, line)), initial=0))[1:]
        totals = list(accumulate(map(self._count_tokens, lines)))
        with self._lock:
            cached = [0, *totals][len(list(takewhile(self._prefixes.__contains__, prefixes)))]
            self._prefixes.update(dict.fromkeys(prefixes))
            if reply.startswith(("done", "fail")):
                task = max(i for i, line in enumerate(lines) if line.startswith("Task: "))
                for key in prefixes[task:]:
                    del self._prefixes[key]
            while len(self._prefixes) > CACHE_LINES:
                del self._prefixes[next(iter(self._prefixes))]
        written = self._count_tokens(reply)
        return {
            "prompt_tokens": totals[-1],
            "completion_tokens": written,
            "total_tokens": totals[-1] + written,
            "prompt_tokens_details": {"cached_tokens": cached * (cached >= LEAST_CACHED_TOKENS)},
        }


class ExpertServer(ThreadingHTTPServer):
    def __init__(self, port, count_tokens, latency_s=0.0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.cache, self.latency_s = PromptCache(count_tokens), latency_s


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path != "/v1/chat/completions":
            return self._refuse(404, "Only /v1/chat/completions is served.")
        try:
            request = json.loads(body)
            texts = [message["content"] for message in request["messages"]]
            prompt, log = "\n".join(texts), texts[-1]
        except (ValueError, LookupError, TypeError):
            return self._refuse(400, "Send `messages` whose content is text.")
        if request.get("model") != MODEL:
            return self._refuse(404, f"The only model here is {MODEL}.")
        if not ("Task: " in log and "Page: " in log):
            return self._refuse(400, "The scripted expert reads only the dom dialect.")
        reply = next_action(log)
        time.sleep(self.server.latency_s)
        message = {"role": "assistant", "content": reply}
        completion = {
            "id": "chatcmpl-scripted",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": MODEL,
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": self.server.cache.usage(prompt, reply),
        }
        return self._send(200, completion)

    def do_GET(self):
        if self.path != "/v1/models":
            return self._refuse(404, "Only /v1/models is served.")
        model = {"id": MODEL, "object": "model", "owned_by": "office"}
        return self._send(200, {"object": "list", "data": [model]})

    def _refuse(self, status, message):
        self._send(status, {"error": {"message": message, "type": "invalid_request_error"}})

    def _send(self, status, answer):
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_request(self, *_):
        """A line for each step would bury leash's own output."""
