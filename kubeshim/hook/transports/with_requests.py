"""The calls of pykube and pykube-ng."""

from .. import routes
from ..frame import stepping_aside, wrap
from .with_urllib3 import name_check_of


def patch(module):
    import urllib3

    requests = module.requests

    @wrap(module.KubernetesHTTPAdapter, "_do_send")
    def send(original, adapter, request, **options):
        target = None
        with stepping_aside(routes.JOB, module.__name__):
            ca_file = verify = options.get("verify", True)
            if verify is True:
                ca_file = requests.utils.DEFAULT_CA_BUNDLE_PATH
            certificate, key = options.get("cert") or (None, None)
            tls = routes.tls_of(verify, ca_file, None, None, name_check_of(urllib3), certificate, key)
            proxy_url = requests.utils.select_proxy(request.url, options.get("proxies"))
            proxy = routes.proxy_of(proxy_url, None, None, is_bypassed=False)
            connection = routes.Connection(adapter.kube_config.cluster["server"], None, tls, proxy)
            # pykube builds every URL from its server's, and requests comes here again for each redirect.
            target = routes.url_after_redirect(request.url, connection)
        if not target:
            return original(adapter, request, **options)
        redirected = request.copy()
        redirected.url = target
        response = original(adapter, redirected, **dict(options, verify=routes.TRUST, proxies={}))
        response.request, response.url = request, request.url
        return response
