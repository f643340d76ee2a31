"""Every removed API version that kubeshim knows. A row without a conversion has its successor's shape and meaning."""

from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from kubeshim.api.paths import Target
from kubeshim.repairs.removed_versions import (
    admissionregistration,
    apiextensions,
    apps,
    authorization,
    autoscaling,
    certificates,
    discovery,
    flowcontrol,
    networking,
    node,
    policy,
    rbac,
    resource,
)
from kubeshim.repairs.removed_versions.conversion import Conversion


class Life(NamedTuple):
    """Minor versions of Kubernetes."""

    since: int
    deprecated: int
    gone: int


@dataclass(frozen=True)
class Removed:
    api_version: str
    kind: str
    life: Life
    # Empty if nothing can stand in for it.
    successor: str
    conversion: Conversion = Conversion()  # noqa: RUF009
    # Whether a delete without a policy left the dependents running.
    orphans: bool = False
    # For a server that is too old to have the successor.
    interim: str = ""

    @property
    def plural(self) -> str:
        name = self.kind.lower()
        if name.endswith("y"):
            return name.removesuffix("y") + "ies"
        if name.endswith("s"):
            return name + "es"
        return name + "s"

    @property
    def changes_group(self) -> bool:
        return bool(self.successor) and group_of(self.api_version) != group_of(self.successor)

    @property
    def is_alpha(self) -> bool:
        return "alpha" in self.api_version

    @property
    def successors(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.successor, self.interim)))

    def known_to(self, kubernetes_minor: int | None) -> bool:
        """Whether a client built for that release, or an unknown one, had this version."""
        # What 1.16 switched off stayed in the code, and in the clients, until 1.18.
        return kubernetes_minor is None or self.life.since <= kubernetes_minor < max(self.life.gone, 18)


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def _alpha(since: int, gone: int) -> Life:
    """An alpha version could go in any release."""
    return Life(since, since, gone)


def _to_v1(api_version: str, life: Life, *kinds: str, conversion: Conversion = Removed.conversion) -> list[Removed]:
    return [Removed(api_version, kind, life, f"{group_of(api_version)}/v1", conversion) for kind in kinds]


def _workload(api_version: str, kind: str, life: Life, conversion: Conversion = Removed.conversion) -> Removed:
    return Removed(api_version, kind, life, "apps/v1", conversion, orphans=True)


def _flow_control(version: str, life: Life, shares: Conversion) -> list[Removed]:
    old, new, interim = (f"flowcontrol.apiserver.k8s.io/{name}" for name in (version, "v1", "v1beta3"))
    if old == interim:
        interim = ""
    return [
        Removed(old, "FlowSchema", life, new, interim=interim),
        Removed(old, "PriorityLevelConfiguration", life, new, shares, interim=interim),
    ]


_POLICY = "ValidatingAdmissionPolicy"

