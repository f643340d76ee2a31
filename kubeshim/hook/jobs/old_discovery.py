"""Lets the dynamic client find a removed version that a script names, and no other.

The client raises when a bare kind is in two versions, and it saves what it has discovered in a file that a later
direct run may read. So its own discovery holds only what the cluster serves. A search that finds nothing there goes on
in a second discovery, which has the removed versions and is never saved.
"""

import copy
import os
import re
import sys
from functools import partial

from ..frame import is_asynchronous, wrap

if sys.version_info >= (3, 5):
    from .. import asynchronous_search

_DISCOVERY_PATH = re.compile(r"/?apis(/[^/]+){0,2}$")
_MAY_BE_REMOVED = re.compile(r"alpha|beta|\bextensions\b")
# No file can be written here, and the client goes on without one.
_NO_CACHE_FILE = os.path.join(os.devnull, "none")


def say_what_to_list(module):
    @wrap(module.DynamicClient, "request")
    def request(original, client, method, path, *args, **params):
        if _DISCOVERY_PATH.match(path):
            params["header_params"] = dict(params.get("header_params") or {})
            params["header_params"]["Kubeshim-Discovery"] = _versions_to_list(client)
        return original(client, method, path, *args, **params)


def search_removed_versions(module):
    classes = module.LazyDiscoverer, module.EagerDiscoverer
    replacement = search
    if is_asynchronous(module):
        replacement = partial(asynchronous_search.search, may_name_a_removed_version, with_removed_versions)
    for discoverer in classes:
        wrap(discoverer, "search")(replacement)


def search(original, discoverer, **query):
    if not may_name_a_removed_version(discoverer, query):
        return original(discoverer, **query)
    # A search that finds nothing reads all of discovery again, so what the second discovery found is kept.
    found = vars(discoverer).setdefault("_kubeshim_found", {})
    key = repr(sorted(query.items()))
    if not found.get(key):
        served = original(discoverer, **query)
        if served:
            return served
        found[key] = with_removed_versions(discoverer).search(**query)
    return list(found[key])


def may_name_a_removed_version(discoverer, query):
    named = "%s/%s" % (query.get("group"), query.get("api_version"))
    return _versions_to_list(discoverer.client) == "served" and _MAY_BE_REMOVED.search(named)


def with_removed_versions(discoverer):
    client = copy.copy(discoverer.client)
    client._kubeshim_versions = "all"
    return type(discoverer)(client, _NO_CACHE_FILE)


def _versions_to_list(client):
    return getattr(client, "_kubeshim_versions", "served")


PATCHES = {"dynamic.client": say_what_to_list, "dynamic.discovery": search_removed_versions}
