"""The webhook's listeners, metrics and log."""

import asyncio
import logging
import os
import signal
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import get_args

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from kubeshim.api.documents import MAX_REQUEST_BYTES, Object, dig, encode, parse
from kubeshim.errors import UserError
from kubeshim.launch.listen_address import ListenAddress
from kubeshim.observe import admin
from kubeshim.sidecar.options import SidecarOptions
from kubeshim.webhook.admission import Decision, Outcome, as_review, decide
from kubeshim.webhook.certificate import RotatingCertificate
from kubeshim.webhook.release import form_for_cluster

logger = logging.getLogger(__name__)

# A review may hold an object twice, each with its defaults filled in.
_MAX_REVIEW_BYTES = 3 * MAX_REQUEST_BYTES
_CERTIFICATE_SECONDS = 1
_RELEASE_SECONDS = 60
_RELEASE_RETRY_SECONDS = 2


class Webhook:
    def __init__(self, options: SidecarOptions, certificate: RotatingCertificate) -> None:
        self._options = options
        self._certificate = certificate
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._reviews = Counter("kubeshim_webhook_reviews", "Admission reviews", ["outcome"], registry=registry)
        for outcome in get_args(Outcome):
            self._reviews.labels(outcome)
        self._seconds = Histogram("kubeshim_webhook_duration_seconds", "Time to decide on a review", registry=registry)
        expiry = Gauge("kubeshim_webhook_certificate_expiry_timestamp_seconds", "When it expires", registry=registry)
        expiry.set_function(lambda: certificate.expiry.timestamp())

    async def run(self, listen: ListenAddress, admin_listen: ListenAddress | None) -> None:
        stop = asyncio.Event()
        for number in signal.SIGTERM, signal.SIGINT:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        # The event loop itself keeps only a weak reference to a task.
        followers = [asyncio.create_task(self._follow_certificate())]
        if self._options.form is None:
            await self._learn_form()
            followers.append(asyncio.create_task(self._follow_release()))

        health = admin.routes(lambda: generate_latest(self._registry), lambda: self._options.form is not None)
        routes = [*health, web.post("/inject", self._review)]
        async with AsyncExitStack() as stack:
            if admin_listen:
                port = await stack.enter_async_context(admin.serving(health, *admin_listen, "--admin-listen"))
                logger.info("health and metrics at %s", admin_listen._replace(port=port).url("http"))
            serving = admin.serving(routes, *listen, "--listen", self._certificate.context)
            port = await stack.enter_async_context(serving)
            logger.info("listening at %s/inject", listen._replace(port=port).url("https"))
            await stop.wait()

    async def _review(self, request: web.Request) -> web.Response:
        try:
            review = parse(await request.clone(client_max_size=_MAX_REVIEW_BYTES).read())
        except RecursionError:
            review = None
        uid = dig(review, "request", "uid")
        if not isinstance(uid, str):
            raise web.HTTPBadRequest(text="expected an AdmissionReview with request.uid, in JSON\n")
        with self._seconds.time():
            decision = decide(review["request"], self._options)
        self._reviews.labels(decision.outcome).inc()
        _log(review["request"], decision)
        answer = as_review(review.get("apiVersion"), uid, decision)
        return web.Response(body=encode(answer), content_type="application/json")

    async def _follow_certificate(self) -> None:
        while True:
            await asyncio.sleep(_CERTIFICATE_SECONDS)
            self._certificate.refresh()

    async def _follow_release(self) -> None:
        while True:
            if self._options.form is None:
                await asyncio.sleep(_RELEASE_RETRY_SECONDS)
            else:
                await asyncio.sleep(_RELEASE_SECONDS)
            await self._learn_form()

    async def _learn_form(self) -> None:
        try:
            form = await asyncio.to_thread(form_for_cluster, os.environ)
        except UserError as error:
            logger.warning("%s", error)
            return
        if form != self._options.form:
            logger.info("pods get a %s sidecar", form)
            self._options = replace(self._options, form=form)


def _log(request: Object, decision: Decision) -> None:
    if decision.outcome == "ignored":
        return
    name = dig(request, "object", "metadata", "name") or dig(request, "object", "metadata", "generateName")
    pod = f"{request.get('namespace')}/{name}"
    level = logging.INFO
    if decision.warnings:
        level = logging.WARNING
    message = "; ".join([f"{pod}: {decision.outcome}", *decision.warnings])
    logger.log(level, "%s", message, extra={"fields": {"event": "review", "pod": pod, "outcome": decision.outcome}})
