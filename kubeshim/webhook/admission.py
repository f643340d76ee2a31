"""The answer to one AdmissionReview. A pod is always admitted: with the sidecar, or else unchanged."""

import logging
from base64 import b64encode
from typing import Literal, NamedTuple

from kubeshim.api.documents import Json, Object, clone, dig, encode
from kubeshim.errors import UserError
from kubeshim.observe.log import printable
from kubeshim.sidecar.definition import find_sidecar
from kubeshim.sidecar.inject import LeftAlone, inject, is_opted_out
from kubeshim.sidecar.options import SidecarOptions

logger = logging.getLogger(__name__)

# "ignored" is a request that asks for nothing. "skipped" is a pod that no sidecar suits, and "failed" any other.
Outcome = Literal["injected", "ignored", "skipped", "failed"]


class Decision(NamedTuple):
    outcome: Outcome
    warnings: list[str]
    patch: list[Object]


def decide(request: Object, options: SidecarOptions) -> Decision:
    pod = request.get("object")
    if not _creates_a_pod(request) or is_opted_out(pod):
        return Decision("ignored", [], [])
    try:
        return _inject(pod, options)
    except LeftAlone as reason:
        return _unchanged("skipped", str(reason))
    except UserError as error:
        return _unchanged("failed", str(error))
    except Exception as error:
        logger.error("a pod could not be injected", exc_info=error)
        return _unchanged("failed", f"it is not a valid pod, or kubeshim has a bug ({type(error).__name__})")


def as_review(api_version: Json, uid: str, decision: Decision) -> Object:
    response: Object = {"uid": uid, "allowed": True}
    if decision.warnings:
        response["warnings"] = [f"kubeshim: {printable(warning)}" for warning in decision.warnings]
    if decision.patch:
        response |= {"patchType": "JSONPatch", "patch": b64encode(encode(decision.patch)).decode()}
    return {"apiVersion": api_version, "kind": "AdmissionReview", "response": response}


def _creates_a_pod(request: Object) -> bool:
    is_pod = dig(request, "kind", "kind") == "Pod" and not dig(request, "kind", "group")
    return is_pod and request.get("operation") == "CREATE" and not request.get("subResource")


def _inject(pod: Json, options: SidecarOptions) -> Decision:
    if dig(pod, "metadata", "annotations", "kubernetes.io/config.mirror"):
        raise LeftAlone("it only mirrors a static pod, which is already running")
    if find_sidecar(dig(pod, "spec")):
        # That sidecar keeps its options. Only containers that were added since are led to it.
        options = SidecarOptions()
    elif options.form is None:
        raise UserError("the webhook has not been able to read the cluster's version; see its log")
    injected = clone(pod)
    warnings = inject(injected, options)
    patch = [
        {"op": "add", "path": f"/spec/{key}", "value": value}
        for key, value in injected["spec"].items()
        if value != pod["spec"].get(key)
    ]
    if injected.get("metadata") != pod.get("metadata"):
        patch.append({"op": "add", "path": "/metadata", "value": injected["metadata"]})
    if not patch:
        return Decision("ignored", [], [])
    return Decision("injected", warnings, patch)


def _unchanged(outcome: Outcome, reason: str) -> Decision:
    return Decision(outcome, [f"the pod got no sidecar: {reason}"], [])
