"""Writers to one object take turns, so that kubeshim's own look-ups and pinned writes do not race one another.

A turn only saves requests. Each write is still pinned and made as its own caller, so going out of turn is safe, and
that is how both waits are bounded.
"""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import ExitStack, asynccontextmanager
from weakref import WeakValueDictionary

# After this many seconds the next writer begins, though this one has not finished.
LONGEST_TURN = 2
# Half of the apiserver's own time-out for a request.
LONGEST_WAIT = 30

# A lock lasts while someone holds it or waits for it.
_locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()


@asynccontextmanager
async def turn(key: Hashable) -> AsyncIterator[bool]:
    """Wait for those who came earlier with this key. Yield False if that took too long."""
    lock = _locks.setdefault(key, asyncio.Lock())
    with ExitStack() as held:
        try:
            async with asyncio.timeout(LONGEST_WAIT):
                await lock.acquire()
        except TimeoutError:
            in_turn = False
        else:
            in_turn = True
            held.callback(lock.release)
            held.callback(asyncio.get_running_loop().call_later(LONGEST_TURN, held.close).cancel)
        yield in_turn
