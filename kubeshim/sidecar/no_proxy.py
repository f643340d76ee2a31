"""Keeping a container's calls to the sidecar out of its HTTP proxy, which would dial its own 127.0.0.1."""

import re

from kubeshim.api.documents import Object, dig
from kubeshim.sidecar.container import LOOPBACK
from kubeshim.sidecar.fields import Undo, entries, named

_NAMES = ("NO_PROXY", "no_proxy")
_PROXY_VARIABLE = re.compile("(https?|all|no)_proxy", re.IGNORECASE)
# The kubelet fills these in from envFrom. One that is not there stays as it is written, and matches no host.
_FROM_SOURCES = f"$(NO_PROXY),$(no_proxy),{LOOPBACK}"


def exempt_sidecar(member: Object, undo: Undo) -> None:
    variables = entries(member, "env")
    if not _has_proxy_variables(member):
        return
    own = [variable for name in _NAMES if (variable := named(variables, name))]
    for variable in own:
        _extend(member, variable, undo)
    if own:
        return
    values = LOOPBACK, LOOPBACK
    if member.get("envFrom"):
        values = _FROM_SOURCES, "$(NO_PROXY)"
    for name, value in zip(_NAMES, values, strict=True):
        variables.append({"name": name, "value": value})
        undo.note(member, name, "added")


def restore(member: Object, undo: Undo) -> None:
    variables = entries(member, "env")
    for name in _NAMES:
        variable, change = named(variables, name), undo.noted(member, name)
        if variable is None or change is None:
            continue
        if change == "moved" and (original := named(variables, _moved(name))):
            variables.remove(variable)
            original["name"] = name
        elif change == "added" and variable.get("value") in (LOOPBACK, _FROM_SOURCES, "$(NO_PROXY)"):
            variables.remove(variable)
        elif change == "extended" and str(variable.get("value")).endswith(LOOPBACK):
            variable["value"] = variable["value"].removesuffix(LOOPBACK).removesuffix(",")


def _has_proxy_variables(member: Object) -> bool:
    """What a ConfigMap or Secret holds cannot be seen here, so its name has to tell."""
    sources = [dig(each, kind, "name") for each in entries(member, "envFrom") for kind in ("configMapRef", "secretRef")]
    if any("proxy" in str(source) for source in sources):
        return True
    return any(_PROXY_VARIABLE.fullmatch(str(variable.get("name"))) for variable in entries(member, "env"))


def _extend(member: Object, variable: Object, undo: Undo) -> None:
    name, value = variable["name"], str(variable.get("value") or "")
    if undo.noted(member, name) or {LOOPBACK, "*"} & set(value.replace(" ", "").split(",")):
        return
    if variable.get("valueFrom"):
        variable["name"] = _moved(name)
        extended = {"name": name, "value": f"$({_moved(name)}),{LOOPBACK}"}
        member["env"].insert(member["env"].index(variable) + 1, extended)
        undo.note(member, name, "moved")
    else:
        variable["value"] = ",".join(filter(None, (value, LOOPBACK)))
        undo.note(member, name, "extended")


def _moved(name: str) -> str:
    return f"KUBESHIM_OWN_{name}"
