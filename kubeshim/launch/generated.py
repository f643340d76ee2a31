"""The kubeconfig that clients get: the user's own, with each cluster's address replaced by one of kubeshim's."""

import sys
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path

from kubeshim.api import yaml_files
from kubeshim.api.documents import Json, Object, dig
from kubeshim.kubeconfig import loader
from kubeshim.kubeconfig.cluster import Cluster
from kubeshim.kubeconfig.loader import KINDS, Entry, Kubeconfig
from kubeshim.launch import files

# How the real cluster is reached. These are now kubeshim's business.
_WAY_THERE = (
    "server",
    "certificate-authority",
    "certificate-authority-data",
    "insecure-skip-tls-verify",
    "tls-server-name",
    "proxy-url",
)


def generate(config: Kubeconfig, urls: Mapping[str, str], ca: bytes, folder: Path) -> Object:
    """A cluster without a URL is broken, and stays so: using it fails as it would without kubeshim."""
    fields = {kind: {name: entry.fields for name, entry in config.entries[kind].items()} for kind in KINDS}
    for name, url in urls.items():
        kept = {key: value for key, value in fields["cluster"][name].items() if key not in _WAY_THERE}
        fields["cluster"][name] = {"server": url, "certificate-authority-data": b64encode(ca).decode(), **kept}
    fields["user"] = {name: _user(entry, folder) for name, entry in config.entries["user"].items()}
    lists = {f"{kind}s": [{"name": name, kind: body} for name, body in fields[kind].items()] for kind in KINDS}
    return {**config.others, "apiVersion": "v1", "kind": "Config", "current-context": config.current_context, **lists}


def route(config: Kubeconfig, cluster: Cluster) -> Object:
    """Describe the real cluster as provideClusterInfo does."""
    fields = config.entries["cluster"][cluster.name].fields
    described = {key: fields[key] for key in _WAY_THERE if fields.get(key) and key != "certificate-authority"}
    return described | ({"certificate-authority-data": b64encode(cluster.ca).decode()} if cluster.ca else {})


def save_refreshed_tokens(config: Kubeconfig, written: Object, file: Path) -> None:
    """Carry what auth providers stored in the generated file back to the user's. A refresh token may work only once."""
    before = _providers(written)
    if not before or not file.exists():
        return
    for name, now in _providers(loader.read(file)).items():
        if name not in before or now == before[name]:
            continue
        source = config.entries["user"][name].file
        document = loader.read(source)
        if (theirs := _providers(document).get(name)) is not None:
            old = before[name].get("config") or {}
            changes = {key: value for key, value in (now.get("config") or {}).items() if value != old.get(key)}
            theirs["config"] = (theirs.get("config") or {}) | changes
            files.write(source, yaml_files.dump(document).encode(), source.stat().st_mode & 0o777)
            before[name].update(now)


def _providers(document: Object) -> dict[str, Object]:
    found = {str(dig(user, "name")): dig(user, "user", "auth-provider") for user in document.get("users") or ()}
    return {name: provider for name, provider in found.items() if isinstance(provider, dict)}


def _user(entry: Entry, folder: Path) -> Object:
    plugin: Json = entry.fields.get("exec")
    if not dig(plugin, "command") or not isinstance(plugin.get("args") or [], list):
        return entry.fields
    wrapper = ["-I", "-S", folder / "plugin.py", entry.file.parent, plugin.get("installHint") or ""]
    arguments = [*wrapper, plugin["command"], *(plugin.get("args") or ())]
    return entry.fields | {"exec": plugin | {"command": sys.executable, "args": list(map(str, arguments))}}
