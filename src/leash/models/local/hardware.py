"""Chooses the device and the precision, and provides the fastest linear layer for them."""

import torch
from torch import Tensor, nn

from leash.errors import LeashError

DEFAULT_CACHE_MB = 4096


def choose_device(name: str) -> torch.device:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return accelerator or torch.device("cpu")
    present = ["cpu"]
    if accelerator:
        count = torch.accelerator.device_count()
        present += [accelerator.type, *(f"{accelerator.type}:{index}" for index in range(count))]
    if name not in present:
        raise LeashError(
            f"PyTorch finds no device {name!r} here. Set device to auto or {' or '.join(present)}."
        )
    return torch.device(name)


def choose_dtype(name: str, device: torch.device) -> torch.dtype:
    """The named dtype, or bfloat16 if the hardware has it. Emulating it is many times slower."""
    if name != "auto":
        dtype: torch.dtype = getattr(torch, name)
        return dtype
    if device.type == "cpu":
        return torch.bfloat16 if _cpu_has_bfloat16() else torch.float32
    if device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.float16
    return torch.bfloat16


def cache_bytes(cache_mb: int | None, device: torch.device) -> int:
    """The budget for idle sessions' caches, to be worked out once the model is loaded."""
    if cache_mb is None and device.type == "cuda":
        # The rest is left for the request that is running, and for a second model.
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0] // 4
    return (DEFAULT_CACHE_MB if cache_mb is None else cache_mb) * 2**20


def _cpu_has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Projection(nn.Module):
    """Linear layers that share an input, fused into one matrix product.

    On a CPU the weights are stored in oneDNN's own layout. PyTorch otherwise converts them at every
    call, which for a few tokens takes as long as the product.
    """

    def __init__(self, *parts: nn.Linear) -> None:
        super().__init__()
        weight = torch.cat([p.weight for p in parts]) if len(parts) > 1 else parts[0].weight
        self.bias = None if parts[0].bias is None else torch.cat([p.bias for p in parts])
        native = weight.dtype in (torch.float32, choose_dtype("auto", weight.device))
        if weight.is_cpu and native and torch.backends.mkldnn.is_available():
            weight = torch.ops.mkldnn._reorder_linear_weight(weight, 64)
        self.weight = weight.detach()

    def forward(self, x: Tensor) -> Tensor:
        if self.weight.is_mkldnn:
            product: Tensor = torch.ops.mkldnn._linear_pointwise.default(
                x, self.weight, self.bias, "none", [], ""
            )
            return product
        return nn.functional.linear(x, self.weight, self.bias)
