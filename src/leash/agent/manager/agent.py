"""The Manager's logic within one episode: when to plan, review and judge."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from leash import events
from leash.agent.manager.prompts import Prompts, retry_prompt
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
    """A `Manager` whose decisions come from a model. An unreadable reply never becomes a label."""

    model: TextModel
    prompts: Prompts
    settings: ManagerSettings
    meter: Meter
    sink: EventSink
    plans: bool = True
    """Whether it plans and reviews. If not, it only judges."""

    def __post_init__(self) -> None:
        self._plan: tuple[events.Subgoal, ...] | None = None if self.plans else ()
        self._current = 0
        self._send_backs = 0
        self._first_unlabelled = 0
        self._last_review = 0
        self._send_back_reason: str | None = None

    async def direct(self, transcript: Transcript) -> str | None:
        if self._plan is None:
            await self._make_plan(transcript)
        elif len(transcript.steps) - self._last_review >= self.settings.review_every:
            await self._review(transcript)
        if not (subgoal := self._subgoal):
            return None
        # An agent that declared the subgoal finished would end the whole episode.
        brief = f"{subgoal.goal} (until: {subgoal.criterion}). Then go on with the task."
        if self._send_back_reason is not None:
            brief += f" The last try was sent back. {self._send_back_reason}".rstrip()
        return brief

    async def conclude(self, transcript: Transcript) -> None:
        # Once the environment has ended the episode, its screen no longer shows the work.
        if not transcript.observation.done and len(transcript.steps) > self._last_review:
            # The finished episode is worth more than this label, so an error is ignored. One that
            # must stop the run, such as its cap, recurs when the next episode is planned, before
            # any action.
            with suppress(LeashError):
                await self._review(transcript, look_ahead=False)

    async def judge(self, transcript: Transcript) -> bool | None:
        if not self.settings.judge:
            return None
        verdict = await self._verdict(self.prompts.judge(transcript))
        return {"yes": True, "no": False}.get(verdict.word) if verdict else None

    @property
    def _subgoal(self) -> events.Subgoal | None:
        """The subgoal in progress, or None once the plan is completed or dropped."""
        if not self._plan or self._send_backs >= self.settings.max_send_backs:
            return None
        return self._plan[self._current] if self._current < len(self._plan) else None

    async def _make_plan(self, transcript: Transcript) -> None:
        max_subgoals = self.settings.max_subgoals
        plan = await self._ask(self.prompts.plan(transcript, max_subgoals), read_plan)
        self._plan = (plan or ())[:max_subgoals]
        self.sink.append(events.Planned(subgoals=self._plan))

    async def _review(self, transcript: Transcript, *, look_ahead: bool = True) -> None:
        """Label the unlabelled steps, if the subgoal is met, has gone wrong or is overdue."""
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
        """Ask whether the current subgoal is met. An unreadable answer drops the plan."""
        if not (subgoal := self._subgoal):
            return None
        verdict = await self._verdict(self.prompts.review(transcript, subgoal))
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
        self._send_back_reason = None if passed else note

    async def _verdict(self, prompt: Prompt) -> Review | None:
        return await self._ask(prompt, partial(read_verdict, words=prompt.choices))

    async def _ask(self, prompt: Prompt, read: Callable[[str], ParsedT | None]) -> ParsedT | None:
        """The model's parsed answer, or None if it is still unreadable after a retry."""
        for _ in range(ATTEMPTS):
            request = partial(self.model.generate, prompt)
            generation = await pay(self.meter, "manager", request, self.model.ceiling(prompt))
            if not generation.cut_off and (answer := read(generation.text)):
                return answer
            prompt = retry_prompt(prompt, generation.text)
        return None
