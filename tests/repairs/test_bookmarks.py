"""Bookmarks, for clients that parse them. The server sends one shortly before a watch's time is up, unless busy."""

from concurrent.futures import ThreadPoolExecutor, wait

from kubeshim.lab.api import at
from tests.view.objects import make_deployment

ATTEMPTS = 10


def first_bookmark(k8s, ns, options):
    for _ in range(ATTEMPTS):
        for event in k8s.watch.Watch().stream(k8s.client.AppsV1Api().list_namespaced_deployment, ns, **options):
            if event["type"] == "BOOKMARK":
                return event["object"]
    return None


async def first_async_bookmark(k8s, ns, options):
    async with k8s.client.ApiClient() as connection:
        listing = k8s.client.AppsV1Api(connection).list_namespaced_deployment
        for _ in range(ATTEMPTS):
            async for event in k8s.watch.Watch().stream(listing, ns, **options):
                if event["type"] == "BOOKMARK":
                    return event["object"]
    return None


def test_bookmarks_parse(cluster, direct, shim, client, ns):
    path = at(ns, "deployments/x", "apps/v1")
    since = make_deployment(direct, ns)["metadata"]["resourceVersion"]
    options = {"label_selector": "no=match", "allow_watch_bookmarks": True, "timeout_seconds": 4}
    asyncio_client = client("24.2.0", package="kubernetes_asyncio")

    with ThreadPoolExecutor() as pool:
        failed = pool.submit(client("11.0.0").fails, cluster, first_bookmark, ns, options)
        plain = pool.submit(client("12.0.1").run, shim, first_bookmark, ns, options)
        awaited = pool.submit(asyncio_client.run, shim, first_async_bookmark, ns, options)
        # A bookmark is sent only if something has changed since the watch began.
        while wait([failed, plain, awaited], timeout=0.5).not_done:
            direct.patch(path, {"spec": {"minReadySeconds": direct.get(path)["metadata"]["generation"]}})

    assert failed.result().type == "ValueError"
    for bookmark in (plain.result(), awaited.result()):
        assert set(bookmark) == {"kind", "apiVersion", "metadata"}
        assert int(bookmark["metadata"]["resourceVersion"]) > int(since)
