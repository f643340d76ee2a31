"""The memory that all requests together may hold in buffered bodies."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kubeshim.errors import LIMIT, Refusal

BUDGET_BYTES = 24 << 20

# Most requests are no larger, and they never wait.
_FREE_BYTES = 32 << 10
_MOST_WAITING = 256
_MOST_WAIT_SECONDS = 20
_SLOW_CLIENT_SECONDS = 1.0
_POLL_SECONDS = 0.02


class Budget:
    def __init__(self) -> None:
        self.used = 0
        self.waiting_for_room = 0
        # The shares that wait on their clients, each since when. The one that has waited longest comes first.
        self.waiting_on_clients: dict[Share, float] = {}

    def drop_a_slow_client(self) -> None:
        slowest = next(iter(self.waiting_on_clients), None)
        if slowest and time.monotonic() - self.waiting_on_clients[slowest] > _SLOW_CLIENT_SECONDS:
            del self.waiting_on_clients[slowest]
            slowest.drop()


class Share:
    """What one request holds. `drop` ends that request, when its client is slow and others need the room."""

    def __init__(self, budget: Budget, drop: Callable[[], object]) -> None:
        self._budget = budget
        self._size = 0
        self.drop = drop
        self.has_waited = False

    async def reserve(self, size: int) -> None:
        """Wait until there is room for a request of this size, or raise a Refusal."""
        budget, deadline = self._budget, time.monotonic() + _MOST_WAIT_SECONDS
        budget.waiting_for_room += 1
        try:
            while size > _FREE_BYTES and budget.used + size > BUDGET_BYTES:
                if time.monotonic() > deadline or budget.waiting_for_room > _MOST_WAITING:
                    raise Refusal(LIMIT, "too many large requests are in flight; try again", 429)
                budget.drop_a_slow_client()
                self.has_waited = True
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            budget.waiting_for_room -= 1
        self.hold(size)

    def hold(self, size: int) -> None:
        """Count bytes that are in memory already, in place of those counted so far."""
        if size <= _FREE_BYTES:
            size = 0
        self._budget.used += size - self._size
        self._size = size
        if size and self._budget.used > BUDGET_BYTES:
            self._budget.drop_a_slow_client()

    @contextmanager
    def waiting_on_client(self) -> Iterator[None]:
        if self._size:
            self._budget.waiting_on_clients[self] = time.monotonic()
        try:
            yield
        finally:
            self._budget.waiting_on_clients.pop(self, None)
