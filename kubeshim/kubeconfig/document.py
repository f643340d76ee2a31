"""One kubeconfig file, with nothing merged and nothing left out."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from kubeshim.api import yaml_files
from kubeshim.api.documents import Json, Object, dig
from kubeshim.errors import UserError

KINDS = ("cluster", "context", "user")

_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True, eq=False)
class NamedEntry:
    """A cluster, context or user. Several can have one name, so entries are told apart by identity."""

    # YAML makes a number of a name such as 2024.
    written_name: Json
    # The paths in these are absolute.
    fields: Object = field(repr=False)
    file: Path

    @property
    def name(self) -> str:
        return as_name(self.written_name)


@dataclass(frozen=True)
class Document:
    # By kind, in the order of the file.
    entries: dict[str, list[NamedEntry]]
    # The current context, preferences and extensions.
    others: Object = field(repr=False)

    @classmethod
    def of(cls, content: Object, file: Path) -> Self:
        others = dict(content)
        entries = {kind: _entries(others.pop(f"{kind}s", None) or [], kind, file) for kind in KINDS}
        return cls(entries, others)


def read(file: Path) -> Object:
    """Return the content of a kubeconfig file."""
    documents = yaml_files.load(yaml_files.read_text(file, f"the kubeconfig {file}"), str(file))
    if not documents:
        return {}
    if len(documents) > 1:
        raise UserError(f"{file}: a kubeconfig is one YAML document, and this has {len(documents)}; split the file")
    content = documents[0]
    if not isinstance(content, dict) or content.get("kind") not in (None, "", "Config"):
        raise UserError(f"{file} is not a kubeconfig: expected `kind: Config`, with clusters, contexts and users")
    return content


def as_name(value: Json) -> str:
    if value is None:
        return ""
    return str(value)


def _entries(items: Json, kind: str, file: Path) -> list[NamedEntry]:
    if not isinstance(items, list):
        raise UserError(f"{file}: {kind}s must be a list")
    entries = []
    for index, item in enumerate(items):
        fields = dig(item, kind) or {}
        if not isinstance(item, dict | None) or not isinstance(fields, dict):
            raise UserError(f"{file}: {kind}s[{index}] must be a mapping, with a name and a {kind} mapping")
        for key, value in fields.items():
            if _has_nul(value):
                raise UserError(f"{file}: {kind}s[{index}]: {key!r} {yaml_files.HAS_NUL}")
        if item:
            entries.append(NamedEntry(item.get("name", ""), _with_absolute_paths(fields, file.parent), file))
    return entries


def _has_nul(value: Json) -> bool:
    """No path, host name, argument or variable can hold one."""
    if isinstance(value, dict):
        return any(map(_has_nul, value.values()))
    if isinstance(value, list):
        return any(map(_has_nul, value))
    return isinstance(value, str) and "\0" in value


def _with_absolute_paths(fields: Object, folder: Path) -> Object:
    paths = {key: fields[key] for key in _FILE_FIELDS if fields.get(key)}
    return fields | {key: os.path.normpath(folder / str(path)) for key, path in paths.items()}
