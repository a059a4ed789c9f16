"""Sends a request to a strong model through the meter, which bills it."""

from collections.abc import Awaitable, Callable

from leash.prompt import BilledFailure, ReplyTimeout, Role, Usage
from leash.protocols import BillableT, Meter


async def pay(
    meter: Meter, role: Role, request: Callable[[], Awaitable[BillableT]], ceiling: Usage | None
) -> BillableT:
    """Send a metered request, and retry once after a transient failure that may have been billed.

    The retry must also fit under the spending caps.
    """
    try:
        return await meter.pay(role, request, ceiling)
    except (BilledFailure, ReplyTimeout) as failure:
        if not failure.transient:
            raise
    return await meter.pay(role, request, ceiling)
