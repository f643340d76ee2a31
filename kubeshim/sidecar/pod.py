"""The cluster as the sidecar finds it in its pod."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from kubeshim.errors import UserError
from kubeshim.kubeconfig.document import Document
from kubeshim.kubeconfig.loader import Kubeconfig

logger = logging.getLogger(__name__)

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
HOST, PORT = "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"

_NAME = "in-cluster"


class PodConfig(Kubeconfig):
    """Its one file is the cluster's CA, which may be rotated."""

    def read_again(self) -> Kubeconfig:
        return kubeconfig(self.environ)


def kubeconfig(environ: Mapping[str, str]) -> Kubeconfig:
    """Describe the pod's cluster. The token is for clients of the generated kubeconfig: kubeshim never sends it."""
    host, port = environ.get(HOST), environ.get(PORT)
    if not host or not port:
        raise UserError(f"--in-cluster works only in a pod: {HOST} and {PORT} are not set")
    ca = SERVICE_ACCOUNT / "ca.crt"
    if ":" in host:
        host = f"[{host}]"
    cluster = {"server": f"https://{host}:{port}"}
    context = {"cluster": _NAME, "user": _NAME}
    if ca.exists():
        cluster["certificate-authority"] = str(ca)
    else:
        # The ServiceAccount may forbid the mount. A sidecar that failed would keep the whole pod from starting.
        logger.warning("%s is missing: this pod has no service account token, so in-cluster clients will fail", ca)
    with suppress(OSError):
        context["namespace"] = (SERVICE_ACCOUNT / "namespace").read_text().strip()
    parts = {"cluster": cluster, "context": context, "user": {"tokenFile": str(SERVICE_ACCOUNT / "token")}}
    content = {f"{kind}s": [{"name": _NAME, kind: fields}] for kind, fields in parts.items()}
    config = PodConfig([ca], environ, {ca: Document.of(content, ca)}, _NAME)
    config.current_cluster()
    return config
