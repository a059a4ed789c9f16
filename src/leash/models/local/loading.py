"""Loads a model from the hub or a folder, and finds its decoder and final norm."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoTokenizer,
    ProcessorMixin,
)
from transformers.utils.hub import cached_file

from leash.errors import LeashError
from leash.models.local import vision
from leash.models.settings import LocalSettings

_FINAL_NORMS = ("norm", "norm_f", "final_layernorm", "final_layer_norm", "ln_f")


@dataclass(frozen=True)
class LoadedModel:
    """A transformers model with its tokenizer, its vision encoder if any, and its revision."""

    model: Any
    tokenizer: Any
    vision_encoder: vision.VisionEncoder | None
    revision: str


def load(settings: LocalSettings, dtype: torch.dtype, device: torch.device) -> LoadedModel:
    transformers.logging.disable_progress_bar()
    try:
        return _load(settings, dtype, device)
    # The errors of the hub, safetensors and torch share no base class.
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        remedy = "Check its name, and that it is all downloaded or the hub can be reached."
        if "trust_remote_code" in str(error):
            remedy = "leash never runs a model's own code: serve it with SGLang or vLLM instead."
        elif isinstance(error, torch.OutOfMemoryError):
            remedy = "Free the device, or serve the model with SGLang or vLLM."
        raise LeashError(
            f"Cannot load the model {settings.model!r}. {remedy} ({reason})"
        ) from error


def _load(settings: LocalSettings, dtype: torch.dtype, device: torch.device) -> LoadedModel:
    name, commit = settings.model, None
    if not Path(name).is_dir():
        # A branch may move while the files are fetched, so all come from one commit.
        commit = Path(str(cached_file(name, "config.json", revision=settings.revision))).parent.name
    source: dict[str, Any] = {"revision": commit, "trust_remote_code": False}
    config = AutoConfig.from_pretrained(name, **source)
    tokenizer = AutoTokenizer.from_pretrained(name, **source)
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise ValueError("it has no tokenizer.json")
    family = vision.FAMILIES.get(config.model_type)
    kind: Any = AutoModelForImageTextToText if family else AutoModelForCausalLM
    model, report = kind.from_pretrained(name, dtype=dtype, output_loading_info=True, **source)
    if missing := report["missing_keys"]:
        raise ValueError(f"its files lack {len(missing)} weights, such as {min(missing)}")
    revision = commit or _digest(model)
    model.to(device).requires_grad_(False)
    if family is None:
        return LoadedModel(model, tokenizer, None, revision)
    # The tokenizer's own template may know nothing of images.
    processing, _ = ProcessorMixin.get_processor_dict(name, **source)
    tokenizer.chat_template = processing.get("chat_template") or tokenizer.chat_template
    return LoadedModel(model, tokenizer, family(model, tokenizer, name, source), revision)


def _digest(model: nn.Module) -> str:
    """A hash of a sample of every weight, which serves as the revision of a model in a folder."""
    digest = hashlib.sha256()
    for weight in model.parameters():
        sample = weight.detach().flatten()[:: weight.numel() // 251 + 1]
        digest.update(sample.float().contiguous().numpy().tobytes())
    return f"weights-{digest.hexdigest()[:16]}"


def find_decoder(model: Any) -> Any:
    """The text model without its head."""
    return model.get_decoder().base_model


def find_final_norm(model: Any) -> nn.Module:
    modules: dict[str, nn.Module] = dict(find_decoder(model).named_children())
    for name in _FINAL_NORMS:
        if name in modules:
            return modules[name]
    raise LeashError(
        f"leash cannot find the final norm of a {type(model).__name__}. Use a decoder-only model, "
        "such as a Llama, Qwen or Nemotron."
    )


def token_id_list(tokens: int | list[int] | None) -> list[int]:
    """A generation config's token ids as a list, whether it gives none, one or several."""
    return [tokens] if isinstance(tokens, int) else list(tokens or ())
