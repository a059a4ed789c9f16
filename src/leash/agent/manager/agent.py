"""The Manager of one episode."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from leash import events
from leash.agent.manager.prompts import JUDGEMENTS, REVIEWS, Prompts, again
from leash.agent.manager.replies import Review, read_plan, read_verdict
from leash.agent.manager.settings import ManagerSettings
from leash.errors import LeashError
from leash.prompt import Prompt
from leash.protocols import EventSink, Meter, TextModel
from leash.strong.billing import pay
from leash.transcript import Transcript

ATTEMPTS = 2

ParsedT = TypeVar("ParsedT")


@dataclass
class ModelManager:
    """The Manager, played by a model. A reply that it cannot read never becomes a label."""

    model: TextModel
    prompts: Prompts
    settings: ManagerSettings
    meter: Meter
    sink: EventSink
    manager_enabled: bool = True

    def __post_init__(self) -> None:
        self._plan: tuple[events.Subgoal, ...] | None = None if self.manager_enabled else ()
        self._current = self._send_backs = 0
        self._first_unlabelled = self._last_review = 0
        self._complaint: str | None = None

    async def direct(self, transcript: Transcript) -> str | None:
        if self._plan is None:
            await self._make_plan(transcript)
        elif len(transcript.steps) - self._last_review >= self.settings.review_every:
            await self._review(transcript)
        if not (subgoal := self._subgoal):
            return None
        # An agent that declared the subgoal finished would end the whole episode.
        brief = f"{subgoal.goal} (until: {subgoal.criterion}). Then go on with the task."
        if self._complaint is not None:
            brief += f" The last try was sent back. {self._complaint}".rstrip()
        return brief

    async def conclude(self, transcript: Transcript) -> None:
        # Once the environment has ended the episode, its screen no longer shows the work.
        if not transcript.observation.done and len(transcript.steps) > self._last_review:
            # The work is done, and worth more than this label. A fault that must stop the run,
            # such as its cap, meets the next episode's plan before any action.
            with suppress(LeashError):
                await self._review(transcript, look_ahead=False)

    async def judge(self, transcript: Transcript) -> bool | None:
        if not self.settings.judge:
            return None
        read = partial(read_verdict, words=JUDGEMENTS)
        verdict = await self._ask(self.prompts.judge(transcript), read)
        return {"yes": True, "no": False}.get(verdict.word) if verdict else None

    @property
    def _subgoal(self) -> events.Subgoal | None:
        if self._send_backs >= self.settings.max_send_backs:
            return None
        return next(iter((self._plan or ())[self._current :]), None)

    async def _make_plan(self, transcript: Transcript) -> None:
        most = self.settings.max_subgoals
        plan = await self._ask(self.prompts.plan(transcript, most), read_plan)
        self._plan = (plan or ())[:most]
        self.sink.append(events.Planned(subgoals=self._plan))

    async def _review(self, transcript: Transcript, *, look_ahead: bool = True) -> None:
        self._last_review = len(transcript.steps)
        steps = tuple(range(self._first_unlabelled, self._last_review))
        match await self._check(transcript):
            case Review("done", reason):
                self._label(steps, passed=True, note=reason)
                # Each further step may have met a further subgoal, which must not be done twice.
                for _ in steps[1:] if look_ahead else ():
                    if not ((ahead := await self._check(transcript)) and ahead.word == "done"):
                        break
                    self._label((), passed=True, note=ahead.reason)
            case Review(word, reason) if word == "wrong" or len(steps) >= self.settings.patience:
                self._label(steps, passed=False, note=reason)

    async def _check(self, transcript: Transcript) -> Review | None:
        if not (subgoal := self._subgoal):
            return None
        read = partial(read_verdict, words=REVIEWS)
        verdict = await self._ask(self.prompts.review(transcript, subgoal), read)
        if verdict is None:
            self._plan = ()
        return verdict

    def _label(self, steps: tuple[int, ...], *, passed: bool, note: str) -> None:
        self.sink.append(
            events.Reviewed(subgoal=self._current, steps=steps, passed=passed, note=note)
        )
        self._first_unlabelled = self._last_review
        self._current += passed
        self._send_backs += not passed
        self._complaint = None if passed else note

    async def _ask(self, prompt: Prompt, read: Callable[[str], ParsedT | None]) -> ParsedT | None:
        for _ in range(ATTEMPTS):
            request = partial(self.model.generate, prompt)
            generation = await pay(self.meter, "manager", request, self.model.ceiling(prompt))
            if not generation.cut_off and (answer := read(generation.text)):
                return answer
            prompt = again(prompt, generation.text)
        return None
