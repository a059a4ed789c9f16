"""The steps and screenshots that travel inside report.html, up to a size that still opens fast."""

import base64
import io
from collections.abc import Iterable

import PIL.Image
from jinja2.utils import htmlsafe_json_dumps

from leash.errors import LeashError
from leash.ledger.pricing import Pricing
from leash.observation import Screenshot
from leash.report.outcomes import EpisodeResult
from leash.report.viewer.steps import Json, replay
from leash.runs import Run

MAX_STEP_BYTES = 6_000_000
MAX_PICTURE_BYTES = 10_000_000
SMALL_PICTURE_BYTES = 20_000
THUMBNAIL_PX = 960


def bundle(run: Run, outcomes: Iterable[EpisodeResult], pricing: Pricing) -> Json:
    """Earlier episodes are served first. `replays` is by place in `outcomes`."""
    replays: dict[int, Json] = {}
    room = MAX_STEP_BYTES
    for place, outcome in enumerate(outcomes):
        if record := run.record(outcome.strategy, outcome.task):
            steps = replay(pricing.priced(record))
            size = len(htmlsafe_json_dumps(steps, separators=(",", ":")))
            if size <= room:
                replays[place], room = steps, room - size
            elif room < MAX_STEP_BYTES / 2:
                break

    pictures: dict[str, str] = {}
    room = MAX_PICTURE_BYTES
    shots = (step.get("screenshot") for one in replays.values() for step in one["steps"])
    for name in dict.fromkeys(filter(None, shots)):
        if picture := _picture(run, name):
            if (room := room - len(picture)) < 0:
                break
            pictures[name] = picture
    return {"replays": replays, "pictures": pictures}


def _picture(run: Run, name: str) -> str | None:
    """As a data URL. Screenshots are often deleted to save space, and the report goes on."""
    try:
        shot = Screenshot(run.blob(name).read_bytes())
        content, kind = shot.content, shot.format
        if len(content) > SMALL_PICTURE_BYTES:
            image, file = shot.open().convert("RGB"), io.BytesIO()
            image.thumbnail((THUMBNAIL_PX, THUMBNAIL_PX), reducing_gap=1)
            image.save(file, "WEBP", quality=60, method=0)
            content, kind = file.getvalue(), "webp"
    except (OSError, LeashError, PIL.Image.DecompressionBombError):
        return None
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
