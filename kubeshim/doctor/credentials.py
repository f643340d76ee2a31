"""The credentials of a kubeconfig's current user. The proxy only relays a caller's, but the doctor is the caller."""

import json
import os
import subprocess
import sys
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from kubeshim.api.documents import Json, Object, dig, parse
from kubeshim.api.yaml_files import read_text
from kubeshim.errors import UserError
from kubeshim.kubeconfig.cluster import Cluster
from kubeshim.kubeconfig.keyring import KeyPair, Keyring
from kubeshim.kubeconfig.loader import Kubeconfig, read_pem

# Long enough to log in through a browser.
_PLUGIN_SECONDS = 120
_IMPERSONATION = {"as": "Impersonate-User", "as-uid": "Impersonate-Uid", "as-groups": "Impersonate-Group"}


@dataclass(frozen=True)
class Credentials:
    # Such as "a token". Empty for an anonymous caller.
    description: str = ""
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    pair: KeyPair | None = field(default=None, repr=False)


def credentials_of(config: Kubeconfig, cluster: Cluster) -> Credentials:
    user = config.current_user()
    authorization = _authorization(user)
    certificate, key = read_pem(user, "client-certificate"), read_pem(user, "client-key")
    source = ""
    if user.get("exec") and not (authorization or certificate):
        folder = next(entry.file.parent for entry in config.entries["user"].values() if entry.fields is user)
        issued = _run_plugin(user["exec"], folder, cluster)
        authorization = _authorization({"token": issued.get("token")})
        certificate = str(issued.get("clientCertificateData") or "").encode()
        key = str(issued.get("clientKeyData") or "").encode()
        source = " from the credential plugin"
    headers = _headers(authorization, user)
    kinds, pair = [], None
    if certificate:
        kinds.append("a client certificate")
        pair = _pair(certificate, key)
    if authorization.startswith("Bearer"):
        kinds.append("a token")
    elif authorization:
        kinds.append("a password")
    return Credentials(" and ".join(kinds) + source, headers, pair)


def _headers(authorization: str, user: Object) -> tuple[tuple[str, str], ...]:
    headers = []
    if authorization:
        headers.append(("Authorization", authorization))
    headers += [(header, str(value)) for header, values in _impersonation(user) for value in _listed(values)]
    if not all(value.isprintable() for _, value in headers):
        raise UserError("the user's token or impersonated name holds a line break or another control character")
    return tuple(headers)


def _impersonation(user: Object) -> Iterator[tuple[str, Json]]:
    yield from ((header, user.get(name)) for name, header in _IMPERSONATION.items())
    if isinstance(extra := user.get("as-user-extra"), dict):
        yield from ((f"Impersonate-Extra-{quote(key, safe='')}", values) for key, values in extra.items())


def _authorization(user: Object) -> str:
    provider = dig(user, "auth-provider", "config")
    token = user.get("token") or dig(provider, "id-token") or dig(provider, "access-token")
    if not token and user.get("tokenFile"):
        token = read_text(user["tokenFile"], f"the tokenFile {user['tokenFile']}")
    if token:
        return f"Bearer {str(token).strip()}"
    if user.get("username"):
        return "Basic " + b64encode(f"{user['username']}:{user.get('password') or ''}".encode()).decode()
    return ""


def _pair(certificate: bytes, key: bytes) -> KeyPair:
    try:
        leaf = x509.load_pem_x509_certificate(certificate).public_bytes(Encoding.DER)
    except ValueError as error:
        raise UserError("the client certificate cannot be parsed") from error
    if pair := Keyring(((certificate, key),)).find(leaf):
        return pair
    raise UserError("the client key is missing, is encrypted, or belongs to another certificate")


def _run_plugin(plugin: Json, folder: Path, cluster: Cluster) -> Object:
    name = str(dig(plugin, "command") or "")
    if not name:
        raise UserError("the user's exec entry has no command")
    interactive = sys.stdin is not None and sys.stdin.isatty() and plugin.get("interactiveMode") != "Never"
    spec: Object = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = {"server": cluster.server, "certificate-authority-data": b64encode(cluster.ca).decode()}
    request = {"kind": "ExecCredential", "apiVersion": plugin.get("apiVersion"), "spec": spec}
    variables = {str(dig(each, "name")): str(dig(each, "value")) for each in _listed(plugin.get("env"))}
    program = name
    if os.sep in name:
        # A relative path starts at the kubeconfig's folder.
        program = str(folder / name)
    try:
        done = subprocess.run(
            [program, *map(str, _listed(plugin.get("args")))],
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=_PLUGIN_SECONDS,
        )
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise UserError(
            f"cannot run the credential plugin {name}: {cause}. {plugin.get('installHint') or ''}"
        ) from error
    except subprocess.TimeoutExpired as error:
        raise UserError(f"the credential plugin {name} did not finish in {_PLUGIN_SECONDS} seconds") from error
    issued = dig(parse(done.stdout), "status")
    if done.returncode or not (dig(issued, "token") or dig(issued, "clientCertificateData")):
        raise UserError(f"the credential plugin {name} gave no credentials (exit status {done.returncode})")
    return dict(issued)


def _listed(value: Json) -> list[Json]:
    if isinstance(value, list):
        return value
    if value:
        return [value]
    return []
