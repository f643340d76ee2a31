"""Adding the sidecar to a pod or a pod template, and removing it again.

The sidecar shares its own service account with the containers that it serves. So it serves only those that would reach
the cluster exactly as it does, and no container gains a token that it did not have.
"""

import itertools
import json
import re
from collections.abc import Iterator

from kubeshim.api.documents import Json, Object, clone, dig
from kubeshim.errors import UserError
from kubeshim.sidecar import access, definition, resources
from kubeshim.sidecar.access import KUBELET_ACCESS, Access, access_of, has_token, is_served
from kubeshim.sidecar.fields import Undo, all_containers, entries, named
from kubeshim.sidecar.options import Form, SidecarOptions
from kubeshim.sidecar.pod import HOST

LABEL = "kubeshim/inject"

_FIRST_PORT = 9641
_CONTAINER_LISTS: dict[Form, str] = {"native": "initContainers", "plain": "containers"}
_OS_LABELS = ("kubernetes.io/os", "beta.kubernetes.io/os")
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_SHARES_PROCESSES = "shareProcessNamespace"
# What kubeshim 0.1.0 gave every sidecar. Nobody chose it, so it gives way to today's default.
_RESOURCES_OF_0_1 = {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": "1Gi"}}


class LeftAlone(Exception):
    """The pod is valid, but a sidecar would be of no use to it or would harm it. Nothing has been changed."""


def inject(pod: Json, options: SidecarOptions) -> list[str]:
    """Change the pod in place, and return warnings. If it has a sidecar, that is brought up to date."""
    _check_is_suitable(pod)
    spec = pod["spec"]
    sidecar = definition.find_sidecar(spec)
    warnings = []
    if sidecar is None:
        undo = Undo({})
        sidecar = _add_sidecar(pod, options.form or "native", undo)
        if spec.get("hostNetwork"):
            warnings.append("it uses the host's network, so only one pod with these sidecar ports fits on a node")
    else:
        undo = Undo.kept_in(sidecar)
    form = _form_of(spec)
    if options.form not in (None, form):
        raise UserError(f"it has a {form} sidecar; take that out first, with `kubeshim inject --remove`")
    _apply_options(pod, sidecar, options, undo)

    if form == "plain" and entries(spec, "initContainers"):
        warnings.append("its init containers will bypass kubeshim: they run before a plain sidecar starts")
    for container in _started_after(form, spec):
        name = container.get("name")
        if container is sidecar:
            continue
        if is_served(container) or access_of(container) == access_of(sidecar):
            access.serve(container, sidecar, undo)
        else:
            warnings.append(f"container {name} will bypass kubeshim: its service account mount or {HOST} differs")
    if form == "plain" and _runs_to_completion(spec):
        others = len(spec["containers"]) - 1
        definition.set_flags(sidecar, {"--exit-after": str(others), "--restart-policy": spec["restartPolicy"]})
    undo.keep_in(sidecar)
    return warnings


def remove(pod: Json) -> None:
    """Take out the sidecar and all that came with it. A pod without one stays as it is."""
    spec = dig(pod, "spec")
    sidecar = named(all_containers(spec), definition.NAME)
    if sidecar is None or not definition.port_of(sidecar):
        return
    undo = Undo.kept_in(sidecar)
    place = _CONTAINER_LISTS[_form_of(spec)]
    spec[place].remove(sidecar)
    undo.drop_if_empty(spec, place)
    for container in filter(is_served, all_containers(spec)):
        access.restore(container, sidecar, undo)
    spec["volumes"] = [volume for volume in entries(spec, "volumes") if volume.get("name") not in definition.VOLUMES]
    undo.drop_if_empty(spec, "volumes")
    _drop_annotation(pod, definition.CONFIG_ANNOTATION, undo)
    if undo.noted(spec, _DEFAULT_CONTAINER):
        _drop_annotation(pod, _DEFAULT_CONTAINER, undo)
    if undo.noted(spec, _SHARES_PROCESSES):
        spec.pop(_SHARES_PROCESSES, None)


def is_opted_out(pod: Json) -> bool:
    return bool(dig(pod, "metadata", "labels", LABEL) == "disabled")


def _check_is_suitable(pod: Json) -> None:
    spec = dig(pod, "spec")
    if not entries(spec, "containers"):
        raise LeftAlone("it has no containers")
    if is_opted_out(pod):
        raise LeftAlone(f"it has the label {LABEL}: disabled")
    if _is_for_windows(spec):
        raise LeftAlone("the sidecar runs on Linux only")


def _is_for_windows(spec: Object) -> bool:
    if dig(spec, "os", "name") == "windows":
        return True
    if any(dig(spec, "nodeSelector", label) == "windows" for label in _OS_LABELS):
        return True
    if dig(spec, "nodeSelector", "node.kubernetes.io/windows-build"):
        return True
    required = dig(spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    for term in entries(required, "nodeSelectorTerms"):
        for rule in entries(term, "matchExpressions"):
            condition = rule.get("operator"), rule.get("values")
            if rule.get("key") in _OS_LABELS and condition in (("In", ["windows"]), ("NotIn", ["linux"])):
                return True
    return False


def _add_sidecar(pod: Object, form: Form, undo: Undo) -> Object:
    spec = pod["spec"]
    for volume in entries(spec, "volumes"):
        if volume.get("name") in definition.VOLUMES:
            raise UserError(f"it has a volume named {volume['name']} but no sidecar; rename or remove that volume")
    usable = [each for each in map(access_of, _started_after(form, spec)) if has_token(each, spec)]
    if not usable:
        raise LeftAlone("no container has a service account token, so none can use the in-cluster config")
    shared = usable[0]
    if KUBELET_ACCESS in usable:
        shared = KUBELET_ACCESS
    if form == "plain":
        _prepare_for_plain_sidecar(pod, shared, undo)

    ports = _unmentioned_ports(spec)
    sidecar = definition.new_sidecar(form, next(ports), next(ports), bool(spec.get("hostNetwork")))
    sidecar["volumeMounts"] += clone(shared.mounts)
    sidecar["env"] += clone(shared.variables)
    if usual := resources.for_pod(spec, all_containers(spec)):
        sidecar["resources"] = usual
    # It goes first, since containers start in order.
    undo.ensure(spec, _CONTAINER_LISTS[form]).insert(0, sidecar)
    undo.ensure(spec, "volumes").extend(definition.volumes())
    return sidecar


def _prepare_for_plain_sidecar(pod: Object, shared: Access, undo: Undo) -> None:
    spec = pod["spec"]
    if _runs_to_completion(spec) and not spec.get(_SHARES_PROCESSES):
        need = f"a plain sidecar needs {_SHARES_PROCESSES} to end with the pod's work"
        if spec.get("hostPID") or spec.get(_SHARES_PROCESSES) is False:
            raise LeftAlone(f"{need}, which this pod rules out")
        if any(access_of(container) != shared for container in spec["containers"]):
            raise LeftAlone(f"{need}, which would show one container's service account token to another")
        spec[_SHARES_PROCESSES] = True
        undo.note(spec, _SHARES_PROCESSES, "added")
    # Otherwise `kubectl logs` and `kubectl exec` would choose the sidecar, which comes first.
    if not dig(pod, "metadata", "annotations", _DEFAULT_CONTAINER):
        _annotations(pod, undo)[_DEFAULT_CONTAINER] = spec["containers"][0].get("name")
        undo.note(spec, _DEFAULT_CONTAINER, "added")


def _apply_options(pod: Object, sidecar: Object, options: SidecarOptions, undo: Undo) -> None:
    spec = pod["spec"]
    if options.image:
        sidecar["image"] = options.image
    definition.set_flags(sidecar, options.flags)
    if options.resources:
        sidecar["resources"] = clone(options.resources)
    elif sidecar.get("resources") == _RESOURCES_OF_0_1:
        sidecar["resources"] = resources.for_pod(spec, [each for each in all_containers(spec) if each is not sidecar])
    if options.any_user and isinstance(sidecar.get("securityContext"), dict):
        for key in "runAsUser", "runAsGroup":
            sidecar["securityContext"].pop(key, None)
    if options.config:
        _annotations(pod, undo)[definition.CONFIG_ANNOTATION] = options.config
        definition.set_flags(sidecar, {"--config": definition.CONFIG_FILE})
        if not named(entries(spec, "volumes"), definition.CONFIG_VOLUME):
            undo.ensure(spec, "volumes").append(definition.config_volume())
            undo.ensure(sidecar, "volumeMounts").append(dict(definition.CONFIG_MOUNT))


def _form_of(spec: Object) -> Form:
    if named(entries(spec, "containers"), definition.NAME):
        return "plain"
    return "native"


def _started_after(form: Form, spec: Object) -> list[Object]:
    if form == "plain":
        return entries(spec, "containers")
    return all_containers(spec)


def _runs_to_completion(spec: Object) -> bool:
    return spec.get("restartPolicy") in ("Never", "OnFailure")


def _annotations(pod: Object, undo: Undo) -> Object:
    annotations: Object = undo.ensure(undo.ensure(pod, "metadata", dict), "annotations", dict)
    return annotations


def _drop_annotation(pod: Object, name: str, undo: Undo) -> None:
    if dig(pod, "metadata", "annotations", name) is not None:
        del pod["metadata"]["annotations"][name]
        undo.drop_if_empty(pod["metadata"], "annotations")
        undo.drop_if_empty(pod, "metadata")


def _unmentioned_ports(spec: Object) -> Iterator[int]:
    """A port need not be declared, so avoid every number in the spec, arguments and variables included."""
    mentioned = set(re.findall(r"\d+", json.dumps(spec)))
    return (port for port in itertools.count(_FIRST_PORT) if str(port) not in mentioned)
