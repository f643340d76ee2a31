"""Another go at a write that lost a race which only kubeshim had entered."""

import asyncio
import random
from collections.abc import Awaitable, Callable

from kubeshim.api.http import Response

ATTEMPTS = 40
_LONGEST_PAUSE = 0.25


async def read_then_write(
    read: Callable[[], Awaitable[Response]], write: Callable[[Response], Awaitable[Response]], retries: bool
) -> Response:
    """Repeat a look-up and a write that is pinned to it while that draws 409, which means that nothing was written."""
    found = await read()
    answer = await write(found)
    for lost in range(ATTEMPTS - 1 if retries else 0):
        if answer.code != 409:
            break
        # Writers that collided once would collide again if they all waited equally long.
        await asyncio.sleep(random.uniform(0, min(_LONGEST_PAUSE, 0.01 * 2**lost)))
        before, found = found, await read()
        if found.body == before.body:
            # The pin held, so the conflict is the client's own, such as a wrong uid.
            break
        answer = await write(found)
    return answer
