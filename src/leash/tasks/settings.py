"""The [tasks] and [reference] sections."""

from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from leash._util.settings import Settings
from leash.tasks.sites import full_url


class TaskSettings(Settings):
    file: Path | None = None
    """Your own tasks, as CSV, JSONL or TOML. It takes the place of `suite` and `seeds`."""
    url: str | None = None
    """Where a task of your own starts that names neither a url nor a command."""
    suite: Literal["miniwob", "osworld"] = "miniwob"
    families: tuple[str, ...] = ()
    """Empty for the suite's usual ones, or for all of a file's."""
    seeds: tuple[int, ...] = Field(default=(0, 1), min_length=1)

    @field_validator("url")
    @classmethod
    def _an_address(cls, url: str | None) -> str | None:
        return url and full_url(url)
