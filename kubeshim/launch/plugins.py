"""How the generated kubeconfig calls a credential plugin."""

import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from kubeshim.api import yaml_files
from kubeshim.api.documents import Json, Object, dig
from kubeshim.errors import UserError
from kubeshim.kubeconfig.document import NamedEntry
from kubeshim.launch.sources import proxy_variables


def with_plugin(user: NamedEntry, private: Path, environ: Mapping[str, str]) -> Object:
    """Return a user's fields. The plugin runs in kubeshim's wrapper, unless kubectl would refuse to run that."""
    plugin: Json = user.fields.get("exec")
    if not dig(plugin, "command") or not all(isinstance(plugin.get(key) or [], list) for key in ("args", "env")):
        return user.fields
    if _has_allowlist(environ):
        return user.fields | {"exec": plugin | _unwrapped(plugin, user.file.parent, environ)}
    # One word, since old releases of kubernetes_asyncio join the arguments and split them again.
    described = quote(json.dumps([str(plugin["command"]), str(user.file.parent), plugin.get("installHint") or ""]))
    arguments = ["-I", "-S", private / "plugin.py", described, *(plugin.get("args") or ())]
    return user.fields | {"exec": plugin | {"command": sys.executable, "args": list(map(str, arguments))}}


def _unwrapped(plugin: Object, folder: Path, environ: Mapping[str, str]) -> Object:
    """The plugin keeps its name, and gets the user's own variables through `env`. One that was unset becomes empty."""
    command = str(plugin["command"])
    if os.sep in command:
        command = os.path.normpath(folder / command)
    names = ["KUBECONFIG", *proxy_variables(environ)]
    own = [{"name": name, "value": environ.get(name, "")} for name in names]
    return {"command": command, "env": [*own, *(plugin.get("env") or ())]}


def _has_allowlist(environ: Mapping[str, str]) -> bool:
    """Whether the user's kuberc lets kubectl run only the plugins that it names."""
    file = os.path.expanduser(environ.get("KUBERC") or "~/.kube/kuberc")
    with suppress(UserError):
        documents = yaml_files.load(yaml_files.read_text(file), file)
        return any(dig(document, "credentialPluginPolicy") == "Allowlist" for document in documents)
    return False
