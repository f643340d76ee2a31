"""Objects as old scripts wrote them, with the edits that such scripts make. Every row of the table has at least one."""

import json
from base64 import b64encode
from copy import deepcopy
from dataclasses import dataclass, field

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from kubeshim.lab.api import at
from kubeshim.repairs.removed_versions.table import REMOVED

ROWS = [row for row in REMOVED if row.successor]
WEBHOOKS = "/apis/admissionregistration.k8s.io/{}/validatingwebhookconfigurations"
NAMESPACED = {
    *("Deployment", "DaemonSet", "ReplicaSet", "StatefulSet", "ControllerRevision", "NetworkPolicy", "Ingress"),
    *("LocalSubjectAccessReview", "Lease", "Role", "RoleBinding", "CSIStorageCapacity", "CronJob", "Event"),
    *("PodDisruptionBudget", "EndpointSlice", "HorizontalPodAutoscaler", "ResourceClaim", "ResourceClaimTemplate"),
}


@dataclass
class Sample:
    """`{name}` and `{ns}` in any text stand for the object's own."""

    fields: dict
    # Objects go as merge and as strategic patches, and lists as JSON patches.
    patches: list = field(default_factory=list)
    status: dict | None = None
    # Fields for a create that both versions reject.
    invalid: dict | None = None
    name: str = "{name}"
    # The first minor version that had all of its fields.
    since: int = 0


def collection(row, ns, api_version=None):
    api_version = api_version or row.api_version
    return at(ns, row.plural, api_version) if row.kind in NAMESPACED else f"/apis/{api_version}/{row.plural}"


def template(**spec):
    containers = [{"name": "app", "image": "app:1"}, {"name": "log", "image": "log:1"}]
    return {"metadata": {"labels": {"app": "x"}}, "spec": {"containers": containers, **spec}}


