"""From a log back to what the agents saw."""

from collections.abc import Iterator

from leash import events
from leash.observation import Observation, Screenshot
from leash.runs.episode_log import EpisodeLog
from leash.runs.folder import Run
from leash.transcript import Transcript, Turn


def observation(run: Run, seen: events.Observed) -> Observation:
    shot = seen.screenshot and run.blob(seen.screenshot).read_bytes()
    return Observation(
        instruction=seen.instruction,
        screen=seen.screen,
        screenshot=Screenshot(shot) if shot else None,
        elements=seen.elements,
        url=seen.url,
        done=seen.done,
        error=seen.error,
        executed=seen.executed,
        signature=seen.signature,
    )


def turn(said: events.Proposed) -> Turn:
    return Turn(said.actor, said.actions, said.reply, said.dialect, said.problem)


def steps(run: Run, record: EpisodeLog) -> Iterator[tuple[Transcript, Turn]]:
    """Each turn that was carried out, with the transcript that led to it."""
    # The one at hand may be without its pages.
    record = run.record(record.strategy, record.task.id) or record
    screens = (observation(run, seen) for seen in record.of(events.Observed))
    last_proposals = {said.step: turn(said) for said in record.of(events.Proposed)}
    transcript = Transcript(next(screens))
    for acted, screen in zip(record.of(events.Acted), screens, strict=False):
        # A person's turn has no proposal, or follows one that did not run.
        by_person = acted.actor == "person"
        taken = Turn("person", acted.actions) if by_person else last_proposals[acted.step]
        yield transcript, taken
        transcript = transcript.after(taken, screen)
