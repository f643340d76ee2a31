"""Runs in a client release's own interpreter, and makes one call for each line on standard input."""

import asyncio
import copy
import gc
import importlib
import inspect
import json
import logging
import sys
import warnings

warnings.simplefilter("ignore")
logging.disable()
gc.set_threshold(100_000)
client, watch = (importlib.import_module(f"{sys.argv[1]}.{name}") for name in ("client", "watch"))


async def settled(value):
    return await value if inspect.isawaitable(value) else value


def squashed(name):
    return name.replace("_", "").lower()


class Session:
    def __init__(self):
        self.api_client = self.idle_watch = self.last_read = None
        self.apis = {}
        self.class_names = {squashed(name): name for name in [*dir(client), *getattr(client, "__all__", ())]}

    async def connect(self, url, ca, token):
        configuration = client.Configuration()
        configuration.host, configuration.ssl_ca_cert = url, ca
        self.api_client = client.ApiClient(configuration, "Authorization", f"Bearer {token}")
        self.idle_watch, self.apis = self.idle_watch or watch.Watch(), {}

    async def verbs(self, resource):
        served = ["read", "replace", *(["replace status"] if resource["has_status"] else [])]
        return [verb for verb in served if self.method(resource, verb)]

    async def get(self, resource, name):
        self.last_read = await settled(self.method(resource, "read")(name, *self.scope(resource)))
        return [self.last_read.metadata.name]

    async def replace(self, resource, name, verb):
        answer = await settled(self.method(resource, verb)(name, *self.scope(resource), self.last_read))
        return [answer.metadata.resource_version]

    async def list(self, resource, selector):
        answer = await settled(self.method(resource, "list")(*self.scope(resource), label_selector=selector))
        return [item.metadata.name for item in answer.items]

    async def watch(self, resource, selector, count):
        # A new Watch would build an ApiClient of its own, which takes longer than the call.
        watcher, names = copy.copy(self.idle_watch), []
        listing = self.method(resource, "list")
        events = watcher.stream(listing, *self.scope(resource), label_selector=selector, timeout_seconds=60)
        try:
            while len(names) < count:
                event = await anext(events) if hasattr(events, "__anext__") else next(events)
                names.append(event["object"].metadata.name)
        finally:
            response = getattr(watcher, "resp", None) if hasattr(events, "__anext__") else events
            if response is not None:
                response.close()
        return names

    def scope(self, resource):
        return [resource["namespace"]] if resource["namespace"] else []

    def method(self, resource, verb):
        """Find, say, RbacAuthorizationV1Api.replace_namespaced_role, however this release splits the words."""
        group, _, version = resource["api_version"].rpartition("/")
        class_name = self.class_names.get(f"{group.removesuffix('.k8s.io').replace('.', '') or 'core'}{version}api")
        if class_name is None:
            return None
        if class_name not in self.apis:
            api = getattr(client, class_name)(self.api_client)
            self.apis[class_name] = {squashed(name): getattr(api, name) for name in dir(api) if name[0] != "_"}
        action, _, part = verb.partition(" ")
        scope = "namespaced" if resource["namespace"] else ""
        return self.apis[class_name].get(f"{action}{scope}{resource['kind'].lower()}{part}")


def describe(error):
    if body := getattr(error, "body", None):
        text = body.decode(errors="replace") if isinstance(body, bytes) else body
        return f"{error.status} {json.loads(text).get('message') if text.startswith('{') else text}"
    return f"{type(error).__name__}: {error}"


async def main():
    session = Session()
    while line := sys.stdin.readline():
        action, *arguments = json.loads(line)
        try:
            outcome = {"result": await getattr(session, action)(*arguments)}
        except Exception as error:
            outcome = {"error": " ".join(describe(error).split())[:500]}
        print(json.dumps(outcome), flush=True)


asyncio.run(main())
