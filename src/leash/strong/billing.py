"""Requests to a strong model, each one metered."""

from collections.abc import Awaitable, Callable

from leash.prompt import BilledFailure, ReplyTimeout, Role, Usage
from leash.protocols import BillableT, Meter


async def pay(
    meter: Meter, role: Role, request: Callable[[], Awaitable[BillableT]], ceiling: Usage | None
) -> BillableT:
    """A failure that may have cost money gets one more try, which must fit under the caps too."""
    try:
        return await meter.pay(role, request, ceiling)
    except (BilledFailure, ReplyTimeout) as failure:
        if not failure.transient:
            raise
    return await meter.pay(role, request, ceiling)
