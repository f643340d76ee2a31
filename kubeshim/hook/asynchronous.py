"""What the jobs need for the asyncio clients. Python 2 cannot read this module, so it is imported only where needed."""

import functools
import inspect


def as_coroutine_if_needed(original, wrapper):
    """The wrapper of a coroutine function must be one too, since scripts and mocks check for that."""
    if not inspect.iscoroutinefunction(original):
        return wrapper

    @functools.wraps(original)
    async def coroutine(*args, **kwargs):
        return await wrapper(*args, **kwargs)

    return coroutine


async def then(awaitable, function):
    return function(await awaitable)


def wait_for(coroutine):
    """Return a coroutine's result, from code that cannot await. The script's own loop stands still meanwhile."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()