def webhook(name="a.lab.test", **fields):
    rules = [{"apiGroups": ["nothing.lab.test"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["x"]}]
    service = {"namespace": "nowhere", "name": "hook"}
    return {"name": name, "clientConfig": {"service": service}, "rules": rules, "sideEffects": "None", **fields}


def signing_request(common_name, organisation, hosts=()):
    subject = x509.Name.from_rfc4514_string(f"CN={common_name},O={organisation}")
    builder = x509.CertificateSigningRequestBuilder().subject_name(subject)
    if hosts:
        builder = builder.add_extension(x509.SubjectAlternativeName(map(x509.DNSName, hosts)), critical=False)
    request = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
    return b64encode(request.public_bytes(serialization.Encoding.PEM)).decode()


def samples_of(row):
    special = {
        "Deployment": _workloads,
        "DaemonSet": _workloads,
        "ReplicaSet": _workloads,
        "StatefulSet": _workloads,
        "PriorityLevelConfiguration": _priority_levels,
        "ResourceClaim": _claims,
        "ResourceClaimTemplate": _claims,
        "ResourceSlice": _slices,
    }
    for key in (row.api_version, f"{row.api_version} {row.kind}"):
        if key in _BY_KIND:
            return deepcopy(_BY_KIND[key])
    return deepcopy(special[row.kind](row) if row.kind in special else _BY_KIND[row.kind])


def _op(op, path, value=None):
    return {"op": op, "path": path, "value": value}


def _workloads(row):
    selector = {"selector": {"matchLabels": {"app": "x"}}}
    spec = {"template": template(), **(selector if row.api_version == "apps/v1beta2" else {})}
    image = {"spec": {"template": {"spec": {"containers": [{"name": "log", "image": "log:2"}]}}}}
    patches = [image, [_op("replace", "/spec/template/spec/containers/0/image", "app:3")]]
    status = {"replicas": 2}
    if row.kind == "Deployment":
        patches += [{"spec": {"strategy": {"type": "Recreate", "rollingUpdate": None}}}]
        patches += [{"spec": {"strategy": {"type": "RollingUpdate"}, "revisionHistoryLimit": 7}}]
        patches += [[_op("remove", "/spec/revisionHistoryLimit")]]
        if row.api_version != "apps/v1beta2":
            patches += [{"spec": {"rollbackTo": {"revision": 3}}}, [_op("remove", "/spec/rollbackTo")]]
    if row.kind in ("DaemonSet", "StatefulSet"):
        patches += [{"spec": {"updateStrategy": {"type": "RollingUpdate"}}}]
    if row.kind == "DaemonSet":
        status = {"numberReady": 2}
    if row.kind == "StatefulSet":
        spec["serviceName"] = "x"
    by_expression = {"selector": {"matchExpressions": [{"key": "app", "operator": "In", "values": ["x", "y"]}]}}
    return [
        Sample(
            {"spec": spec}, patches, status, invalid={"spec": {**spec, "template": template(restartPolicy="Never")}}
        ),
        Sample({"metadata": {"labels": {"own": "label"}}, "spec": spec | by_expression}),
    ]


def _priority_levels(row):
    shares = "nominalConcurrencyShares" if row.api_version.endswith("3") else "assuredConcurrencyShares"

    def level(**limited):
        return {"spec": {"type": "Limited", "limited": {"limitResponse": {"type": "Reject"}, **limited}}}

    patches = [{"spec": {"limited": {shares: 7}}}, [_op("replace", f"/spec/limited/{shares}", 0)]]
    return [Sample(level(**{shares: 5}), patches, invalid=level(**{shares: -1})), Sample(level(**{shares: 0}))]


def _claims(row):
    request = {"deviceClassName": "gpu", "count": 2, "selectors": [{"cel": {"expression": "true"}}]}
    if row.api_version.endswith("2"):
        request = {"exactly": request}
    either = {"name": "either", "firstAvailable": [{"name": "big", "deviceClassName": "gpu"}]}
    spec = {"devices": {"requests": [{"name": "one", **request}, either]}}
    if row.kind == "ResourceClaimTemplate":
        spec = {"spec": spec}
    return [Sample({"spec": spec})]


def _slices(row):
    device, path = {"attributes": {"model": {"string": "a"}}, "capacity": {"memory": {"value": "1Gi"}}}, ""
    if row.api_version.endswith("1"):
        device, path = {"basic": device}, "/basic"
    devices = [{"name": "one", **device}, {"name": "bare"}]
    spec = {"driver": "lab.test", "nodeName": "n", "pool": {"name": "p", "resourceSliceCount": 1}, "devices": devices}
    patches = [
        [_op("replace", f"/spec/devices/0{path}/attributes/model/string", "b")],
        {"spec": {"devices": devices[:1]}},
    ]
    return [Sample({"spec": spec}, patches)]


def _rules(*backends):
    return [{"host": "a.test", "http": {"paths": [{"path": f"/{n}", "backend": b} for n, b in enumerate(backends)]}}]


def _definition(**spec):
    return {"spec": {"group": "{name}.lab.test", "names": {"plural": "things", "kind": "Thing"}, **spec}}


def _autoscaler(*metrics):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "x"}
    return {"spec": {"scaleTargetRef": target, "maxReplicas": 3, "metrics": [_metric(each) for each in metrics]}}


def _metric(source):
    (name,) = source
    return {"type": name[0].upper() + name[1:], **source}


