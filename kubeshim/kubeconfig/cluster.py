"""An apiserver, and how to reach it."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from kubeshim.kubeconfig.keyring import Keyring

_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Cluster:
    name: str
    # An http or https URL, which may have a path.
    server: str
    # PEM. If empty, the system's authorities are trusted.
    ca: bytes = field(default=b"", repr=False)
    insecure: bool = False
    tls_server_name: str = ""
    # From proxy-url or the proxy variables, and empty for a direct connection. It may hold a password.
    proxy_url: str = field(default="", repr=False)
    keyring: Keyring = field(default_factory=Keyring, repr=False)

    @property
    def scheme(self) -> str:
        return urlsplit(self.server).scheme

    @property
    def tls(self) -> bool:
        return self.scheme == "https"

    @property
    def address(self) -> tuple[str, int]:
        """The host, in lower case and without brackets, and the port."""
        url = urlsplit(self.server)
        return url.hostname or "", url.port or _DEFAULT_PORTS[url.scheme]

    @property
    def prefix(self) -> str:
        """What comes before /api in a path, such as /k8s/clusters/c-1 on Rancher."""
        return urlsplit(self.server).path.rstrip("/")
