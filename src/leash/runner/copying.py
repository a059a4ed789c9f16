"""Copying an episode to another strategy that would have acted in the same way."""

from leash import events
from leash.runs import EpisodeLog


def copied_events(original: EpisodeLog, strategy: str) -> list[events.Event]:
    """The events of the latest attempt. Its bills keep their cost, but count as no money spent."""
    copied: list[events.Event] = []
    for event in original.events:
        if isinstance(event, events.Started):
            copied.append(event.model_copy(update={"strategy": strategy}))
        elif isinstance(event, events.Billed):
            copied.append(event.model_copy(update={"replayed": True}))
        elif not isinstance(event, events.Reserved | events.Released):  # These count as spending.
            copied.append(event)
    return copied