# Within a group, the version that its servers preferred comes first.
REMOVED = (
    *(
        _workload("apps/v1beta2", kind, Life(8, 9, 16))
        for kind in ("Deployment", "DaemonSet", "ReplicaSet", "StatefulSet")
    ),
    *_to_v1("apps/v1beta2", Life(8, 9, 16), "ControllerRevision"),
    _workload("apps/v1beta1", "Deployment", Life(6, 8, 16), apps.AppsDeployment()),
    _workload("apps/v1beta1", "StatefulSet", Life(5, 8, 16), apps.StatefulSet()),
    *_to_v1("apps/v1beta1", Life(7, 8, 16), "ControllerRevision"),
    _workload("extensions/v1beta1", "Deployment", Life(1, 8, 16), apps.ExtensionsDeployment()),
    _workload("extensions/v1beta1", "DaemonSet", Life(1, 8, 16), apps.DaemonSet()),
    _workload("extensions/v1beta1", "ReplicaSet", Life(2, 8, 16), apps.Workload()),
    Removed("extensions/v1beta1", "NetworkPolicy", Life(3, 9, 16), "networking.k8s.io/v1"),
    Removed("extensions/v1beta1", "PodSecurityPolicy", Life(3, 11, 16), ""),
    Removed("extensions/v1beta1", "Ingress", Life(1, 14, 22), "networking.k8s.io/v1", networking.Ingress()),
    *_to_v1("networking.k8s.io/v1beta1", Life(14, 19, 22), "Ingress", conversion=networking.Ingress()),
    *_to_v1("networking.k8s.io/v1beta1", Life(18, 19, 22), "IngressClass"),
    *_to_v1(
        "apiextensions.k8s.io/v1beta1",
        Life(7, 16, 22),
        "CustomResourceDefinition",
        conversion=apiextensions.Definition(),
    ),
    *_to_v1(
        "admissionregistration.k8s.io/v1beta1",
        Life(9, 16, 22),
        "MutatingWebhookConfiguration",
        "ValidatingWebhookConfiguration",
        conversion=admissionregistration.Webhooks(),
    ),
    *_to_v1("apiregistration.k8s.io/v1beta1", Life(7, 19, 22), "APIService"),
    *_to_v1("authentication.k8s.io/v1beta1", Life(4, 19, 22), "TokenReview"),
    *_to_v1("authentication.k8s.io/v1beta1", Life(27, 30, 33), "SelfSubjectReview"),
    *_to_v1(
        "authorization.k8s.io/v1beta1",
        Life(2, 19, 22),
        "SubjectAccessReview",
        "LocalSubjectAccessReview",
        conversion=authorization.AccessReview(),
    ),
    *_to_v1("authorization.k8s.io/v1beta1", Life(2, 19, 22), "SelfSubjectAccessReview"),
    *_to_v1("authorization.k8s.io/v1beta1", Life(8, 19, 22), "SelfSubjectRulesReview"),
    *_to_v1(
        "certificates.k8s.io/v1beta1",
        Life(6, 19, 22),
        "CertificateSigningRequest",
        conversion=certificates.SigningRequest(),
    ),
    *_to_v1("coordination.k8s.io/v1beta1", Life(12, 19, 22), "Lease"),
    *_to_v1(
        "rbac.authorization.k8s.io/v1beta1", Life(6, 17, 22), "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"
    ),
    *_to_v1("scheduling.k8s.io/v1beta1", Life(11, 14, 22), "PriorityClass"),
    *_to_v1("storage.k8s.io/v1beta1", Life(4, 19, 22), "StorageClass"),
    *_to_v1("storage.k8s.io/v1beta1", Life(10, 19, 22), "VolumeAttachment"),
    *_to_v1("storage.k8s.io/v1beta1", Life(14, 19, 22), "CSIDriver"),
    *_to_v1("storage.k8s.io/v1beta1", Life(14, 17, 22), "CSINode"),
    *_to_v1("storage.k8s.io/v1beta1", Life(21, 24, 27), "CSIStorageCapacity"),
    Removed("batch/v1beta1", "CronJob", Life(8, 21, 25), "batch/v1", orphans=True),
    *_to_v1("policy/v1beta1", Life(5, 21, 25), "PodDisruptionBudget", conversion=policy.DisruptionBudget()),
    Removed("policy/v1beta1", "PodSecurityPolicy", Life(10, 21, 25), ""),
    *_to_v1("discovery.k8s.io/v1beta1", Life(17, 21, 25), "EndpointSlice", conversion=discovery.EndpointSlice()),
    *_to_v1("events.k8s.io/v1beta1", Life(8, 22, 25), "Event"),
    *_to_v1("node.k8s.io/v1beta1", Life(14, 22, 25), "RuntimeClass"),
    Removed(
        "autoscaling/v2beta1",
        "HorizontalPodAutoscaler",
        Life(8, 22, 25),
        "autoscaling/v2",
        autoscaling.FlatAutoscaler(),
    ),
    Removed(
        "autoscaling/v2beta2", "HorizontalPodAutoscaler", Life(12, 23, 26), "autoscaling/v2", autoscaling.Autoscaler()
    ),
    *_flow_control("v1beta3", Life(26, 29, 32), flowcontrol.NominalShares()),
    *_flow_control("v1beta2", Life(23, 26, 29), flowcontrol.AssuredShares()),
    *_flow_control("v1beta1", Life(20, 23, 26), flowcontrol.AssuredShares()),
    # These betas were off unless an administrator turned them on, and are translated wherever they are off.
    *_to_v1("admissionregistration.k8s.io/v1beta1", Life(28, 31, 34), _POLICY, f"{_POLICY}Binding"),
    *_to_v1("networking.k8s.io/v1beta1", Life(31, 34, 37), "IPAddress", "ServiceCIDR"),
    *_to_v1("storage.k8s.io/v1beta1", Life(31, 34, 37), "VolumeAttributesClass"),
    *_to_v1("resource.k8s.io/v1beta2", Life(33, 36, 39), "DeviceClass", "ResourceClaim"),
    *_to_v1("resource.k8s.io/v1beta2", Life(33, 36, 39), "ResourceClaimTemplate", "ResourceSlice"),
    *_to_v1("resource.k8s.io/v1beta1", Life(32, 35, 38), "DeviceClass"),
    *_to_v1("resource.k8s.io/v1beta1", Life(32, 35, 38), "ResourceClaim", conversion=resource.Claim("spec")),
    *_to_v1(
        "resource.k8s.io/v1beta1", Life(32, 35, 38), "ResourceClaimTemplate", conversion=resource.Claim("spec", "spec")
    ),
    *_to_v1("resource.k8s.io/v1beta1", Life(32, 35, 38), "ResourceSlice", conversion=resource.Slice()),
    # Alpha versions. Those that changed their meaning from one release to the next have no row.
    Removed("batch/v2alpha1", "CronJob", _alpha(5, 21), "batch/v1", orphans=True),
    *_flow_control("v1alpha1", _alpha(17, 21), flowcontrol.AssuredShares()),
    *_to_v1("rbac.authorization.k8s.io/v1alpha1", _alpha(3, 23), "Role", "ClusterRole"),
    *_to_v1(
        "rbac.authorization.k8s.io/v1alpha1",
        _alpha(3, 23),
        "RoleBinding",
        "ClusterRoleBinding",
        conversion=rbac.AlphaBinding(),
    ),
    *_to_v1("scheduling.k8s.io/v1alpha1", _alpha(8, 23), "PriorityClass"),
    *_to_v1("node.k8s.io/v1alpha1", _alpha(14, 24), "RuntimeClass", conversion=node.AlphaRuntimeClass()),
    *_to_v1("storage.k8s.io/v1alpha1", _alpha(9, 23), "VolumeAttachment"),
    *_to_v1("storage.k8s.io/v1alpha1", _alpha(19, 24), "CSIStorageCapacity"),
    *_to_v1("storage.k8s.io/v1alpha1", _alpha(29, 35), "VolumeAttributesClass"),
    *_to_v1("networking.k8s.io/v1alpha1", _alpha(27, 31), "IPAddress"),
    *_to_v1("networking.k8s.io/v1alpha1", _alpha(29, 31), "ServiceCIDR"),
    *_to_v1("authentication.k8s.io/v1alpha1", _alpha(26, 32), "SelfSubjectReview"),
    *_to_v1("admissionregistration.k8s.io/v1alpha1", _alpha(26, 32), _POLICY),
    *_to_v1(
        "admissionregistration.k8s.io/v1alpha1",
        _alpha(26, 32),
        f"{_POLICY}Binding",
        conversion=admissionregistration.AlphaPolicyBinding(),
    ),
)

_BY_RESOURCE = {(*row.api_version.split("/"), row.plural): row for row in REMOVED}


def removed(target: Target | None) -> Removed | None:
    """Return the target's row, whether or not any one server still serves it."""
    if target is None:
        return None
    return _BY_RESOURCE.get((target.group, target.version, target.plural))


def dead_end(target: Target) -> str:
    """Name the replacement of a removed resource or subresource that cannot be translated. Empty for all others."""
    row = removed(target)
    if row and row.kind == "PodSecurityPolicy":
        return "Pod Security Admission (the pod-security.kubernetes.io labels of a namespace)"
    if row and row.kind == "Deployment" and target.subresource == "rollback":
        return "`kubectl rollout undo`, or a patch of spec.template through apps/v1"
    return ""


def in_version(target: Target, api_version: str) -> Target:
    group, _, version = api_version.rpartition("/")
    return replace(target, group=group, version=version)
