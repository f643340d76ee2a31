"""Keeping a container's calls to the sidecar out of its HTTP proxy, which would dial its own 127.0.0.1."""

import re

from kubeshim.api.documents import Object, dig
from kubeshim.sidecar.definition import LOOPBACK
from kubeshim.sidecar.fields import Undo, entries, named

_NAMES = ("NO_PROXY", "no_proxy")
_PROXY_VARIABLE = re.compile("(https?|all|no)_proxy", re.IGNORECASE)
# The kubelet fills these in from envFrom. One that is not there stays as it is written, and matches no host.
_FROM_SOURCES = f"$(NO_PROXY),$(no_proxy),{LOOPBACK}"


def exempt_sidecar(container: Object, undo: Undo) -> None:
    if not _has_proxy_variables(container):
        return
    variables = entries(container, "env")
    own = [variable for name in _NAMES if (variable := named(variables, name))]
    for variable in own:
        _extend(container, variable, undo)
    if own:
        return
    values = LOOPBACK, LOOPBACK
    if container.get("envFrom"):
        values = _FROM_SOURCES, "$(NO_PROXY)"
    for name, value in zip(_NAMES, values, strict=True):
        variables.append({"name": name, "value": value})
        undo.note(container, name, "added")


def restore(container: Object, undo: Undo) -> None:
    variables = entries(container, "env")
    for name in _NAMES:
        variable, change = named(variables, name), undo.noted(container, name)
        if variable is None or change is None:
            continue
        if change == "moved" and (original := named(variables, _moved(name))):
            variables.remove(variable)
            original["name"] = name
        elif change == "added" and variable.get("value") in (LOOPBACK, _FROM_SOURCES, "$(NO_PROXY)"):
            variables.remove(variable)
        elif change == "extended" and str(variable.get("value")).endswith(LOOPBACK):
            variable["value"] = variable["value"].removesuffix(LOOPBACK).removesuffix(",")


def _has_proxy_variables(container: Object) -> bool:
    """What a ConfigMap or Secret holds cannot be seen here, so its name has to tell."""
    for source in entries(container, "envFrom"):
        if any("proxy" in str(dig(source, kind, "name")) for kind in ("configMapRef", "secretRef")):
            return True
    return any(_PROXY_VARIABLE.fullmatch(str(variable.get("name"))) for variable in entries(container, "env"))


def _extend(container: Object, variable: Object, undo: Undo) -> None:
    name, value = variable["name"], str(variable.get("value") or "")
    hosts = value.replace(" ", "").split(",")
    if undo.noted(container, name) or LOOPBACK in hosts or "*" in hosts:
        return
    if variable.get("valueFrom"):
        # Such a value cannot be added to. So it gets another name, and a new variable refers to that.
        variable["name"] = _moved(name)
        extended = {"name": name, "value": f"$({_moved(name)}),{LOOPBACK}"}
        container["env"].insert(container["env"].index(variable) + 1, extended)
        undo.note(container, name, "moved")
    else:
        variable["value"] = ",".join(filter(None, (value, LOOPBACK)))
        undo.note(container, name, "extended")


def _moved(name: str) -> str:
    return f"KUBESHIM_OWN_{name}"
