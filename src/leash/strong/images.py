"""Resizes screenshots and encodes them for a provider's API."""

import asyncio
import base64
import io
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

import PIL.Image

from leash.observation import Screenshot, Size, reading_screenshot

MAX_BYTES = 1_000_000
"""The largest image sent. Twenty of these, in base64, fit in Anthropic's 32 MB request limit."""


@dataclass(frozen=True)
class EncodedImage:
    """An image in base64, ready to be put in a request."""

    size: Size
    media_type: str
    base64: str = field(repr=False)

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


def patches(size: Size) -> int:
    """The number of 28-pixel squares that cover an image. Claude counts each as one token."""
    return math.ceil(size[0] / 28) * math.ceil(size[1] / 28)


def fit(size: Size, longest_px: int, max_patches: float = math.inf) -> Size:
    """The largest size within both limits that keeps the aspect ratio. It never enlarges."""
    for side in range(min(longest_px, max(size)), 0, -1):
        width, height = (max(1, round(length * side / max(size))) for length in size)
        if patches((width, height)) <= max_patches:
            break
    return width, height


async def encode(screenshot: Screenshot, target_size: Callable[[Size], Size]) -> EncodedImage:
    """Encode the screenshot in a worker thread, at the size that `target_size` maps its own to."""
    with reading_screenshot():
        return await asyncio.to_thread(_encode, screenshot, target_size)


def _encode(screenshot: Screenshot, target_size: Callable[[Size], Size]) -> EncodedImage:
    size = target_size(screenshot.size)
    content, kind = screenshot.content, screenshot.format
    if size != screenshot.size or len(content) > MAX_BYTES:
        content, kind = _jpeg(_resized(screenshot.open().convert("RGB"), size)), "jpeg"
    return EncodedImage(size, f"image/{kind}", base64.b64encode(content).decode())


def _resized(image: PIL.Image.Image, size: Size) -> PIL.Image.Image:
    """Resize with cykooz-resizer where it has a wheel, since Pillow would add half to a step."""
    if sys.version_info >= (3, 15):
        return image.resize(size, PIL.Image.Resampling.BICUBIC)
    import cykooz_resizer as simd  # type: ignore[import-untyped]

    resized = PIL.Image.new("RGB", size)
    bicubic = simd.ResizeAlg.convolution(simd.FilterType.catmull_rom)
    simd.Resizer().resize_pil(image, resized, simd.ResizeOptions(bicubic))
    return resized


def _jpeg(image: PIL.Image.Image) -> bytes:
    # For a desktop, PNG takes six times as long to write and is no smaller.
    for quality in (90, 70, 40, 15, 5):
        buffer = io.BytesIO()
        image.save(buffer, "JPEG", quality=quality, subsampling=0)  # Keeps coloured text sharp.
        if buffer.tell() <= MAX_BYTES:
            break
    return buffer.getvalue()
