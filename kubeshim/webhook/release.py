"""Which form of sidecar the cluster can run. Where native ones are unknown, one would keep its pod from starting."""

import ssl
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPException, HTTPSConnection

from kubeshim.api.documents import dig, parse
from kubeshim.errors import UserError
from kubeshim.sidecar.options import Form
from kubeshim.sidecar.pod import HOST, PORT, SERVICE_ACCOUNT

# Native sidecars came with 1.29, and a kubelet may be three releases older than its apiserver.
_EVERY_NODE_HAS_NATIVE = 32


def form_for_cluster(environ: Mapping[str, str]) -> Form:
    """Ask the pod's own cluster for /version, which needs no rights. Outside a pod there is no cluster to ask."""
    if not environ.get(HOST):
        return "native"
    try:
        trust = ssl.create_default_context(cafile=SERVICE_ACCOUNT / "ca.crt")
        token = (SERVICE_ACCOUNT / "token").read_text().strip()
        connection = HTTPSConnection(environ[HOST], int(environ.get(PORT, 443)), timeout=5, context=trust)
        with closing(connection):
            connection.request("GET", "/version", headers={"Authorization": f"Bearer {token}"})
            answer = connection.getresponse()
            if answer.status != 200:
                raise HTTPException(f"the apiserver answered {answer.status}")
            # Some platforms write 31+.
            minor = int(str(dig(parse(answer.read()), "minor")).rstrip("+"))
    except (OSError, HTTPException, ValueError) as error:
        raise UserError(f"cannot read the cluster's version ({error}); --sidecar makes that unnecessary") from error
    if minor < _EVERY_NODE_HAS_NATIVE:
        return "plain"
    return "native"
