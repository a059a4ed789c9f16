"""The gated strategy for gateway conversations, which can pause and resume from their log."""

from contextlib import suppress

from leash import events
from leash.core import Decision, Policy, Tracker
from leash.errors import LeashError
from leash.prompt import State
from leash.protocols import Meter
from leash.runs import EpisodeLog, Run
from leash.strategies.gated import GatedStrategy, GateSettings
from leash.transcript import Transcript


class ResumableGatedStrategy(GatedStrategy):
    """The leash strategy, able to restore its gate from the log of a paused conversation."""

    def __init__(
        self, policy: Policy, settings: GateSettings, seed: str, tracker: Tracker | None = None
    ) -> None:
        super().__init__(policy, settings, seed, tracker)
        self._tracker = tracker
        self._mid_task = False
        self._counted: EpisodeLog | None = None
        """The conversation's log at its last pause, which is when the tracker counted it."""

    def resume(self, past: EpisodeLog, run: Run, *, handed_over: bool) -> None:
        """Replay the earlier steps to the gate, since its later scores depend on them."""
        self._mid_task = bool(past.of(events.Acted))
        first_query = past.of(events.Queried)[:1]
        later = (event for event in past.events if not isinstance(event, events.Queried))
        for event in (*first_query, *later):
            # A lost state leaves the gate with less history, but the client still needs an answer.
            with suppress(LeashError):
                self._replay(event, run)
        if handed_over:
            self.first = "strong"
        # `hold_rate` may have moved the thresholds, so what fired in the replay does not count.
        self._gate.escalated = self.first == "strong"
        if ends := [i for i, event in enumerate(past.log) if isinstance(event, events.Ended)]:
            self._counted = EpisodeLog(past.log[: ends[-1]])

    async def route(self, transcript: Transcript, query: State, meter: Meter) -> Decision | None:
        """Skip the initial gate in mid-task, because it was calibrated on first prompts."""
        return None if self._mid_task else await super().route(transcript, query, meter)

    def finish(self) -> None:
        """Count the conversation once, and correct the count if it escalated after a pause."""
        if self._counted is None:
            super().finish()
        elif self._tracker and self._gate.escalated and not self._counted.handed_over:
            self._tracker.record_late_escalation()

    def _replay(self, event: events.Event, run: Run) -> None:
        match event:
            case events.Queried() if self._mid_task:
                self._gate.route(run.state(event.state))
            case events.Proposed(state=str(state)) if self._mid_task:
                self._gate.step(run.state(state), event.logprob, event.repeats, event.unchanged)
            case events.Acted(actor="strong"):
                self._gate.shadow_due()
            case events.Shadowed():
                self._gate.shadow(run.state(event.state))
            case events.Reconsidered():
                self._gate.reconsidered(event.changed)
