"""A get with export=true, which servers refuse since 1.21. It gave an object that was fit to be created elsewhere."""

from kubeshim.api.documents import Object, clone, dig
from kubeshim.api.http import Response
from kubeshim.api.paths import Target, is_true
from kubeshim.call import Call, Note, Send
from kubeshim.errors import Refusal
from kubeshim.record import Repair, Stage
from kubeshim.repairs.removed_versions.conversion import entries, part
from kubeshim.schema.builtin import kind_of

NAME = "export"

_NODE_INFO = (
    "machineID",
    "systemUUID",
    "bootID",
    "kernelVersion",
    "osImage",
    "containerRuntimeVersion",
    "kubeletVersion",
    "kubeProxyVersion",
    "operatingSystem",
    "architecture",
)
_DAEMON_COUNTS = ("currentNumberScheduled", "numberMisscheduled", "desiredNumberScheduled", "numberReady")
# The status of a new object, where that is not empty. Clients insist on these fields.
_NEW_STATUS: dict[str, Object] = {
    "CustomResourceDefinition": {"conditions": None, "acceptedNames": {"plural": "", "kind": ""}},
    "DaemonSet": dict.fromkeys(_DAEMON_COUNTS, 0),
    "HorizontalPodAutoscaler": {"currentReplicas": 0, "desiredReplicas": 0},
    "Ingress": {"loadBalancer": {}},
    "Namespace": {"phase": "Active"},
    "Node": {"daemonEndpoints": {"kubeletEndpoint": {"Port": 0}}, "nodeInfo": dict.fromkeys(_NODE_INFO, "")},
    "Pod": {"phase": "Pending"},
    "PodDisruptionBudget": dict.fromkeys(("disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods"), 0),
    "ReplicaSet": {"replicas": 0},
    "ReplicationController": {"replicas": 0},
    "Service": {"loadBalancer": {}},
    "StatefulSet": {"replicas": 0},
}
_NEVER_EXPORTED = ("uid", "resourceVersion", "deletionTimestamp", "managedFields")


async def repair(call: Call, send: Send) -> Response:
    answer = await send(call)
    target, request = call.target, call.request
    if answer.code != 400 or not target or target.verb != "get" or target.subresource:
        return answer
    plain = request.accepting_only_json()
    if not is_true(request.param("export")) or plain is None:
        return answer
    answer = await send(call.with_request(plain.with_params({"export": None, "exact": None})).buffered())
    document = answer.json()
    if not answer.ok or not dig(document, "metadata", "uid"):
        return answer

    exact = is_true(request.param("exact"))
    if kind := kind_of(target):
        _export_built_in(document, kind, exact)
    elif await _has_status_subresource(call, target):
        document.pop("status", None)
    _export_metadata(document["metadata"], exact)
    # `self-link` could not rebuild this from an object that has lost its namespace.
    document["metadata"]["selfLink"] = (call.asked or target).path
    call.note(Note(NAME, "the object was read whole, and stripped of what belongs to this cluster"))
    return answer.with_json(document)


async def _has_status_subresource(call: Call, target: Target) -> bool:
    return f"{target.plural}/status" in await call.upstream.discovery.resources(call.look_up, target.api_version)


def _export_metadata(metadata: Object, exact: bool) -> None:
    _drop(metadata, *_NEVER_EXPORTED)
    metadata["creationTimestamp"] = None
    if "generation" in metadata:
        metadata["generation"] = 1
    if not exact:
        _drop(metadata, "namespace")
        if metadata.get("generateName"):
            _drop(metadata, "name")


def _export_built_in(document: Object, kind: str, exact: bool) -> None:
    if "status" in document and not (kind == "Node" and exact):
        document["status"] = _new_status(document, kind)
    spec = part(document, "spec")
    if kind == "ServiceAccount":
        for secret in entries(document, "secrets"):
            _drop(secret, *secret.keys() - {"name"})
    if kind == "CertificateSigningRequest":
        _drop(spec, "username", "uid", "groups", "extra")
    if kind == "Service" and not exact:
        if spec.get("clusterIP") != "None":
            _drop(spec, "clusterIP", "clusterIPs")
        if spec.get("type") == "NodePort":
            for port in entries(spec, "ports"):
                _drop(port, "nodePort")
    if kind == "Secret" and not exact:
        account = dig(document, "metadata", "annotations", "kubernetes.io/service-account.uid")
        if account or document.get("type") == "kubernetes.io/service-account-token":
            raise Refusal(NAME, "type: a service account's Secret works only in its own cluster; pass exact=true")


def _new_status(document: Object, kind: str) -> Object:
    status: Object = clone(_NEW_STATUS.get(kind, {}))
    if kind == "Pod" and (qos_class := dig(document, "status", "qosClass")):
        status["qosClass"] = qos_class
    if kind == "CustomResourceDefinition":
        versions = entries(document, "spec", "versions")
        status["storedVersions"] = [version["name"] for version in versions if version.get("storage")]
    return status


def _drop(holder: Object, *names: str) -> None:
    for name in names:
        holder.pop(name, None)


RECORD = Repair(
    name=NAME,
    summary="export=true served as old servers did",
    lasting_fix="Leave out export, and remove status and the cluster's own metadata from the object yourself.",
    step=repair,
    stage=Stage.SERVER,
    rank=5,
)
