"""Sends a client through kubeshim, wherever it took its server, CA and proxy from.

The script's Configuration keeps its values. Only the connection goes elsewhere.
"""

from .. import routes
from ..frame import is_asynchronous, wrap
from ..transports import with_aiohttp, with_requests, with_urllib3, with_websocket


def redirect_rest_calls(module):
    if is_asynchronous(module):
        with_aiohttp.patch(module)
    else:
        with_urllib3.patch(module)


def remember_loaded_server(module):
    """A script may load the generated kubeconfig and then name another host, which has the real cluster's CA."""

    @wrap(module.KubeConfigLoader, "_set_config")
    def set_config(original, loader, configuration):
        setattr(configuration, routes.LOADED_SERVER, getattr(loader, "host", None))
        return original(loader, configuration)


PATCHES = {
    "client.rest": redirect_rest_calls,
    "stream.ws_client": with_websocket.patch,
    "config.kube_config": remember_loaded_server,
    "pykube.http": with_requests.patch,
}
