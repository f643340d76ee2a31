"""A write that depends on the live object, and another go if it lost a race which only kubeshim had entered."""

import asyncio
import random
from collections.abc import Awaitable, Callable

from kubeshim.api.http import Response
from kubeshim.api.paths import Target
from kubeshim.call import Call
from kubeshim.view.turns import turn

ATTEMPTS = 40
_LONGEST_PAUSE = 0.25

PinnedWrite = Callable[[Response], Awaitable[Response]]


async def read_then_write(call: Call, target: Target, write: PinnedWrite, retries: bool) -> Response:
    """Look the object up and hand the answer to `write`. With `retries`, repeat that while it draws a 409."""
    if call.known.is_writing:
        # An earlier step has begun this attempt, and it is the one to repeat it.
        return await write(await call.live_object(target))
    if not retries:
        return await _attempts(call, target, write, 1)
    # Each cluster has one Discovery. The versions and subresources of an object share its resourceVersion.
    async with turn((call.upstream.discovery, target.resource, target.namespace, target.name)) as in_turn:
        if not in_turn:
            return await _attempts(call, target, write, 1)
        return await _attempts(call, target, write, ATTEMPTS)


async def _attempts(call: Call, target: Target, write: PinnedWrite, most: int) -> Response:
    call.known.is_writing = True
    try:
        found = await call.live_object(target)
        answer = await write(found)
        for lost in range(most - 1):
            if answer.code != 409:
                break
            # Writers that collided once would collide again if they all waited equally long.
            await asyncio.sleep(random.uniform(0, min(_LONGEST_PAUSE, 0.01 * 2**lost)))
            call.known.objects.clear()
            before, found = found, await call.live_object(target)
            if found.body == before.body:
                # The pin held, so the conflict is the client's own, such as a wrong uid.
                break
            answer = await write(found)
        return answer
    finally:
        call.known.is_writing = False
        call.known.objects.clear()
