"""The errors that a user can cause or must act on."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class LeashError(Exception):
    """Something is wrong with the input or the set-up. The message names cause and remedy."""


class UnreadableReply(LeashError):
    """A model's reply holds no valid action. The step is lost and the episode goes on."""


class BadAction(LeashError):
    """The environment refuses one action. The agent is told and the episode goes on."""


class EpisodeBroken(LeashError):
    """The episode cannot go on, through no fault of the agent, so it counts as no failure."""


class EnvironmentBroken(EpisodeBroken):
    """The browser, desktop or client failed, or the task could not be set up or checked."""


class ModelBroken(EpisodeBroken):
    """A provider or model server failed, and any retries failed too."""


class CapReached(EpisodeBroken):
    """The next request could exceed this episode's spending cap."""


class RunCapReached(CapReached):
    """The next request could exceed the whole run's spending cap, so the run stops."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A hint for an unknown name: the nearest known name, or else a list of them all."""
    names = sorted(known)
    if nearest := difflib.get_close_matches(name.lower(), names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(names)}."


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into an error that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise LeashError(
            f"The package {error.name!r} is not installed. It comes with leash's {extra!r} extra: "
            f'pip install "leash-cua[{extra}]", or pip install ".[{extra}]" in a checkout.'
        ) from error
