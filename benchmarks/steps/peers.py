"""What the weak step is timed against."""

import asyncio
import socket
import subprocess
import time
from contextlib import asynccontextmanager

import torch
import transformers as hf
from torch.nn.attention import SDPBackend
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from leash import LeashError, models
from leash.models.settings import WeakSettings
from leash.models.tokens import shared_length


class Stock:
    """`generate(output_hidden_states=True)`, made to write leash's reply and then to end."""

    def __init__(self, name, runner):
        kind = hf.AutoModelForImageTextToText if runner.vision_encoder else hf.AutoModelForCausalLM
        self.model = kind.from_pretrained(name, dtype=runner.dtype).to(runner.device)
        self.tokenizer = hf.AutoTokenizer.from_pretrained(name)
        self.processor = runner.vision_encoder and AutoImageProcessor.from_pretrained(
            name, backend="pil"
        )
        self.cache, self.cached = hf.DynamicCache(), ()

    def text_step(self, prompt, reply):
        return self._generate(self.tokenizer.encode(prompt.text), reply)

    def cached_text_step(self, prompt, reply):
        """A careful user's loop, which keeps one cache across steps and episodes."""
        tokens = tuple(self.tokenizer.encode(prompt.text))
        self.cache.crop(shared_length([self.cached, tokens[:-1]]) - len(self.cached))
        self.cached = tokens + reply
        return self._generate(tokens, reply, cache=self.cache)

    def vision_step(self, prompt, given, whole):
        """It is handed the prompt's tokens for free."""
        placeholder, smol = (
            self.model.config.image_token_id,
            self.model.config.model_type == "idefics3",
        )
        tokens = [token if token >= 0 else placeholder for token in given.tokens]
        pixels = [image.pixels() for image in prompt.images]
        sizing = {"do_image_splitting" if smol else "do_resize": False}
        inputs = self.processor(pixels, return_tensors="pt", **sizing)
        if not smol:
            inputs["mm_token_type_ids"] = (torch.tensor([tokens]) == placeholder).long()
        return self._generate(tokens, whole[len(tokens) :], **inputs.to(self.model.device))

    def bytes_per_token(self, context):
        """The weights and cache that one decoding pass cannot avoid reading."""
        decoder = self.model.get_decoder()
        config, weights = decoder.config, [*decoder.layers.parameters(), self.model.lm_head.weight]
        cache = (
            2 * config.num_hidden_layers * config.num_key_value_heads * config.head_dim * context
        )
        return (sum(weight.numel() for weight in weights) + cache) * self.model.dtype.itemsize

    @torch.inference_mode()
    def _generate(self, tokens, reply, **inputs):
        def force(written, scores):
            scores[0, script[written.shape[1] - len(tokens)]] = torch.inf
            return scores

        script = [*reply, self.tokenizer.eos_token_id]
        input_ids = torch.tensor([tokens], device=self.model.device)
        output = self.model.generate(
            input_ids,
            attention_mask=torch.ones_like(input_ids),
            **inputs,
            max_new_tokens=len(script),
            do_sample=False,
            logits_processor=[force],
            output_hidden_states=True,
            return_dict_in_generate=True,
        )
        return output.hidden_states[-1][-1][0, -1].float().cpu().numpy()


def attention_variants(device):
    """The sets of attention kernels to time the peer with, by name. The fastest counts.

    cuDNN's kernel is planned anew for each length of the cache, which can cost more than it saves.
    """
    others = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    if device.type != "cuda":
        return {"stock": others}
    return {
        "stock_with_cudnn": [SDPBackend.CUDNN_ATTENTION, *others],
        "stock_without_cudnn": others,
    }


def bandwidth(device):
    """Bytes a second, at best, in reading a gigabyte."""
    data, times = torch.ones(2**28, device=device), []
    for _ in range(5):
        start = time.perf_counter()
        float(data.sum())
        times.append(time.perf_counter() - start)
    return data.nbytes / min(times)


@asynccontextmanager
async def llama_cpp(model, gguf, threads):
    """leash's llama.cpp backend, on a server of the benchmark's own."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"--embeddings --pooling last --port {port} --threads {threads} --ctx-size 8192"
    command = ["llama-server", "--model", gguf, *flags.split()]
    url = f"http://127.0.0.1:{port}"
    settings = WeakSettings(model=model, dialect="dom", backend="llamacpp", base_url=url)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            backend = await _once_up(settings)
            yield backend
            await backend.aclose()
        finally:
            server.terminate()


async def _once_up(settings):
    for _ in range(30):
        try:
            return (await models.load(settings)).backend
        except LeashError:
            await asyncio.sleep(1)
    return (await models.load(settings)).backend
