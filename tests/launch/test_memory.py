import asyncio
from contextlib import suppress

import psutil

from kubeshim.launch import memory


def test_memory_that_was_freed_between_lasting_blocks_goes_back_to_the_system(monkeypatch):
    async def trim_for_a_moment():
        with suppress(TimeoutError):
            await asyncio.wait_for(memory.keep_trimmed(), 0.05)

    monkeypatch.setattr(memory, "TRIM_SECONDS", 0)
    blocks = [b"x" * (64 << 10) + bytes([number % 256]) for number in range(1000)]
    lasting = blocks[::50]
    del blocks
    before = psutil.Process().memory_info().rss
    asyncio.run(trim_for_a_moment())
    assert before - psutil.Process().memory_info().rss > 30 << 20
    assert all(block.startswith(b"xxx") for block in lasting)
