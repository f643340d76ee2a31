"""The REST calls of `kubernetes`. The settings are read from its pool, since scripts tune or replace that too."""

import copy
import ssl

from .. import routes
from ..frame import Unsupported, stepping_aside, wrap

# Settings of a pool that kubeshim takes over, and those that stay with the connection to kubeshim.
_TAKEN_OVER = frozenset(
    [
        "cert_reqs",
        "ca_certs",
        "ca_cert_data",
        "assert_hostname",
        "server_hostname",
        "_proxy",
        "_proxy_headers",
        "_proxy_config",
        "_socks_options",
    ]
)
_KEPT = frozenset(
    ["cert_file", "key_file", "maxsize", "block", "retries", "timeout", "socket_options", "strict", "blocksize"]
)


def patch(module):
    urllib3 = module.urllib3

    class PoolForKubeshim(urllib3.PoolManager):
        # How the script would connect. Each request sets it, on a copy of the pool.
        connection = None

        def urlopen(self, method, url, *args, **kwargs):
            """urllib3 calls this again for each redirect."""
            if not routes.is_at_kubeshim(url):
                with stepping_aside(routes.JOB, module.__name__):
                    url = routes.url_after_redirect(url, self.connection)
            return super(PoolForKubeshim, self).urlopen(method, url, *args, **kwargs)

    @wrap(module.RESTClientObject, "request")
    def request(original, client, method, url, *args, **kwargs):
        target = None
        with stepping_aside(routes.JOB, module.__name__):
            connection = _connection_of(client, urllib3)
            target = routes.url_at_kubeshim(url, connection)
            if target:
                client = _for_kubeshim(client, connection, PoolForKubeshim)
        if not target and "headers" in kwargs:
            kwargs["headers"] = routes.unmarked(kwargs["headers"])
        return original(client, method, target or url, *args, **kwargs)

    @wrap(module.RESTClientObject, "__init__")
    def initialise(original, client, configuration, *args, **kwargs):
        original(client, configuration, *args, **kwargs)
        with stepping_aside(routes.JOB, module.__name__):
            # The pool has no proxy if the client found its host in no_proxy. That host may be kubeshim's and not the
            # cluster's, so kubeshim is told of the proxy all the same.
            proxy = routes.proxy_of(
                configuration.proxy,
                getattr(configuration, "proxy_headers", None),
                getattr(configuration, "no_proxy", None),
                is_bypassed=True,
            )
            client._kubeshim_redirect = configuration, proxy


def name_check_of(urllib3):
    if urllib3.__version__.startswith("1."):
        return "common-name"
    return "strict"


def _connection_of(client, urllib3):
    configuration, configured_proxy = client._kubeshim_redirect
    pool = client.pool_manager
    settings = pool.connection_pool_kw
    unknown = [name for name in set(settings) - _TAKEN_OVER - _KEPT if settings[name] is not None]
    if unknown:
        raise Unsupported("kubeshim cannot take over the pool's %s" % min(unknown))
    name, name_check = settings.get("server_hostname"), name_check_of(urllib3)
    asserted = settings.get("assert_hostname")
    if asserted is False:
        name_check = "none"
    elif asserted and asserted is not True:
        name = asserted
    verify = settings.get("cert_reqs") not in (ssl.CERT_NONE, "CERT_NONE", "NONE")
    tls = routes.tls_of(
        verify,
        settings.get("ca_certs"),
        settings.get("ca_cert_data"),
        name,
        name_check,
        settings.get("cert_file"),
        settings.get("key_file"),
    )
    return routes.connection_of(configuration, tls, _proxy_of(pool, configured_proxy))


def _proxy_of(pool, configured):
    if hasattr(pool, "proxy_url"):
        return routes.proxy_of(pool.proxy_url, None, configured.no_proxy, is_bypassed=False)
    if getattr(pool, "proxy", None):
        return routes.proxy_of(pool.proxy.url, pool.proxy_headers, configured.no_proxy, is_bypassed=False)
    return configured


def _for_kubeshim(client, connection, pool_class):
    """Return a copy of the client that trusts kubeshim's CA and has no proxy."""
    pool = client.pool_manager
    if not hasattr(pool, "_kubeshim_pool"):
        kept = {name: value for name, value in pool.connection_pool_kw.items() if name in _KEPT}
        pool._kubeshim_pool = pool_class(cert_reqs=ssl.CERT_REQUIRED, ca_certs=routes.TRUST, **kept)
        # Sharing the container lets the client's `close` reach these connections too.
        pool._kubeshim_pool.pools = pool.pools
    twin = copy.copy(client)
    twin.pool_manager = copy.copy(pool._kubeshim_pool)
    twin.pool_manager.connection = connection
    return twin
