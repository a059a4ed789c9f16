"""vLLM 0.36.0's /inference/v1/generate, with its ExampleHiddenStatesConnector."""

import fcntl
import threading
from pathlib import Path

import torch
from safetensors.torch import save_file

from tests.standins.engine import EngineStandIn, only
from tests.standins.server import Status, require

WRITE_DELAY_S = 0.01


class VllmServer(EngineStandIn):
    provider = "vllm"
    path = "/inference/v1/generate"

    def __init__(
        self, tiny, storage, *, layer=-1, dtype=torch.float32, scale_out=True, named=None, **options
    ):
        """No `storage` means no connector. `named` changes the path that the client is told."""
        super().__init__(tiny, **options)
        self.storage, self.layer, self.dtype, self.scale_out = storage, layer, dtype, scale_out
        self.named = named or str

    def generate(self, body):
        if not self.scale_out:
            return Status(403, "Scale-out endpoints are disabled.")
        only(body, "request_id token_ids content_parts sampling_params kv_transfer_params")
        sampling, parts = body["sampling_params"], body.get("content_parts") or []
        only(
            sampling,
            "temperature max_tokens logprobs logprob_token_ids prompt_logprobs "
            "prompt_logprob_start skip_reading_prefix_cache",
        )
        require(sampling.get("temperature", 1) == 0, "this stand-in is greedy")
        require(sampling["max_tokens"] >= 1, "max_tokens must be at least 1")
        require(all(part["type"] == "image_url" for part in parts), "unsupported part")
        offered = sampling.get("logprob_token_ids") or []
        require(len(offered) <= 256, "too many logprob_token_ids")
        require(not offered or sampling.get("logprobs") in (None, len(offered)), "wrong logprobs")
        scored, start = "prompt_logprobs" in sampling, sampling.get("prompt_logprob_start", 0)
        require(scored or not start, "prompt_logprob_start requires prompt_logprobs")
        skips_cache = sampling.get("skip_reading_prefix_cache", scored)
        most_cached = 0 if skips_cache else start if scored else None
        urls = [part["url"] for part in parts]
        run = self.run(body["token_ids"], urls, sampling["max_tokens"], most_cached=most_cached)
        rows, count = self.logprobs(run), run.prompt_tokens
        choice = {"index": 0, "token_ids": run.output, "logprobs": None, "stop_reason": None}
        choice["finish_reason"] = "length" if run.finish == "length" else "stop"
        if sampling.get("logprobs") is not None:
            steps = zip(rows[count - 1 :], run.output, strict=True)
            choice["logprobs"] = {"content": [_step(row, token, offered) for row, token in steps]}
        return {
            "choices": [choice],
            "usage": {
                "prompt_tokens": count,
                "completion_tokens": len(run.output),
                "total_tokens": count + len(run.output),
                "prompt_tokens_details": {"cached_tokens": run.cached_tokens},
            },
            "prompt_logprobs": _prompt_logprobs(rows, body["token_ids"], start, count)
            if scored
            else None,
            "kv_transfer_params": self.storage and self._save(run, body),
        }

    def _save(self, run, body):
        """The answer leaves before the file is written, and only the lock says when it is."""
        whole = (body.get("kv_transfer_params") or {}).get("include_output_tokens")
        states = self.spoil(run.layers[self.layer][: None if whole else run.prompt_tokens])
        tensors = {
            "hidden_states": states[:, None].to(self.dtype).contiguous(),
            "token_ids": torch.zeros(len(states), dtype=torch.long),
        }
        path = self.storage / f"generate-tokens-{body['request_id']}-5f3a9c01.safetensors"
        lock = Path(f"{path}.lock").open("w")  # noqa: SIM115
        fcntl.flock(lock, fcntl.LOCK_EX)

        def write():
            with lock:
                save_file(tensors, path)

        threading.Timer(WRITE_DELAY_S, write).start()
        return {"hidden_states_path": self.named(path)}


def _step(row, token, offered):
    top = [{"token_id": t, "logprob": float(row[t])} for t in dict.fromkeys([token, *offered])]
    return top[0] | {"top_logprobs": top}


def _prompt_logprobs(rows, tokens, start, count):
    scored = zip(rows[start : count - 1], tokens[len(tokens) - (count - 1 - start) :], strict=True)
    return [None] * (start + 1) + [{str(t): {"logprob": float(row[t])}} for row, t in scored]
