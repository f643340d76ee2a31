"""Waiting for servers, and finding ports for them."""

import random
import socket
import time
from collections.abc import Callable
from contextlib import suppress


def wait_for[T](condition: Callable[[], T | None], what: str = "the condition", seconds: float = 120) -> T:
    """The first true value that `condition` returns."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} seconds for {what}")
        time.sleep(0.03)
    return value


def free_port() -> int:
    """A loopback port below the ephemeral range, so that no outgoing connection takes it while its server is down."""
    while True:
        port = random.SystemRandom().randrange(12_000, 32_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