_WEB = {"serviceName": "web", "servicePort": 80}
_NAMED = {"serviceName": "fallback", "servicePort": "http"}
_LOOSE_SCHEMA = {
    "required": ["spec"],
    "properties": {
        "spec": {
            "properties": {
                "size": {"type": "integer", "minimum": 1},
                "parts": {"type": "array", "items": {"type": "object", "properties": {"id": {"type": "string"}}}},
                "extra": {},
            }
        }
    },
}
_COLUMN = {"name": "Size", "type": "integer", "JSONPath": ".spec.size"}
_VERSIONS = [{"name": "v1", "served": True, "storage": True}, {"name": "v2", "served": True, "storage": False}]
_SELECTOR = {"matchLabels": {"queue": "a"}}
_SERVICE = {"apiVersion": "v1", "kind": "Service", "name": "web"}
_CPU = {"resource": {"name": "cpu", "targetAverageUtilization": 50}}
_POLICY = {"Type": "Pods", "Value": 1, "PeriodSeconds": 9}
_RULES = {"StabilizationWindowSeconds": 9, "SelectPolicy": "Max", "Policies": [_POLICY]}
_BEHAVIOR = {"autoscaling.alpha.kubernetes.io/behavior": json.dumps({"ScaleUp": _RULES, "ScaleDown": _RULES})}
_NODE_USAGES = ["digital signature", "key encipherment"]
_READ_PODS = {"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}
_BINDING = {"roleRef": {"kind": "ClusterRole", "name": "none"}, "subjects": [{"kind": "User", "name": "nobody"}]}
_ATTRIBUTES = {"resourceAttributes": {"namespace": "{ns}", "verb": "get", "resource": "pods"}}
_ACCESS = [
    Sample({"spec": {"user": "u", "group": ["system:masters"], **_ATTRIBUTES}}),
    Sample({"spec": {"user": "u", "groups": ["system:masters"], **_ATTRIBUTES}}),
]
_WEBHOOKS = [
    Sample(
        {"webhooks": [webhook(), webhook("b.lab.test", failurePolicy="Fail", sideEffects="NoneOnDryRun")]},
        [
            [_op("replace", "/webhooks/0/timeoutSeconds", 5), _op("add", "/webhooks/-", webhook("c.lab.test"))],
            {"webhooks": [webhook("d.lab.test")]},
        ],
        invalid={"webhooks": [webhook(timeoutSeconds=31)]},
    )
]
_ALPHA_BINDINGS = [
    Sample(
        _BINDING
        | {"subjects": [{"kind": "User", "name": "*"}, {"kind": "ServiceAccount", "name": "a", "namespace": "b"}]},
        [
            [
                _op(
                    "add",
                    "/subjects/-",
                    {"kind": "Group", "name": "g", "apiVersion": "rbac.authorization.k8s.io/v1alpha1"},
                )
            ],
            {"subjects": [{"kind": "User", "name": "nobody"}]},
        ],
    )
]
_NOTHING = {"apiGroups": ["nothing.lab.test"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["x"]}
_POLICY_BINDING = {"policyName": "none", "validationActions": ["Warn"]}
_TIME = "2020-01-02T03:04:05Z"

_BY_KIND = {
    "ControllerRevision": [Sample({"revision": 1, "data": {"a": 1}}, [{"revision": 2}])],
    "NetworkPolicy": [Sample({"spec": {"podSelector": {}, "ingress": [{"ports": [{"port": 80}]}]}})],
    "Ingress": [
        Sample(
            {"spec": {"backend": _NAMED, "rules": _rules(_WEB, _NAMED), "tls": [{"hosts": ["a.test"]}]}},
            [
                {"spec": {"backend": {"servicePort": 8080}}},
                {"spec": {"rules": _rules(_NAMED, _WEB, _WEB)}},
                [_op("replace", "/spec/rules/0/http/paths/1/backend/servicePort", "admin")],
                [_op("test", "/spec/backend/serviceName", "fallback"), _op("remove", "/spec/backend")],
            ],
            status={"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}},
            invalid={"spec": {"backend": {"serviceName": "web", "servicePort": 70000}}},
        ),
        Sample(
            {"spec": {"ingressClassName": "edge", "backend": {"resource": {"kind": "Bucket", "name": "b"}}}},
            [{"spec": {"backend": {"resource": None, **_WEB}}}],
            since=18,
        ),
    ],
    "IngressClass": [Sample({"spec": {"controller": "lab.test/ingress"}})],
    "CustomResourceDefinition": [
        Sample(
            _definition(version="v1"),
            [{"spec": {"subresources": {"status": {}}}}, [_op("add", "/spec/versions/-", _VERSIONS[1])]],
            name="things.{name}.lab.test",
        ),
        Sample(
            _definition(
                versions=_VERSIONS,
                scope="Cluster",
                validation={"openAPIV3Schema": _LOOSE_SCHEMA},
                additionalPrinterColumns=[_COLUMN],
            ),
            [
                [_op("add", "/spec/validation/openAPIV3Schema/properties/status", {"type": "object"})],
                [_op("replace", "/spec/additionalPrinterColumns/0/JSONPath", ".spec.other")],
                {"spec": {"validation": None}},
            ],
            name="things.{name}.lab.test",
        ),
        Sample(
            _definition(
                preserveUnknownFields=False,
                versions=[
                    {**_VERSIONS[0], "schema": {"openAPIV3Schema": {"type": "object"}}, "subresources": {"status": {}}},
                    {**_VERSIONS[1], "schema": {"openAPIV3Schema": {"type": "object", "description": "Later"}}},
                ],
                conversion={"strategy": "Webhook", "webhookClientConfig": webhook()["clientConfig"]},
            ),
            [[_op("replace", "/spec/conversion/webhookClientConfig/service/name", "other")]],
            name="things.{name}.lab.test",
        ),
    ],
    "MutatingWebhookConfiguration": _WEBHOOKS,
    "ValidatingWebhookConfiguration": _WEBHOOKS,
    "APIService": [
        Sample(
            {"spec": {"group": "{name}.lab.test", "version": "v1", "groupPriorityMinimum": 9, "versionPriority": 9}},
            [{"spec": {"versionPriority": 10}}],
            name="v1.{name}.lab.test",
        )
    ],
    "TokenReview": [Sample({"spec": {"token": "not-a-token"}})],
    "SelfSubjectReview": [Sample({})],
    "SubjectAccessReview": _ACCESS,
    "LocalSubjectAccessReview": _ACCESS,
    "SelfSubjectAccessReview": [Sample({"spec": _ATTRIBUTES})],
    "SelfSubjectRulesReview": [Sample({"spec": {"namespace": "{ns}"}})],
    "CertificateSigningRequest": [
        Sample({"spec": {"request": signing_request("u", "g"), "signerName": "lab.test/signer"}}),
        Sample(
            {
                "spec": {
                    "request": signing_request("system:node:a", "system:nodes"),
                    "usages": [*_NODE_USAGES, "client auth"],
                }
            }
        ),
        Sample(
            {
                "spec": {
                    "request": signing_request("system:node:a", "system:nodes", ["a.test"]),
                    "usages": [*_NODE_USAGES, "server auth"],
                }
            }
        ),
    ],
    "Lease": [Sample({"spec": {"holderIdentity": "a"}}, [{"spec": {"holderIdentity": "b"}}])],
    "Role": [Sample(_READ_PODS, [[_op("add", "/rules/0/verbs/-", "list")]])],
    "ClusterRole": [Sample(_READ_PODS)],
    "RoleBinding": [Sample(_BINDING)],
    "ClusterRoleBinding": [Sample(_BINDING)],
    "PriorityClass": [Sample({"value": 5})],
    "StorageClass": [Sample({"provisioner": "lab.test/disk"})],
    "VolumeAttachment": [
        Sample({"spec": {"attacher": "lab.test", "nodeName": "n", "source": {"persistentVolumeName": "v"}}})
    ],
    "CSIDriver": [Sample({"spec": {}})],
    "CSINode": [Sample({"spec": {"drivers": [{"name": "lab.test", "nodeID": "n"}]}})],
    "CSIStorageCapacity": [Sample({"storageClassName": "fast", "capacity": "1Gi"}, [{"capacity": "2Gi"}])],
    "CronJob": [
        Sample(
            {"spec": {"schedule": "0 * * * *", "jobTemplate": {"spec": {"template": template(restartPolicy="Never")}}}},
            [{"spec": {"suspend": True}}, [_op("replace", "/spec/schedule", "5 * * * *")]],
            status={"lastScheduleTime": _TIME},
        )
    ],
    "PodDisruptionBudget": [
        Sample(
            {"spec": {"minAvailable": 1, "selector": {}}},
            [
                {"spec": {"minAvailable": 2}},
                {"spec": {"selector": _SELECTOR}},
                {"spec": {"selector": {"matchLabels": {"tier": "b"}}}},
                [_op("remove", "/spec/selector/matchLabels")],
            ],
            status={"expectedPods": 2},
        ),
        Sample({"spec": {"maxUnavailable": "10%", "selector": {"matchLabels": {}}}}),
        Sample({"spec": {"maxUnavailable": 1}}),
    ],
    "EndpointSlice": [
        Sample(
            {
                "addressType": "IPv4",
                "ports": [{"port": 80}],
                "endpoints": [{"addresses": ["10.0.0.1"], "topology": {"topology.kubernetes.io/zone": "a"}}],
            },
            [
                [_op("replace", "/endpoints/0/topology/topology.kubernetes.io~1zone", "b")],
                {
                    "endpoints": [
                        {"addresses": ["10.0.0.2"], "nodeName": "n", "topology": {"kubernetes.io/hostname": "n"}}
                    ]
                },
            ],
        )
    ],
    "Event": [
        Sample(
            {
                "eventTime": "2020-01-02T03:04:05.000006Z",
                "regarding": {**_SERVICE, "namespace": "{ns}"},
                "reportingController": "lab.test/script",
                "reportingInstance": "one",
                "action": "Ran",
                "reason": "Asked",
                "type": "Normal",
                "note": "first",
            },
            [{"note": "second"}, [_op("replace", "/regarding/name", "other")]],
        ),
        Sample(
            {"regarding": {**_SERVICE, "namespace": "{ns}"}, "note": "loose", "deprecatedCount": 1},
            [{"deprecatedCount": 2, "deprecatedLastTimestamp": _TIME}],
        ),
    ],
    "RuntimeClass": [Sample({"handler": "runc"})],
    "autoscaling/v2beta1": [
        Sample(
            _autoscaler(
                {"resource": {"name": "memory", "targetAverageValue": "1Gi"}},
                {"pods": {"metricName": "p", "selector": _SELECTOR, "targetAverageValue": "1k"}},
                {"object": {"target": _SERVICE, "metricName": "o", "targetValue": "2"}},
                {"object": {"target": _SERVICE, "metricName": "a", "targetValue": "1", "averageValue": "3"}},
                {"external": {"metricName": "e", "metricSelector": _SELECTOR, "targetValue": "4"}},
                {"external": {"metricName": "f", "targetAverageValue": "5"}},
                # Old servers moved this one to the end.
                _CPU,
            ),
            [
                {"spec": {"maxReplicas": 4}},
                [_op("replace", "/spec/metrics/2/object/target/name", "other")],
                _autoscaler(_CPU),
            ],
            status={
                "desiredReplicas": 1,
                "currentMetrics": [
                    _metric({"resource": {"name": "cpu", "currentAverageUtilization": 9, "currentAverageValue": "1"}}),
                    _metric({"pods": {"metricName": "p", "currentAverageValue": "2"}}),
                    _metric({"object": {"target": _SERVICE, "metricName": "o", "currentValue": "3"}}),
                    _metric({"external": {"metricName": "e", "currentValue": "0", "currentAverageValue": "4"}}),
                ],
            },
        ),
        Sample(_autoscaler()),
        Sample(_autoscaler(_CPU) | {"metadata": {"annotations": _BEHAVIOR}}),
    ],
    "autoscaling/v2beta2": [
        Sample(
            _autoscaler({"resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}}}),
            [[_op("replace", "/spec/metrics/0/resource/target/averageUtilization", 60)]],
            status={"desiredReplicas": 1},
        )
    ],
    "rbac.authorization.k8s.io/v1alpha1 RoleBinding": _ALPHA_BINDINGS,
    "rbac.authorization.k8s.io/v1alpha1 ClusterRoleBinding": _ALPHA_BINDINGS,
    "node.k8s.io/v1alpha1": [
        Sample(
            {"spec": {"runtimeHandler": "runc", "scheduling": {"nodeSelector": {"a": "b"}}}},
            [{"spec": {"scheduling": {"nodeSelector": {"c": "d"}}}}, [_op("remove", "/spec/scheduling")]],
        )
    ],
    "ValidatingAdmissionPolicy": [
        Sample(
            {"spec": {"matchConstraints": {"resourceRules": [_NOTHING]}, "validations": [{"expression": "true"}]}},
            [{"spec": {"failurePolicy": "Ignore"}}],
        )
    ],
    "ValidatingAdmissionPolicyBinding": [Sample({"spec": _POLICY_BINDING})],
    "admissionregistration.k8s.io/v1alpha1 ValidatingAdmissionPolicyBinding": [
        Sample({"spec": _POLICY_BINDING | {"paramRef": {"name": "a"}}}, [{"spec": {"paramRef": {"name": "b"}}}])
    ],
    "IPAddress": [Sample({"spec": {"parentRef": {"resource": "pods", "name": "a"}}}, name="192.0.2.7")],
    "ServiceCIDR": [Sample({"spec": {"cidrs": ["2001:db8::/112"]}})],
    "VolumeAttributesClass": [Sample({"driverName": "lab.test", "parameters": {"speed": "high"}})],
    "DeviceClass": [Sample({"spec": {"selectors": [{"cel": {"expression": "true"}}]}})],
    "FlowSchema": [Sample({"spec": {"priorityLevelConfiguration": {"name": "catch-all"}}})],
}
