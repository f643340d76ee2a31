"""Another go at a write that lost a race which only kubeshim had entered."""

import asyncio
import random
from collections.abc import Awaitable, Callable

from kubeshim.kube.http import Response

ATTEMPTS = 40
_LONGEST_PAUSE = 0.25


async def until_no_conflict(attempt: Callable[[], Awaitable[Response]]) -> Response:
    """Repeat a look-up and pinned write while it draws 409, which means that nothing was written."""
    for lost in range(ATTEMPTS - 1):
        answer = await attempt()
        if answer.code != 409:
            return answer
        # Writers that collided once would collide again if they all waited equally long.
        await asyncio.sleep(random.uniform(0, min(_LONGEST_PAUSE, 0.01 * 2**lost)))
    return await attempt()
