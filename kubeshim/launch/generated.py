"""The kubeconfig that clients get: a copy of each of the user's files, in which the clusters lead to kubeshim.

Clients disagree on how files are merged. To kubectl the first current context counts, and to Python client 32 the last.
With the same files in the same order, each client makes the choice that it makes directly.
"""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from kubeshim import files
from kubeshim.api import yaml_files
from kubeshim.api.documents import Json, Object, dig
from kubeshim.errors import UserError
from kubeshim.kubeconfig.cluster import Cluster
from kubeshim.kubeconfig.document import KINDS, Document, NamedEntry, as_name, read
from kubeshim.kubeconfig.loader import Kubeconfig
from kubeshim.launch import folder
from kubeshim.launch.plugins import with_plugin

# These say how the real cluster is reached. kubeshim follows them, so the client must not.
_CONNECTION_FIELDS = (
    "server",
    "certificate-authority",
    "certificate-authority-data",
    "insecure-skip-tls-verify",
    "tls-server-name",
    "proxy-url",
)


class GeneratedFile:
    """The copy of one file. Clients edit it too, as `kubectl config use-context` does."""

    def __init__(self, source: Path, path: Path) -> None:
        self.source = source
        self.path = path
        # What the source gave when it was last read. Any difference from this is a client's edit.
        self._generated: Object | None = None

    def write(self, generated: Object | None) -> None:
        """Follow the source's changes, and keep a client's other edits. None means that the source does not exist."""
        if generated is None:
            self.path.unlink(missing_ok=True)
        elif self._generated is None:
            files.write(self.path, yaml_files.dump(generated).encode())
        elif generated != self._generated:
            files.write(self.path, yaml_files.dump(self._with_changes(self._generated, generated)).encode())
        self._generated = generated

    def save_refreshed_tokens(self) -> None:
        """Carry what auth providers stored here back to the source. A refresh token may work only once."""
        before = _providers(self._generated or {})
        if not before or not self.path.exists():
            return
        for name, now in _providers(read(self.path)).items():
            if name not in before or now == before[name]:
                continue
            content = read(self.source)
            in_source = _providers(content).get(name)
            if in_source is None:
                continue
            old = before[name].get("config") or {}
            changes = {key: value for key, value in (now.get("config") or {}).items() if value != old.get(key)}
            in_source["config"] = (in_source.get("config") or {}) | changes
            files.write(self.source, yaml_files.dump(content).encode(), self.source.stat().st_mode & 0o777)
            before[name].update(now)

    def _with_changes(self, old: Object, new: Object) -> Object:
        """Return the copy as clients have left it, with each entry that differs between `old` and `new` renewed."""
        try:
            content = read(self.path)
            Document.of(content, self.path)
        except UserError:
            return new
        if not content.get("current-context") and "current-context" in new:
            content["current-context"] = new["current-context"]
        for key in (f"{kind}s" for kind in KINDS):
            before, after, named = _by_name(old[key]), _by_name(new[key]), _by_name(content.get(key))
            for name in before | after:
                if before[name] != after[name]:
                    named[name] = after[name]
            content[key] = [item for items in named.values() for item in items]
        return content


class GeneratedKubeconfig:
    def __init__(self, sources: list[Path], private: Path, ca: bytes) -> None:
        self.files = [
            GeneratedFile(source, private / folder.kubeconfig_name(index)) for index, source in enumerate(sources)
        ]
        self._private = private
        self._ca = b64encode(ca).decode()
        # The current context of each source when there first was one. A later change must not move a running script.
        self._contexts: dict[Path, Json] = {}

    def write(self, config: Kubeconfig, urls: Mapping[NamedEntry, str]) -> None:
        """A cluster without a URL is broken, and stays so: using it fails as it would without kubeshim."""
        if not any(self._contexts.values()):
            for source, document in config.documents.items():
                if "current-context" in document.others:
                    self._contexts[source] = document.others["current-context"]
        for file in self.files:
            file.write(self._generate(file.source, config, urls))

    def _generate(self, source: Path, config: Kubeconfig, urls: Mapping[NamedEntry, str]) -> Object | None:
        if source not in config.documents:
            return None
        document = config.documents[source]
        content = document.others | {"apiVersion": "v1", "kind": "Config"}
        if config.chosen_context:
            content["current-context"] = config.chosen_context
        elif source in self._contexts:
            content["current-context"] = self._contexts[source]
        else:
            content.pop("current-context", None)
        for kind, entries in document.entries.items():
            content[f"{kind}s"] = [
                {"name": each.written_name, kind: self._fields(kind, each, config, urls)} for each in entries
            ]
        return content

    def _fields(self, kind: str, entry: NamedEntry, config: Kubeconfig, urls: Mapping[NamedEntry, str]) -> Object:
        if entry in urls:
            kept = {key: value for key, value in entry.fields.items() if key not in _CONNECTION_FIELDS}
            return {"server": urls[entry], "certificate-authority-data": self._ca, **kept}
        if kind == "user":
            return with_plugin(entry, self._private, config.environ)
        return entry.fields


def cluster_info(entry: NamedEntry, cluster: Cluster) -> Object:
    """Describe the real cluster as provideClusterInfo does."""
    info = {key: entry.fields[key] for key in _CONNECTION_FIELDS if entry.fields.get(key)}
    info.pop("certificate-authority", None)
    if cluster.ca:
        info["certificate-authority-data"] = b64encode(cluster.ca).decode()
    return info


def _by_name(items: list[Object] | None) -> defaultdict[str, list[Object]]:
    named = defaultdict(list)
    for item in filter(None, items or ()):
        named[as_name(item.get("name"))].append(item)
    return named


def _providers(content: Object) -> dict[str, Object]:
    providers: dict[str, Object] = {}
    for user in content.get("users") or ():
        if isinstance(provider := dig(user, "user", "auth-provider"), dict):
            providers.setdefault(as_name(user.get("name")), provider)
    return providers
