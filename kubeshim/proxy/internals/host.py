"""What the coroutine of a request needs from the program that runs mitmproxy's layers."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from mitmproxy.proxy import events

from kubeshim.upstream.company_proxy import CompanyProxy


class Then(Enum):
    """What becomes of the connection once some output has been sent."""

    GO_ON = auto()
    NEXT_REQUEST = auto()
    CLOSE_AFTER_REQUEST = auto()
    TUNNEL = auto()
    HALF_CLOSE = auto()
    CLOSE = auto()


@dataclass
class Output(events.MessageInjected[bytes]):
    """Bytes for the client. mitmproxy routes an injected message through any tunnel and TLS to its flow."""

    then: Then


class Host(ABC):
    """What runs the layers of one client connection, and the tasks of its requests."""

    # There is none in mitmproxy's WireGuard and local modes.
    transport: asyncio.Transport | None
    # The proxy that mitmproxy's upstream mode names.
    upstream_proxy: CompanyProxy | None = None
    has_other_addons = False

    def __init__(self) -> None:
        super().__init__()
        self.tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        # mitmproxy's task factory would begin the work at once, while its layers are still handling an event.
        task = asyncio.create_task(work, eager_start=False)
        task.add_done_callback(self._finished)
        self.tasks.add(task)
        self.tasks_changed()
        return task

    def cancel_tasks(self) -> None:
        for task in self.tasks:
            task.cancel()

    def _finished(self, task: asyncio.Task[None]) -> None:
        self.tasks.remove(task)
        self.tasks_changed()

    @abstractmethod
    def tasks_changed(self) -> None: ...

    @abstractmethod
    async def inject(self, output: Output) -> None: ...

    @abstractmethod
    async def drain(self) -> None: ...


# Each host puts itself here, under its client's id, for as long as the connection lasts.
HOSTS: dict[str, Host] = {}
