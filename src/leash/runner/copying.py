"""One strategy's episode, restated as that of another strategy that would have acted the same."""

from leash import events
from leash.runs import EpisodeLog


def copied_events(original: EpisodeLog, strategy: str) -> list[events.Event]:
    """The original's latest attempt. Its bills keep their cost, but count as no money spent."""
    copied: list[events.Event] = []
    for event in original.events:
        match event:
            case events.Started():
                copied.append(event.model_copy(update={"strategy": strategy}))
            case events.Billed():
                copied.append(event.model_copy(update={"replayed": True}))
            case events.Reserved() | events.Released():
                pass  # Spending is counted from these.
            case _:
                copied.append(event)
    return copied
