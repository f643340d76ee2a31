"""The user's kubeconfig files, each as it is, and merged as kubectl merges them: the first to name something wins.

Other clients merge in other ways. So the merged view serves only kubeshim's own questions, and no client is given it.
"""

import os
from base64 import b64decode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from kubeshim.api.documents import Object
from kubeshim.errors import UserError
from kubeshim.kubeconfig.cluster import Cluster
from kubeshim.kubeconfig.document import KINDS, Document, NamedEntry, as_name, read
from kubeshim.kubeconfig.keyring import Keyring, Pem
from kubeshim.kubeconfig.proxies import proxy_for_cluster


@dataclass
class Kubeconfig:
    # Every file that was asked for, whether or not it exists.
    files: list[Path]
    environ: Mapping[str, str] = field(repr=False)
    # The files that exist.
    documents: dict[Path, Document] = field(repr=False)
    # From --context. It takes the place of every file's current context.
    chosen_context: str = ""
    keyring: Keyring = field(default_factory=Keyring)
    current_context: str = field(init=False)
    # The merged view: by kind, then by name.
    entries: dict[str, dict[str, NamedEntry]] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.current_context = self.chosen_context
        for document in self.documents.values():
            self.current_context = self.current_context or as_name(document.others.get("current-context"))
        self.entries = {kind: {} for kind in KINDS}
        for kind in KINDS:
            for entry in self.every(kind):
                self.entries[kind].setdefault(entry.name, entry)
        self.keyring.sources = tuple(self._key_pairs())

    @classmethod
    def read(cls, paths: str | None, environ: Mapping[str, str], context: str = "") -> Self:
        """Read the files. They may be missing, and their contexts may be broken."""
        files = locate(paths, environ)
        documents = {file: Document.of(read(file), file) for file in dict.fromkeys(files) if os.path.exists(file)}
        return cls(files, environ, documents, context)

    @classmethod
    def load(cls, paths: str | None, environ: Mapping[str, str], context: str = "") -> Self:
        """Read the files, and check them."""
        config = cls.read(paths, environ, context)
        config.check()
        return config

    def read_again(self) -> Kubeconfig:
        """The context stays: a `kubectl config use-context` elsewhere must not move a running script."""
        config = self.read(self.name, self.environ, self.chosen_context)
        config.current_context = self.current_context or config.current_context
        return config

    def check(self) -> None:
        """Raise a UserError unless there is a cluster, and all that the current context needs."""
        self.check_exists()
        if not self.entries["cluster"]:
            raise UserError(f"the kubeconfig {self.name} has no cluster")
        self.current_cluster()
        try:
            for key in ("client-certificate", "client-key"):
                read_pem(self.current_user(), key)
        except ValueError as error:
            raise UserError(f"{self.name}: user {self._current('user')!r}: {error}") from error

    def problem(self) -> str:
        """Return what `check` would complain of, if anything."""
        try:
            self.check()
        except UserError as error:
            return str(error)
        return ""

    def check_exists(self) -> None:
        if not self.documents:
            # Reading gives the cause, which may be a folder that cannot be entered.
            read(self.files[0])

    @property
    def name(self) -> str:
        return os.pathsep.join(map(str, self.files))

    def every(self, kind: str) -> list[NamedEntry]:
        """Return the entries of a kind, with those that an earlier one of the same name hides from kubectl."""
        return [entry for document in self.documents.values() for entry in document.entries[kind]]

    def clusters(self) -> dict[NamedEntry, Cluster]:
        """Return the clusters that can be used, the current context's first."""
        entries = self.every("cluster")
        with suppress(UserError):
            entries.insert(0, self._entry("cluster", self._current("cluster")))
        usable = {}
        for entry in dict.fromkeys(entries):
            with suppress(UserError):
                usable[entry] = self.cluster(entry)
        return usable

    def current_cluster(self) -> Cluster | None:
        if not self.current_context:
            return None
        return self.cluster(self._entry("cluster", self._current("cluster")))

    def current_user(self) -> Object:
        # To kubectl, a context whose user is not there is anonymous.
        if self.current_context and (user := self.entries["user"].get(self._current("user"))):
            return user.fields
        return {}

    def cluster(self, entry: NamedEntry) -> Cluster:
        fields = entry.fields
        try:
            cluster = Cluster(
                name=entry.name,
                server=server_url(as_name(fields.get("server"))),
                insecure=fields.get("insecure-skip-tls-verify") is True,
                tls_server_name=str(fields.get("tls-server-name") or ""),
                keyring=self.keyring,
                disable_compression=fields.get("disable-compression") is True,
            )
            if cluster.tls and not cluster.insecure:
                cluster = replace(cluster, ca=read_pem(fields, "certificate-authority"))
        except ValueError as error:
            raise UserError(f"{entry.file}: cluster {entry.name!r}: {error}") from error
        proxy_url = fields.get("proxy-url") or proxy_for_cluster(cluster.scheme, *cluster.address, self.environ)
        return replace(cluster, proxy_url=str(proxy_url))

    def _current(self, kind: str) -> str:
        return as_name(self._entry("context", self.current_context).fields.get(kind))

    def _entry(self, kind: str, name: str) -> NamedEntry:
        if name not in self.entries[kind]:
            known = ", ".join(map(repr, list(self.entries[kind])[:10])) or "none"
            raise UserError(f"the kubeconfig {self.name} has no {kind} {name!r} (it has {known})")
        return self.entries[kind][name]

    def _key_pairs(self) -> Iterator[tuple[Pem, Pem]]:
        for user in self.every("user"):
            with suppress(ValueError):
                certificate, key = _pem(user.fields, "client-certificate"), _pem(user.fields, "client-key")
                if certificate and key:
                    yield certificate, key


def locate(paths: str | None, environ: Mapping[str, str]) -> list[Path]:
    paths = paths or environ.get("KUBECONFIG", "")
    listed = [path for path in paths.split(os.pathsep) if path] or ["~/.kube/config"]
    return [Path(os.path.abspath(os.path.expanduser(path))) for path in listed]


def server_url(server: str) -> str:
    server = server.strip()
    if "://" not in server:
        # kubectl and the Python clients speak plain HTTP to such a server, even if the kubeconfig gives it a CA.
        server = f"http://{server}"
    # Encoding a bad name raises ValueError, and so does reading a bad port.
    with suppress(ValueError):
        url = urlsplit(server)
        if url.scheme in ("http", "https") and url.hostname and url.hostname.encode("idna") and url.port != 0:
            return server
    raise ValueError("its server must be a URL such as https://host:6443")


def read_pem(fields: Object, key: str) -> bytes:
    """Return what `KEY-data` holds, or else the file that `KEY` names. A ValueError says what is wrong with it."""
    pem = _pem(fields, key)
    if not pem:
        return b""
    if isinstance(pem, Path):
        try:
            pem = pem.read_bytes()
        except OSError as error:
            raise ValueError(f"cannot read its {key} {error.filename}: {error.strerror}") from error
    if b"-----BEGIN " not in pem:
        raise ValueError(f"its {key} is not in PEM form")
    return pem


def _pem(fields: Object, key: str) -> Pem:
    if data := fields.get(f"{key}-data"):
        try:
            return b64decode(str(data))
        except ValueError:
            raise ValueError(f"{key}-data is not base64") from None
    if fields.get(key):
        return Path(fields[key])
    return b""
