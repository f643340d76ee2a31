"""Giving freed memory back to the system."""

import asyncio
import ctypes

TRIM_SECONDS = 1


async def keep_trimmed() -> None:
    """glibc keeps what a burst of large bodies has freed, some 70 MB, for good. Other C libraries have no such call."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    while trim:
        await asyncio.sleep(TRIM_SECONDS)
        trim(0)
