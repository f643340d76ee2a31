"""Every call of the asyncio clients. REST calls and WebSockets alike end in their session's `_request`."""

import copy
import re
import ssl

from .. import routes
from ..frame import stepping_aside, wrap


def patch(module):
    @wrap(module.RESTClientObject, "__init__")
    def initialise(original, client, configuration, *args, **kwargs):
        original(client, configuration, *args, **kwargs)
        with stepping_aside(routes.JOB, module.__name__):
            client._kubeshim_redirect = _Redirect(configuration, module)
            if client.pool_manager is not None:
                client._kubeshim_redirect.take_over(client.pool_manager)

    if hasattr(module.RESTClientObject, "_create_pool_manager"):

        @wrap(module.RESTClientObject, "_create_pool_manager")
        def create(original, client):
            session = original(client)
            if hasattr(client, "_kubeshim_redirect"):
                client._kubeshim_redirect.take_over(session)
            return session


class _Redirect(object):
    """The client reads its TLS settings once, as it is created, and so does this."""

    def __init__(self, configuration, module):
        if set(getattr(configuration, "client_session_kwargs", None) or ()) & {"connector", "proxy"}:
            raise routes.Unsupported("the session has a connector or a proxy of the script's own")
        ca_file = configuration.ssl_ca_cert
        if not ca_file and hasattr(module, "certifi"):
            ca_file = module.certifi.where()
        ca_data = getattr(configuration, "ca_cert_data", None)
        certificate, key = configuration.cert_file, configuration.key_file
        self.tls = routes.tls_of(configuration.verify_ssl, ca_file, ca_data, None, "common-name", certificate, key)
        self.context = ssl.create_default_context(cafile=routes.TRUST)
        if certificate:
            self.context.load_cert_chain(certificate, key)
        self.configuration = configuration
        self.proxy = configuration.proxy
        self.where = module.__name__

    def take_over(self, session):
        send, request_class, trusts_variables = session._request, session._request_class, session.trust_env

        def request(method, url, **options):
            target = None
            with stepping_aside(routes.JOB, self.where):
                http_url = re.sub("^ws", "http", str(url))
                connection = self.connection(http_url, options.get("proxy_headers"), trusts_variables)
                target = routes.url_at_kubeshim(http_url, connection)
            if not target:
                options["headers"] = routes.unmarked(options.get("headers"))
                return send(method, url, **options)
            for name in "proxy", "proxy_headers", "server_hostname":
                options.pop(name, None)
            return twin._request(method, target, **dict(options, ssl=self.context))

        def new_request(method, url, **options):
            """aiohttp calls this again for each redirect."""
            if not routes.is_at_kubeshim(str(url)):
                with stepping_aside(routes.JOB, self.where):
                    proxy_headers = getattr(self.configuration, "proxy_headers", None)
                    connection = self.connection(str(url), proxy_headers, trusts_variables)
                    url = type(url)(routes.url_after_redirect(str(url), connection), encoded=True)
            return request_class(method, url, **options)

        # This copy shares the connections, and never chooses a proxy.
        twin = copy.copy(session)
        vars(twin).update(_trust_env=False, _default_proxy=None, _request_class=new_request)
        vars(session)["_request"] = request

    def connection(self, url, proxy_headers, trusts_variables):
        proxy = routes.proxy_of(self.proxy, proxy_headers, None, is_bypassed=False)
        if trusts_variables and not self.proxy:
            scheme = url.partition(":")[0]
            proxy = routes.proxy_of(
                routes.variable(scheme + "_proxy"), None, routes.variable("no_proxy"), is_bypassed=None
            )
        tls = self.tls._replace(server_name=getattr(self.configuration, "tls_server_name", None) or "")
        return routes.connection_of(self.configuration, tls, proxy)
