"""The admin listener: /healthz, /readyz and /metrics. It answers on the proxy's loop, so a stuck proxy fails probes."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from kubeshim.errors import UserError
from kubeshim.observe.metrics import Metrics

_PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


@asynccontextmanager
async def listening(host: str, port: int, metrics: Metrics, is_ready: Callable[[], bool]) -> AsyncIterator[int]:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        if is_ready():
            return web.Response(text="ok\n")
        return web.Response(status=503, text="not accepting requests\n")

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=metrics.text(), headers={"Content-Type": _PROMETHEUS_TEXT})

    application = web.Application()
    application.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", scrape)])
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            # As in Go, 0.0.0.0 covers IPv6 too: a pod may have no other address for its probes.
            await web.TCPSite(runner, None if port and host == "0.0.0.0" else host, port).start()
        except OSError as error:
            raise UserError(f"cannot listen on {host}:{port} for --admin-listen: {error.strerror}") from error
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
