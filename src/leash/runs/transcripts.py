"""Rebuilding from a log the observations and turns that the agents saw."""

from collections.abc import Iterator
from dataclasses import fields

from leash import events
from leash.observation import Observation, Screenshot
from leash.runs.episode_log import EpisodeLog
from leash.runs.folder import Run
from leash.transcript import Transcript, Turn


def observation(run: Run, seen: events.Observed) -> Observation:
    """The observation that an event recorded, with its screenshot read back from the run."""
    shot = run.blob(seen.screenshot).read_bytes() if seen.screenshot else None
    values = {field.name: getattr(seen, field.name) for field in fields(Observation)}
    values["screenshot"] = Screenshot(shot) if shot else None
    return Observation(**values)


def turn(event: events.Proposed) -> Turn:
    return Turn(event.actor, event.actions, event.reply, event.dialect, event.problem)


def steps(run: Run, record: EpisodeLog) -> Iterator[tuple[Transcript, Turn]]:
    """Each turn that was carried out, with the transcript that led to it."""
    # Read it again, since the record in memory may have no element lists.
    record = run.record(record.strategy, record.task.id) or record
    screens = (observation(run, seen) for seen in record.of(events.Observed))
    last_proposals = {event.step: turn(event) for event in record.of(events.Proposed)}
    transcript = Transcript(next(screens))
    for acted, screen in zip(record.of(events.Acted), screens, strict=False):
        # A person's turn has no proposal, or follows one that did not run.
        by_person = acted.actor == "person"
        taken = Turn("person", acted.actions) if by_person else last_proposals[acted.step]
        yield transcript, taken
        transcript = transcript.after(taken, screen)
