"""The [manager] section of the config."""

from typing import Literal

from pydantic import Field

from leash._util.settings import Settings
from leash.strong.settings import StrongSettings


class ManagerSettings(Settings):
    """The settings for when the Manager runs, which model it is and how often it reviews."""

    mode: Literal["off", "collect", "always"] = "off"
    """When it plans and reviews: never, while a bank is collected, or at run time too."""
    judge: bool = False
    """Whether it scores finished tasks that have no check, in any mode."""
    own: StrongSettings | None = None
    """A model of its own, with the keys of [strong]. Without one it is the strong model."""
    view: Literal["auto", "screenshots", "elements"] = "auto"
    """What it is shown. "auto" is the element list for a model whose dialect is dom."""
    review_every: int = Field(default=3, ge=1)
    """The number of steps between reviews, each of which costs a request."""
    patience: int = Field(default=9, ge=1)
    """The number of steps after which an unfinished subgoal is sent back."""
    max_send_backs: int = Field(default=3, ge=1)
    """After this many in one episode the plan is dropped, and the agent goes on alone."""
    max_subgoals: int = Field(default=8, ge=1, le=100)
