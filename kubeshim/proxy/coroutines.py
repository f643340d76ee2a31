"""Running a coroutine in stretches, with no task of its own.

A task and its wake-ups cost more than all the repairs of a small request, and most requests never wait for anything
but the apiserver's answer.
"""

import types
from collections.abc import Coroutine, Generator
from typing import Any, TypeVar

T = TypeVar("T")

PAUSED = object()


@types.coroutine
def pause() -> Generator[object, None, None]:
    """End the current stretch."""
    yield PAUSED


@types.coroutine
def stretch(coroutine: Coroutine[Any, Any, T]) -> Generator[Any, Any, T | None]:
    """Run a coroutine until it returns, or until it pauses, which gives None."""
    try:
        awaited = coroutine.send(None)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]
    return (yield from carry_on(coroutine, awaited))


@types.coroutine
def carry_on(coroutine: Coroutine[Any, Any, T], awaited: object) -> Generator[Any, Any, T | None]:
    """Finish a stretch that has already come as far as something to wait for."""
    try:
        while awaited is not PAUSED:
            try:
                yield awaited
            except BaseException as error:
                awaited = coroutine.throw(error)
            else:
                awaited = coroutine.send(None)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]
    return None
