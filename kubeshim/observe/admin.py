"""The admin listener: /healthz, /readyz and /metrics. It answers on the proxy's loop, so a stuck proxy fails probes."""

import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from aiohttp import web

from kubeshim.errors import UserError
from kubeshim.observe.metrics import Metrics
from kubeshim.upstream.sockets import reason

_PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


def listening(host: str, port: int, metrics: Metrics, is_ready: Callable[[], bool]) -> AbstractAsyncContextManager[int]:
    return serving(routes(metrics.text, is_ready), host, port, "--admin-listen")


def routes(metrics_text: Callable[[], bytes], is_ready: Callable[[], bool]) -> list[web.RouteDef]:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        if is_ready():
            return web.Response(text="ok\n")
        return web.Response(status=503, text="not accepting requests\n")

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=metrics_text(), headers={"Content-Type": _PROMETHEUS_TEXT})

    return [web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", scrape)]


@asynccontextmanager
async def serving(
    table: list[web.RouteDef], host: str, port: int, option: str, tls: ssl.SSLContext | None = None
) -> AsyncIterator[int]:
    """Yield the port. `option` names the address in an error."""
    application = web.Application()
    application.add_routes(table)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    interface: str | None = host
    if port and host == "0.0.0.0":
        # As in Go, 0.0.0.0 covers IPv6 too: a pod may have no other address for its probes.
        interface = None
    try:
        try:
            await web.TCPSite(runner, interface, port, ssl_context=tls).start()
        except OSError as error:
            raise UserError(f"cannot listen on {host}:{port} for {option}: {reason(error)}") from error
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
