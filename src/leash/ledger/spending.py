"""The money that logs account for, which is what a resumed run starts from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from leash import events
from leash.prompt import Role


class Charge(NamedTuple):
    """What one paid request counts for, and when. With no answer, that is the most it can cost."""

    at: float
    usd: float
    answered: bool


def charges(log: Iterable[events.Event]) -> Iterator[Charge]:
    """The paid requests of one log, or of any number of them end to end."""
    waiting: defaultdict[Role, list[Charge]] = defaultdict(list)
    for event in log:
        if type(event) is events.Started:
            yield from (charge for role in waiting.values() for charge in role)
            waiting.clear()
        elif type(event) is events.Reserved:
            waiting[event.role].append(Charge(event.at, event.at_most_usd, answered=False))
        elif type(event) is events.Released and waiting[event.role]:
            waiting[event.role].pop()
        elif type(event) is events.Billed and waiting[event.role]:
            at_most = waiting[event.role].pop().usd
            usd = at_most if event.cost_usd is None else event.cost_usd
            yield Charge(event.at, usd, answered=True)
    yield from (charge for role in waiting.values() for charge in role)


@dataclass(frozen=True)
class Spending:
    """What providers charged. Prices put on in-process models are nobody's charge."""

    billed_usd: float = 0.0
    unanswered_usd: float = 0.0
    """The most that requests can have cost whose answer never came, as at a kill."""

    @property
    def usd(self) -> float:
        return self.billed_usd + self.unanswered_usd

    @classmethod
    def of(cls, log: Iterable[events.Event]) -> Self:
        """Add up one log, or any number of them end to end."""
        made = list(charges(log))
        return cls(
            sum((charge.usd for charge in made if charge.answered), 0.0),
            sum((charge.usd for charge in made if not charge.answered), 0.0),
        )
