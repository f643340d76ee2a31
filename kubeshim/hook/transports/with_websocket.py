"""The exec, attach and port-forward calls of `kubernetes`, which use websocket-client."""

import copy
import re

from .. import routes
from ..frame import is_asynchronous, stepping_aside, wrap


def patch(module):
    if is_asynchronous(module):
        # These go through the session of the REST calls.
        return

    def redirected(configuration, url):
        with stepping_aside(routes.JOB, module.__name__):
            http_url = re.sub("^ws", "http", url)
            target = routes.url_at_kubeshim(http_url, _connection_of(configuration, http_url, module.certifi))
            if target:
                return _for_kubeshim(configuration), re.sub("^http", "ws", target)
        return configuration, url

    class WebSocket(module.WebSocket):
        def connect(self, url, **options):
            if routes.is_at_kubeshim(re.sub("^ws", "http", url)):
                # Only a call that names a proxy can say that no proxy applies, whatever the variables hold.
                options.update(http_proxy_host="unused", http_no_proxy=["*", "127.0.0.1"])
            return super(WebSocket, self).connect(url, **options)

    module.WebSocket = WebSocket

    if hasattr(module, "create_websocket"):

        @wrap(module, "create_websocket")
        def create(original, configuration, url, *args, **kwargs):
            configuration, url = redirected(configuration, url)
            return original(configuration, url, *args, **kwargs)

    else:

        @wrap(module.WSClient, "__init__")
        def initialise(original, client, configuration, url, *args, **kwargs):
            configuration, url = redirected(configuration, url)
            original(client, configuration, url, *args, **kwargs)


def _connection_of(configuration, url, certifi):
    name_check = "common-name"
    if configuration.assert_hostname is False:
        name_check = "none"
    tls = routes.tls_of(
        configuration.verify_ssl,
        configuration.ssl_ca_cert or certifi.where(),
        None,
        getattr(configuration, "tls_server_name", None),
        name_check,
        configuration.cert_file,
        configuration.key_file,
    )
    # websocket-client falls back on the variables.
    proxy = routes.proxy_of(
        configuration.proxy or routes.variable(url.partition(":")[0] + "_proxy"),
        getattr(configuration, "proxy_headers", None),
        getattr(configuration, "no_proxy", None) or routes.variable("no_proxy"),
        is_bypassed=None,
    )
    return routes.connection_of(configuration, tls, proxy)


def _for_kubeshim(configuration):
    twin = copy.copy(configuration)
    twin.verify_ssl, twin.ssl_ca_cert = True, routes.TRUST
    # Only kubeshim has a certificate from that CA, and Python 2.7 cannot match an IP address.
    twin.assert_hostname = False
    twin.tls_server_name = twin.proxy = twin.proxy_headers = None
    return twin
