"""The user's kubeconfig files, merged as kubectl merges them: the first to name something wins."""

import os
from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from kubeshim.api import yaml_files
from kubeshim.api.documents import Json, Object, dig
from kubeshim.errors import UserError
from kubeshim.kubeconfig.cluster import Cluster
from kubeshim.kubeconfig.keyring import Keyring, Pem
from kubeshim.kubeconfig.proxies import proxy_for

KINDS = ("cluster", "context", "user")

_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class Entry(NamedTuple):
    """A cluster, context or user. The paths in its fields are absolute."""

    fields: Object
    file: Path


@dataclass
class Kubeconfig:
    # Every file that was asked for, whether or not it exists.
    files: list[Path]
    environ: Mapping[str, str] = field(repr=False)
    current_context: str = ""
    # By kind, then by name.
    entries: dict[str, dict[str, Entry]] = field(default_factory=lambda: {kind: {} for kind in KINDS}, repr=False)
    # Preferences and extensions.
    others: Object = field(default_factory=dict, repr=False)
    keyring: Keyring = field(default_factory=Keyring)

    @classmethod
    def load(cls, paths: str | None, environ: Mapping[str, str], context: str = "") -> Self:
        """Read the files, and check what the current context needs. Other contexts may be broken."""
        config = cls(locate(paths, environ), environ, context)
        for file in [file for file in config.files if os.path.exists(file)] or config.files[:1]:
            config._merge(file)
        if not config.entries["cluster"]:
            raise UserError(f"the kubeconfig {config.name} has no cluster")
        config.keyring.sources = tuple(config._key_pairs())
        config.current_cluster()
        config._check_current_user()
        return config

    def read_again(self) -> "Kubeconfig":
        """The context stays: a `kubectl config use-context` elsewhere must not move a running script."""
        return self.load(self.name, self.environ, self.current_context)

    @property
    def name(self) -> str:
        return os.pathsep.join(map(str, self.files))

    def clusters(self) -> dict[str, Cluster]:
        """Return the clusters that can be used, the current context's first."""
        usable = {current.name: current} if (current := self.current_cluster()) else {}
        for name in self.entries["cluster"]:
            with suppress(UserError):
                usable[name] = self.cluster(name)
        return usable

    def current_cluster(self) -> Cluster | None:
        return self.cluster(self._current("cluster")) if self.current_context else None

    def current_user(self) -> Object:
        # To kubectl, a context whose user is not there is anonymous.
        user = self.entries["user"].get(self._current("user")) if self.current_context else None
        return user.fields if user else {}

    def cluster(self, name: str) -> Cluster:
        fields, file = self._entry("cluster", name)
        try:
            cluster = Cluster(
                name=name,
                server=_server_url(fields),
                insecure=fields.get("insecure-skip-tls-verify") is True,
                tls_server_name=str(fields.get("tls-server-name") or ""),
                keyring=self.keyring,
            )
            scheme = "https" if cluster.tls else "http"
            return replace(
                cluster,
                ca=read_pem(fields, "certificate-authority") if cluster.tls and not cluster.insecure else b"",
                proxy_url=str(fields.get("proxy-url") or proxy_for(scheme, *cluster.address, self.environ)),
            )
        except ValueError as error:
            raise UserError(f"{file}: cluster {name!r}: {error}") from error

    def _current(self, kind: str) -> str:
        return _text(self._entry("context", self.current_context).fields.get(kind))

    def _entry(self, kind: str, name: str) -> Entry:
        if name not in self.entries[kind]:
            known = ", ".join(map(repr, list(self.entries[kind])[:10])) or "none"
            raise UserError(f"the kubeconfig {self.name} has no {kind} {name!r} (it has {known})")
        return self.entries[kind][name]

    def _check_current_user(self) -> None:
        try:
            for key in ("client-certificate", "client-key"):
                read_pem(self.current_user(), key)
        except ValueError as error:
            raise UserError(f"{self.name}: user {self._current('user')!r}: {error}") from error

    def _key_pairs(self) -> Iterator[tuple[Pem, Pem]]:
        for user in self.entries["user"].values():
            with suppress(ValueError):
                certificate, key = _pem(user.fields, "client-certificate"), _pem(user.fields, "client-key")
                if certificate and key:
                    yield certificate, key

    def _merge(self, file: Path) -> None:
        document = read(file)
        current_context = _text(document.pop("current-context", None))
        self.current_context = self.current_context or current_context
        for kind in KINDS:
            own: dict[str, Entry] = {}
            for name, fields in _named(document.pop(f"{kind}s", None) or [], kind, file):
                entry = Entry(_with_absolute_paths(fields, file.parent), file)
                if own.setdefault(name, entry) != entry:
                    raise UserError(f"{file}: two {kind}s are named {name!r}; rename or remove one")
                self.entries[kind].setdefault(name, entry)
        self.others = document | self.others


def locate(paths: str | None, environ: Mapping[str, str]) -> list[Path]:
    listed = filter(None, (paths or environ.get("KUBECONFIG", "")).split(os.pathsep))
    return [Path(os.path.abspath(os.path.expanduser(path))) for path in list(listed) or ["~/.kube/config"]]


def read(file: Path) -> Object:
    """Return one file's document."""
    documents = yaml_files.load(yaml_files.read_text(file, f"the kubeconfig {file}"), str(file))
    if len(documents) > 1:
        raise UserError(f"{file}: a kubeconfig is one YAML document, and this has {len(documents)}; split the file")
    document = documents[0] if documents else {}
    if not isinstance(document, dict) or document.get("kind") not in (None, "", "Config"):
        raise UserError(f"{file} is not a kubeconfig: expected `kind: Config`, with clusters, contexts and users")
    return document


def _named(items: Json, kind: str, file: Path) -> Iterable[tuple[str, Object]]:
    if not isinstance(items, list):
        raise UserError(f"{file}: {kind}s must be a list")
    for index, item in enumerate(items):
        fields = dig(item, kind) or {}
        if not isinstance(item, dict | None) or not isinstance(fields, dict):
            raise UserError(f"{file}: {kind}s[{index}] must be a mapping, with a name and a {kind} mapping")
        if item:
            yield _text(item.get("name")), fields


def _text(name: Json) -> str:
    return "" if name is None else str(name)


def _with_absolute_paths(fields: Object, folder: Path) -> Object:
    paths = {key: fields[key] for key in _FILE_FIELDS if fields.get(key)}
    return fields | {key: os.path.normpath(folder / str(path)) for key, path in paths.items()}


def _server_url(fields: Object) -> str:
    server = _text(fields.get("server")).strip()
    if "://" not in server:
        server = f"https://{server}"
    with suppress(ValueError):
        url = urlsplit(server)
        if url.scheme in ("http", "https") and url.hostname and url.hostname.encode("idna") and url.port != 0:
            return server
    raise ValueError("its server must be a URL such as https://host:6443")


def _pem(fields: Object, key: str) -> Pem:
    if data := fields.get(f"{key}-data"):
        try:
            return b64decode(str(data))
        except ValueError:
            raise ValueError(f"{key}-data is not base64") from None
    return Path(fields[key]) if fields.get(key) else b""


def read_pem(fields: Object, key: str) -> bytes:
    source = _pem(fields, key)
    try:
        pem = source.read_bytes() if isinstance(source, Path) else source
    except OSError as error:
        raise ValueError(f"cannot read its {key} {error.filename}: {error.strerror}") from error
    if source and b"-----BEGIN " not in pem:
        raise ValueError(f"its {key} is not in PEM form")
    return pem
