"""Objects that old clients cannot read, or cannot write back whole."""

from hypothesis import strategies as st

from kubeshim.lab.api import at

GATE = "rollout.example.com/ready"
ANNOTATION = "kubeshim/true-values"


def gates(*types):
    return [{"conditionType": each} for each in types]


def conditions(*types):
    return [{"type": each, "status": "True"} for each in types]


def pod_spec(**fields):
    return {"containers": [{"name": "app", "image": "app:1"}], **fields}


def template(**fields):
    return {"metadata": {"labels": {"app": "x"}}, "spec": pod_spec(**fields)}


def workload(**fields):
    return {"selector": {"matchLabels": {"app": "x"}}, "template": template(**fields)}


def make_deployment(api, ns, name="x", **fields):
    return api.create(at(ns, "deployments", "apps/v1"), {"metadata": {"name": name}, "spec": workload(**fields)})


def make_pod(api, ns, name="x", gated=(GATE,), having=(GATE, "Ready", "DisruptionTarget")):
    api.create(at(ns, "pods"), {"metadata": {"name": name}, "spec": pod_spec(readinessGates=gates(*gated))})
    return api.patch(at(ns, f"pods/{name}/status"), {"status": {"conditions": conditions(*having)}})


def some_of(**fields):
    return st.fixed_dictionaries({}, optional={name: st.just(value) for name, value in fields.items()})


def container(name, **extra):
    optional = some_of(
        securityContext={"runAsUser": 7, "appArmorProfile": {"type": "RuntimeDefault"}},
        resizePolicy=[{"resourceName": "cpu", "restartPolicy": "NotRequired"}],
        readinessProbe={"grpc": {"port": 9}},
        lifecycle={"preStop": {"sleep": {"seconds": 3}}},
        env=[{"name": "A", "value": "é<&>"}, {"name": "B", "value": ""}, {"name": "A", "value": "twice"}],
        ports=[{"containerPort": 53, "protocol": "TCP"}, {"containerPort": 53, "protocol": "UDP"}],
    )
    return optional.map(lambda fields: {"name": name, "image": f"{name}:1", **fields, **extra})


_CLAIM = {"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}
_SPREAD = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "minDomains": 2, "nodeTaintsPolicy": "Honor"}
_TERM = {"labelSelector": {"matchLabels": {"a": "b"}}, "namespaceSelector": {"matchLabels": {"team": "x"}}}

pod_specs = st.builds(
    lambda containers, sidecar, gated, fields: {
        "containers": list(containers),
        "initContainers": [sidecar],
        "readinessGates": gates(*gated),
        **fields,
    },
    st.tuples(container("one"), container("two"), container("three")),
    container("proxy", restartPolicy="Always"),
    st.lists(st.sampled_from([GATE, "b.example.com/up", "Ready", "PodScheduled"]), unique=True),
    some_of(
        hostUsers=False,
        securityContext={"seccompProfile": {"type": "RuntimeDefault"}, "supplementalGroupsPolicy": "Strict"},
        volumes=[
            {"name": "scratch", "ephemeral": {"volumeClaimTemplate": _CLAIM}},
            {"name": "nothing", "projected": {"sources": None}},
            {"name": "plain", "emptyDir": {}},
        ],
        topologySpreadConstraints=[{**_SPREAD, "topologyKey": "zone"}, {**_SPREAD, "topologyKey": "rack"}],
        affinity={
            "podAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": [
                    {**_TERM, "topologyKey": "zone"},
                    {"labelSelector": {}, "topologyKey": "rack"},
                ]
            }
        },
    ),
)
