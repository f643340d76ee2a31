"""An apiserver, and how to reach it."""

from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from kubeshim.kubeconfig.keyring import Keyring

# A server's name must be among its certificate's alternative names, as for kubectl. Some clients also take the
# subject's common name, and a script can switch the check off.
NameCheck = Literal["strict", "common-name", "none"]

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
    disable_compression: bool = False
    # A kubeconfig cannot set the rest. They are for a script that has settings of its own.
    name_check: NameCheck = "strict"
    proxy_headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    # What a caller's path must begin with, so that nobody else can use those settings.
    secret_prefix: str = field(default="", repr=False)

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
