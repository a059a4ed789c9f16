"""Every answer that a task's recorded episodes got, filed under the point where it was asked."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from leash import events
from leash.actions import Action
from leash.prompt import Role
from leash.runs import EpisodeLog, Run

ActionPath = tuple[tuple[Action, ...], ...]
"""The actions of each step so far."""


class EpisodePosition:
    """Follows an episode's events, recorded or live, to say which point it has reached."""

    def __init__(self) -> None:
        self.path: ActionPath = ()
        self._actors: tuple[str, ...] = ()
        self._drafts = self._queried = False
        self._proposals: tuple[tuple[Action, ...], ...] = ()

    def follow(self, event: events.Event) -> None:
        match event:
            case events.Started():
                self._drafts = event.shadow == "draft"
            case events.Queried():
                self._queried = True
            case events.Proposed(actor="strong"):
                self._proposals += (event.actions,)
            case events.Acted():
                self.path += (event.actions,)
                self._actors += (event.actor,)
                self._proposals = ()

    def point(self, role: Role) -> Hashable:
        """All that the role's next answer, and its cost, depend on."""
        if role == "weak":
            return role, self.path, self._actors, self._queried
        drafting = role == "shadow" and self._drafts
        return role, self.path, self._actors, "draft" if drafting else self._proposals


@dataclass(frozen=True)
class CachedAnswer:
    event: events.Queried | events.Proposed | events.Shadowed
    bills: list[events.Billed]


@dataclass
class TaskCache:
    screens: dict[ActionPath, events.Observed] = field(default_factory=dict)
    scores: dict[ActionPath, float | None] = field(default_factory=dict)
    answers: dict[Hashable, CachedAnswer] = field(default_factory=dict)

    def add(self, record: EpisodeLog) -> None:
        cursor = EpisodePosition()
        bills: defaultdict[Role, list[events.Billed]] = defaultdict(list)

        def answered(role: Role, event: events.Queried | events.Proposed | events.Shadowed) -> None:
            self.answers.setdefault(cursor.point(role), CachedAnswer(event, bills.pop(role, [])))

        for event in record.events:
            match event:
                case events.Billed():
                    bills[event.role].append(event)
                case events.Observed():
                    self.screens.setdefault(cursor.path, event)
                case events.Queried() | events.Proposed(actor="weak"):
                    answered("weak", event)
                case events.Proposed(actor="strong"):
                    answered("strong", event)
                case events.Shadowed():
                    answered("shadow", event)
                case events.Ended():
                    self.scores[cursor.path] = event.score if event.origin == "checker" else None
            cursor.follow(event)


class RunCache:
    """A run's tapes, by task."""

    def __init__(self, run: Run) -> None:
        self._tapes: defaultdict[str, TaskCache] = defaultdict(TaskCache)
        for record in run.records():
            self.add(record)

    def __getitem__(self, task_id: str) -> TaskCache:
        return self._tapes[task_id]

    def add(self, record: EpisodeLog) -> None:
        # A Manager's subgoals change the prompts, and a person may not answer alike twice.
        guided = record.of(events.Planned) or any(
            a.actor == "person" for a in record.of(events.Acted)
        )
        if record.ended and record.task.repeatable and not guided:
            self._tapes[record.task.id].add(record)
