"""Screenshots, sized and encoded for the wire."""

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
"""Twenty of these, in base64, fit Anthropic's 32 MB request."""


@dataclass(frozen=True)
class EncodedImage:
    size: Size
    media_type: str
    base64: str = field(repr=False)

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


def patches(size: Size) -> int:
    """Squares of 28 pixels, each of which is a token for Claude."""
    return math.ceil(size[0] / 28) * math.ceil(size[1] / 28)


def fit(size: Size, longest_px: int, max_patches: float = math.inf) -> Size:
    """The largest size within both limits that keeps the shape. Never larger than `size`."""
    for side in range(min(longest_px, max(size)), 0, -1):
        width, height = (max(1, round(length * side / max(size))) for length in size)
        if patches((width, height)) <= max_patches:
            break
    return width, height


async def encode(screenshot: Screenshot, sized: Callable[[Size], Size]) -> EncodedImage:
    """The screenshot at the size that `sized` gives for its own, made off the event loop."""
    with reading_screenshot():
        return await asyncio.to_thread(_encode, screenshot, sized)


def _encode(screenshot: Screenshot, sized: Callable[[Size], Size]) -> EncodedImage:
    size = sized(screenshot.size)
    content, kind = screenshot.content, screenshot.format
    if size != screenshot.size or len(content) > MAX_BYTES:
        content, kind = _jpeg(screenshot.open(), size), "jpeg"
    return EncodedImage(size, f"image/{kind}", base64.b64encode(content).decode())


def _jpeg(image: PIL.Image.Image, size: Size) -> bytes:
    # For a desktop, PNG takes six times as long to write and is no smaller.
    if image.mode != "RGB":
        image = image.convert("RGB")
    resized = _resized(image, size)
    for quality in (90, 70, 40, 15, 5):
        buffer = io.BytesIO()
        resized.save(buffer, "JPEG", quality=quality, subsampling=0)  # Keeps coloured text sharp.
        if buffer.tell() <= MAX_BYTES:
            break
    return buffer.getvalue()


def _resized(image: PIL.Image.Image, size: Size) -> PIL.Image.Image:
    if sys.version_info >= (3, 15):  # cykooz-resizer has no wheel there.
        return image.resize(size, PIL.Image.Resampling.BICUBIC)
    # Pillow's own resize would take a third of the whole step.
    import cykooz_resizer as simd  # type: ignore[import-untyped]

    resized = PIL.Image.new("RGB", size)
    bicubic = simd.ResizeAlg.convolution(simd.FilterType.catmull_rom)
    simd.Resizer().resize_pil(image, resized, simd.ResizeOptions(bicubic))
    return resized
