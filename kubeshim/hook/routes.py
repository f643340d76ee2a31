"""Asks kubeshim for an endpoint that reaches a server just as the script would have reached it."""

import json
import os
import re
import ssl
from collections import namedtuple

from . import channel
from .frame import Unsupported

JOB = "own-server"
TRUST = os.path.join(channel.FOLDER, "trust.crt")
# The attribute in which a Configuration remembers the server that its kubeconfig gave it.
LOADED_SERVER = "_kubeshim_loaded_server"
READ_HEADER = "Kubeshim-Read"

_STATE = os.path.join(channel.FOLDER, "state.json")
_ORIGIN_AND_PATH = re.compile(r"([^/]*//[^/?#]*)/?(.*)", re.DOTALL)

# How a script would connect. `kubeshim.launch.script_routes` explains the fields.
Connection = namedtuple("Connection", "server loaded_server tls proxy")
Tls = namedtuple("Tls", "verify ca server_name name_check certificate key")
Proxy = namedtuple("Proxy", "url headers no_proxy is_bypassed")

NO_PROXY = Proxy("", (), "", False)

# kubeshim's answer for each connection.
_answers = {}
# The server behind each endpoint that has a secret in its URL.
_servers = {}
# The text of each certificate or key file, and the generated endpoints. Both are read again when their file changes.
_files = {}
_generated = {}


def connection_of(configuration, tls, proxy):
    return Connection(configuration.host, getattr(configuration, LOADED_SERVER, None), tls, proxy)


def url_at_kubeshim(url, connection):
    """Return None for a request that is not for the connection's server."""
    server = (connection.server or "").rstrip("/")
    if not server or not url.startswith(server + "/"):
        return None
    return _endpoint(server, connection) + url[len(server) :]


def url_after_redirect(url, connection):
    """Return the URL at kubeshim for one that a server's redirect has named.

    Another host is reached through kubeshim too. A script that has loaded the generated kubeconfig could not check that
    host by itself, since it has only kubeshim's CA.
    """
    origin, path = _split(url)
    for endpoint, server in list(_servers.items()):
        endpoint_origin, secret = _split(endpoint)
        # kubeshim puts the secret into a redirect that stays within the server's URL.
        if path.startswith(secret + "/"):
            return endpoint_origin + path
        # Any other relative redirect means the server's host, and not kubeshim's.
        if origin == endpoint_origin:
            origin = _split(server)[0]
    other_host = connection._replace(server=origin, loaded_server=connection.loaded_server or connection.server)
    return url_at_kubeshim(origin + path, connection) or url_at_kubeshim(origin + path, other_host)


def tls_of(verify, ca_file, ca_data, server_name, name_check, cert_file, key_file):
    ca = ""
    if verify:
        ca = _authorities(ca_file, ca_data)
    certificate = key = ""
    if cert_file:
        certificate, key = _text_of(cert_file), _text_of(key_file or cert_file)
    if "ENCRYPTED" in key:
        raise Unsupported("the client's key is encrypted")
    return Tls(bool(verify), ca, server_name or "", name_check, certificate, key)


def proxy_of(url, headers, no_proxy, is_bypassed):
    if not url:
        return NO_PROXY
    return Proxy(str(url), tuple(sorted(dict(headers or {}).items())), no_proxy or "", is_bypassed)


def variable(name):
    return os.environ.get(name) or os.environ.get(name.upper())


def is_at_kubeshim(url):
    return any(url.startswith(answer["url"] + "/") for answer in list(_answers.values()) if "url" in answer)


def may_mark(client, url):
    """Whether a header for kubeshim is sure not to reach the server.

    A client that the job own-server has patched drops the header from a request that goes directly.
    """
    if hasattr(client, "_kubeshim_redirect"):
        return True
    return any(url.startswith(endpoint + "/") for endpoint in _generated_endpoints())


def unmarked(headers):
    """Return the headers of a request that goes to its server directly."""
    if not headers or READ_HEADER not in headers:
        return headers
    return {name: value for name, value in headers.items() if name != READ_HEADER}


def _endpoint(server, connection):
    # kubeshim writes its state again when it restarts or its kubeconfig changes.
    key = connection, _stamp(_STATE)
    if key not in _answers:
        _answers[key] = channel.ask(
            {
                "type": "route",
                "server": server,
                "loaded_server": connection.loaded_server or "",
                "tls": connection.tls._asdict(),
                "proxy": connection.proxy._asdict(),
            }
        )
    answer = _answers[key]
    if "error" in answer:
        raise Unsupported(answer["error"])
    endpoint = str(answer["url"])
    if endpoint != server:
        _servers[endpoint] = server
    return endpoint


def _split(url):
    origin, rest = _ORIGIN_AND_PATH.match(url).groups()
    return origin, "/" + rest


def _generated_endpoints():
    stamp = _stamp(_STATE)
    if stamp and stamp not in _generated:
        with open(_STATE, "rb") as file:
            _generated[stamp] = list(json.loads(file.read().decode("utf-8"))["routes"])
    return _generated.get(stamp, ())


def _authorities(ca_file, ca_data):
    if isinstance(ca_data, bytes) and not ca_data.lstrip().startswith(b"-----"):
        ca_data = ssl.DER_cert_to_PEM_cert(ca_data)
    if not ca_file and not ca_data:
        ca_file = ssl.get_default_verify_paths().cafile
    if not ca_file:
        return ca_data or ""
    if not ca_data:
        return _text_of(ca_file)
    return _text_of(ca_file) + "\n" + ca_data


def _text_of(path):
    """A file that has gone keeps its last text, since the client may well have loaded it in time."""
    stamp = _stamp(path)
    if path not in _files or stamp not in (None, _files[path][0]):
        try:
            with open(path, "rb") as file:
                _files[path] = stamp, file.read().decode("ascii", "ignore")
        except EnvironmentError as error:
            raise Unsupported("cannot read %s: %s" % (path, error.strerror))
    text = _files[path][1]
    if "-----BEGIN " not in text:
        raise Unsupported("%s is not in PEM form" % path)
    return text


def _stamp(path):
    """Return a value that changes when the file does, or None if there is no file."""
    try:
        status = os.stat(path)
    except EnvironmentError:
        return None
    return status.st_ino, status.st_mtime, status.st_size
