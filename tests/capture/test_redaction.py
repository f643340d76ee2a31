import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubeshim.api.http import APPLY_PATCH
from kubeshim.api.status import status
from kubeshim.call import Note
from kubeshim.capture.bodies import KEPT_BYTES, LIST_BYTES, OBJECT_BYTES, YAML_BYTES
from kubeshim.view.true_values import ANNOTATION
from tests.capture.offline import PODS, SECRETS, WIDGET, as_bytes, recording, records

VALUE = "hunter2-hunter2"
ENCODED = base64.b64encode(VALUE.encode()).decode()
GO_BYTES = " ".join(map(str, VALUE.encode()))
GO_LITERAL = ", ".join(map(hex, VALUE.encode()))
ENV = [{"name": "PASSWORD", "value": VALUE}]
POD = {"metadata": {"name": "web"}, "spec": {"containers": [{"name": "app", "image": "shop:1", "env": ENV}]}}
SECRET = {"metadata": {"name": "db"}, "data": {"key": ENCODED}}
CONFIG_MAPS = "/api/v1/namespaces/shop/configmaps"
ENV_PATH = ("spec", "containers", 0, "env")


def sent(url, body, **more):
    return {"url": url, "method": "PATCH", "body": body, **more}


def operation(url, path, value, op="add"):
    return sent(url, [{"op": op, "path": path, "value": value}])


def rejected(url, message, body=b""):
    return sent(url, body, code=422, answer=status(422, message))


def noted(url, field, value):
    return {"url": url, "notes": [Note("newer-fields", "kept", field=field, before=value, after=value)]}


def annotated(name, text):
    return {"url": WIDGET, "answer": {"metadata": {"annotations": {name: text}}}}


def true_values(records):
    return annotated(ANNOTATION, json.dumps(records))


PLACES = {
    "unknown header": {"url": PODS, "headers": {"X-Auth": VALUE}, "answer_headers": {"Set-Cookie": VALUE}},
    "query token": {"url": f"{PODS}?access_token={VALUE}&{VALUE}&watch=0;command={VALUE}"},
    "escaped query": {"url": f"{PODS}/web/exec%3Fcommand={VALUE}"},
    "doubled slash": {"url": f"/{SECRETS}", "answer": {"items": [SECRET]}},
    "inner slashes": sent("/api/v1//namespaces/shop//secrets/db", SECRET),
    "percent-encoded": sent("/api/v1/namespaces/shop/%73ecret%73/db", SECRET),
    "dot segments": sent(f"{PODS}/../secrets/db", SECRET),
    "missing root": sent("/namespaces/shop/secrets/db", SECRET),
    "singular": sent("/api/v1/namespaces/shop/Secret/db", SECRET),
    "secret sent elsewhere": sent(PODS, {"kind": "Secret", **SECRET}),
    "misspelt key": sent(SECRETS, {"Data": {"key": VALUE}, "spec": {"key": VALUE}}),
    "secret's annotation": sent(SECRETS, {"metadata": {"annotations": {"copy": VALUE}}}),
    "lone operation": sent(SECRETS, {"op": "add", "path": "/data/key", "value": VALUE}),
    "wrapped operations": sent(PODS, {"operations": [{"op": "add", "path": "/spec/env/0/value", "value": VALUE}]}),
    "root operation": operation(SECRETS, "", SECRET),
    "numeric key": operation(SECRETS, "/data/0", VALUE),
    "dotted path": operation(PODS, "spec.containers[0].env[0].value", VALUE),
    "appended variable": operation(PODS, "/spec/containers/0/env/-", ENV[0]),
    "patched last-applied": operation(PODS, "/metadata/annotations/kubectl.io~1last-applied-configuration", VALUE),
    "patched nested secret": operation(WIDGET, "/spec/manifests/0/data/key", VALUE),
    "merged nested secret": sent(WIDGET, {"spec": {"template": {"data": {"key": VALUE}}}}),
    "stored operation": sent(WIDGET, {"spec": {"patches": [{"op": "add", "path": "/data/key", "value": VALUE}]}}),
    "env as a map": sent(WIDGET, {"spec": {"extraEnv": {"A": VALUE}, "env": [f"A={VALUE}"], "envs": f"A={VALUE}"}}),
    "password field": sent(WIDGET, {"spec": {"adminPassword": VALUE}}),
    "probe command": sent(PODS, {"livenessProbe": {"exec": {"command": ["check", VALUE]}}, "args": [VALUE]}),
    "last words": {"url": PODS, "answer": {"terminated": {"exitCode": 1, "message": VALUE}}},
    "python repr": sent(SECRETS, str(SECRET)),
    "twice a string": sent(PODS, json.dumps(json.dumps(POD))),
    "broken JSON": sent(PODS, as_bytes(POD)[:-1]),
    "protobuf": {"url": SECRETS, "chunks": [b"k8s\0" + VALUE.encode()]},
    "YAML key": sent(SECRETS, f"stringData: {{key:{VALUE}}}".encode(), headers={"Content-Type": APPLY_PATCH}),
    "YAML text": sent(PODS, VALUE.encode(), headers={"Content-Type": APPLY_PATCH}),
    "deep nesting": sent(PODS, b"[" * 900 + as_bytes(POD) + b"]" * 900),
    "huge object": {"url": f"{PODS}/web", "chunks": [as_bytes({**POD, "pad": "x" * OBJECT_BYTES})]},
    "indented watch": {"url": f"{PODS}?watch=1", "chunks": [json.dumps({"object": POD}, indent=1).encode()]},
    "JSON log": {"url": f"{PODS}/web/log", "chunks": [as_bytes({"line": VALUE})]},
    "node log": {"url": "/logs/app.json", "chunks": [as_bytes({"line": VALUE})]},
    "console": {"url": f"{WIDGET}/console", "answer": {"line": VALUE}},
    "proxy": sent(f"{PODS}/web/proxy/{VALUE}?watch={VALUE}", {"a": VALUE}, code=500, answer=status(500, VALUE)),
    "JSON annotation": annotated("copy", json.dumps(POD)),
    "YAML annotation": annotated("copy", f"kind: Secret\ndata:\n  key: {ENCODED}"),
    "base64 annotation": annotated("copy", base64.b64encode(as_bytes({"stringData": VALUE})).decode() + ENCODED),
    "true value of a variable": true_values({"spec.containers[].env[].value": {"standIn": "a", "values": [VALUE]}}),
    "hidden container": true_values({"spec.containers": {"hidden": [{"name": "app", "args": [VALUE]}]}}),
    "hidden password": true_values({"spec.password": {"hidden": [VALUE]}}),
    "probe header": sent(PODS, {"httpGet": {"httpHeaders": [{"name": "Authorization", "value": VALUE}]}}),
    "password in a ConfigMap": sent(CONFIG_MAPS, {"data": {"db.password": VALUE}}),
    "manifest in a ConfigMap": sent(CONFIG_MAPS, {"data": {"pod": f"env:\n- name: A\n  value: {VALUE}"}}),
    "variables in a ConfigMap": sent(CONFIG_MAPS, {"data": {"values.yaml": f"env:\n  A: {VALUE}"}}),
    "secret sent as a ConfigMap": sent(CONFIG_MAPS, {"kind": "Secret", **SECRET}),
    "variables as the whole patch": sent(PODS, ENV),
    "verdict on a create": rejected(PODS, f"denied request: {VALUE[:9]} is weak", POD) | {"method": "POST"},
    "quotation after labels": rejected(PODS, f'[labels: Invalid value: {{"a":"b"}}, spec: Invalid value: {POD}]'),
    "variable after a name": rejected(PODS, f'Pod "dev-env" is invalid: spec.env[0].value: Invalid value: "{VALUE}"'),
    "number of the wrong type": rejected(PODS, f"json: cannot unmarshal number {GO_BYTES} into Go value of type int"),
    "command like a name": rejected(PODS, f'command "{VALUE}" not allowed'),
    "flag": rejected(PODS, f"cannot start with --env A={VALUE}"),
    "byte list": rejected(SECRETS, f"data: Invalid value: [{GO_BYTES}]"),
    "byte list elsewhere": rejected(WIDGET, f"spec: Invalid value: []byte{{{GO_LITERAL}}}"),
    "Go struct": rejected(PODS, f'spec: Invalid value: core.PodSpec{{Value:"{VALUE}"}}: field is immutable'),
    "diff": rejected(PODS, f'spec: Forbidden: pod updates may not change fields\n-  "Value": "{VALUE}"'),
    "fragment": rejected(PODS, f'error found in #10 byte of ...|ue":"{VALUE}|..., bigger context'),
    "verdict": rejected(PODS, f'admission webhook "policy.test" denied the request: {VALUE} is weak'),
    "decoded echo": rejected(WIDGET, f"{VALUE} is weak", {"spec": {"kind": "Secret", **SECRET}}),
    "encoded echo": rejected(PODS, f"{ENCODED} is weak", POD),
    "echo of the unparsed": rejected(PODS, f"{VALUE} is unexpected", f"<{VALUE}>".encode()),
    "explained echo": rejected(SECRETS, f"kubeshim: a cause (the server said: {VALUE} is weak)"),
    "echoed token": {**rejected(PODS, f"{VALUE} has expired"), "headers": {"Authorization": f"Bearer {VALUE}"}},
    "warning": {"url": PODS, "answer": POD, "answer_headers": {"Warning": f'299 - "\\"{VALUE}\\" is weak"'}},
    "odd warning": {"url": PODS, "answer_headers": {"Warning": VALUE}},
    "cause": {"url": PODS, "answer": {"causes": [{"field": "spec.env[0].value", "message": f'Bad: "{VALUE}"'}]}},
    "event": {"url": PODS, "answer": {"message": f"Error creating: spec: Invalid value: {json.dumps(POD)}"}},
    "note on a value": noted(PODS, (*ENV_PATH, 0, "value"), VALUE),
    "note on a list": noted(PODS, ENV_PATH, ENV),
    "note on a secret": noted(SECRETS, ("data", "key"), VALUE),
    "note on a whole secret": noted(SECRETS, (), SECRET),
    "note's detail": sent(PODS, POD, notes=[Note("integer-strings", f"{VALUE} was odd")]),
}


@pytest.fixture
def capture(tmp_path):
    """Record one call, and return its record."""

    def record(**call):
        with recording(tmp_path / "capture") as traffic:
            traffic.call(**call)
        return records(tmp_path / "capture")[-1]

    return record


@pytest.mark.parametrize("place", PLACES)
def test_a_value_is_kept_in_no_spelling(capture, tmp_path, place):
    assert capture(**PLACES[place])["status"]
    text = (tmp_path / "capture").read_text()
    assert not [spelling for spelling in ("hunter2", ENCODED, GO_BYTES, GO_LITERAL) if spelling in text]


def test_what_is_needed_for_debugging_is_kept(capture):
    variables = [*ENV, {"name": "PORT", "value": 80}, {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "db"}}}]
    record = capture(
        url=f"{PODS}?labelSelector=a%3Db&dryRun=All",
        method="POST",
        headers={"Authorization": "Bearer abcdefgh"},
        body={"metadata": {"labels": {"env": "prod"}}, "spec": {"containers": [{"image": "shop:1", "env": variables}]}},
        answer={"items": [{"data": {"colour": "blue"}}]},
    )
    assert record["url"] == f"{PODS}?labelSelector=a%3Db&dryRun=All"
    assert ["Authorization", "[redacted]"] in record["request"]["headers"]
    shown = [{"name": "PASSWORD", "value": "[redacted]"}, {"name": "PORT", "value": "[redacted number]"}, variables[2]]
    assert record["request"]["body"]["json"] == {
        "metadata": {"labels": {"env": "prod"}},
        "spec": {"containers": [{"image": "shop:1", "env": shown}]},
    }
    assert record["response"]["body"]["json"] == {"items": [{"data": {"colour": "blue"}}]}


def test_true_values_that_are_no_secret_are_kept(capture):
    call = true_values({"status.conditions": {"hidden": [{"type": "example.com/ready", "status": "True"}]}})
    assert capture(**call)["response"]["body"]["json"] == call["answer"]


SETTINGS = {
    "ENVIRONMENT": "us east",
    "app.env": "A=1",
    "command": "run",
    "message": "Hello {name}\nBye",
    "name": "n",
    "value": "v",
    "app.yaml": "env: prod\nport: 80\n",
    "run.sh": "#!/usr/bin/env bash\necho",
}


@pytest.mark.parametrize(
    ("url", "body"),
    [
        (CONFIG_MAPS, {"data": SETTINGS}),
        (CONFIG_MAPS, {"items": [{"data": SETTINGS}]}),
        (CONFIG_MAPS, [{"op": "add", "path": f"/data/{key}", "value": value} for key, value in SETTINGS.items()]),
        (WIDGET, {"spec": {"objects": [{"kind": "ConfigMap", "data": SETTINGS}]}}),
        (WIDGET, {"spec": {"name": "n", "value": 2, "data": "text"}}),
        (WIDGET, [{"op": "add", "path": "/spec/value", "value": 2}]),
    ],
)
def test_settings_are_kept_though_their_keys_look_like_a_containers(capture, url, body):
    assert capture(**sent(url, body))["request"]["body"]["json"] == body


def test_a_patch_of_a_secret_keeps_its_form(capture):
    patch = [
        {"op": "add", "path": "/metadata/labels/tier", "value": "gold"},
        {"op": "remove", "path": "/data/old"},
        {"op": "test", "path": "/data/key", "value": ENCODED},
    ]
    shown = capture(**sent(SECRETS, json.dumps(patch)))["request"]["body"]["json"]
    assert json.loads(shown) == [*patch[:2], {**patch[2], "value": "[redacted]"}]


@pytest.mark.parametrize(
    ("url", "message", "shown"),
    [
        (SECRETS, 'secrets "db" not found', None),
        (PODS, 'Pod "web" is invalid: spec.containers[0].image: Required value', None),
        (WIDGET, "kubeshim: add `subresources: {status: {}}` (the server said: not found)", None),
        (
            SECRETS,
            f'Secret "db" is invalid: data[key]: Invalid value: "{VALUE}"',
            'Secret "db" is invalid: data[key] [redacted] Invalid value',
        ),
        (
            PODS,
            'spec.template: Invalid value: {"a":1}: field is immutable',
            "spec.template: Invalid value: [redacted] field is immutable",
        ),
    ],
)
def test_a_message_keeps_what_is_safe(capture, url, message, shown):
    assert capture(**rejected(url, message))["message"] == (shown or message)


def test_a_verdict_is_kept_where_there_was_no_secret_to_quote(capture):
    verdict = 'admission webhook "policy.test" denied the request: the image must be pinned'
    assert capture(**rejected(PODS, verdict, {"spec": {}}) | {"method": "POST"})["message"] == verdict


@pytest.mark.parametrize("key", ["items", "rows"])
def test_a_long_list_keeps_its_first_items_whole(capture, key):
    head = {"kind": "Table", "columnDefinitions": []} if key == "rows" else {"kind": "PodList"}
    body = as_bytes({**head, key: [POD] * 5000})
    shown = capture(url=PODS, chunks=[body])["response"]["body"]
    assert len(body) > LIST_BYTES
    assert (shown["size"], shown["cut"], shown["json"]["kind"]) == (len(body), True, head["kind"])
    assert shown["json"][key][0]["spec"]["containers"][0]["env"] == [{"name": "PASSWORD", "value": "[redacted]"}]


def test_a_cut_through_a_value_shows_none_of_it(capture):
    shown = capture(**sent(PODS, {"pad": "x" * (KEPT_BYTES - 49), "env": ENV}))["request"]["body"]
    assert shown["cut"]
    assert shown["text"].endswith('"value":"[red')


def test_yaml_that_is_too_large_to_redact_is_marked_as_cut(capture):
    body = f"pad: {'x' * YAML_BYTES}".encode()
    shown = capture(**sent(PODS, body, headers={"Content-Type": APPLY_PATCH}))["request"]["body"]
    assert shown == {"size": len(body), "cut": True, "omitted": "too large to redact"}


@settings(max_examples=60)
@given(
    around=st.lists(
        st.sampled_from([0, "spec", "items", "template", "object", "metadata", "data", "status"]), max_size=5
    ),
    holder=st.sampled_from([POD, {"kind": "Secret", **SECRET}, {"kind": "SecretList", "items": [SECRET]}]),
    depth=st.integers(0, 5),
    chunk=st.integers(1, 50),
)
def test_a_holder_is_redacted_at_any_depth_whole_or_by_path(tmp_path_factory, around, holder, depth, chunk):
    def nested(steps):
        return holder if not steps else [nested(steps[1:])] if steps[0] == 0 else {steps[0]: nested(steps[1:])}

    path = tmp_path_factory.mktemp("depth") / "capture"
    whole = as_bytes(nested(around))
    with recording(path) as traffic:
        traffic.call(WIDGET, chunks=[whole[start : start + chunk] for start in range(0, len(whole), chunk)])
        traffic.call(**operation(WIDGET, "".join(f"/{step}" for step in around[:depth]), nested(around[depth:])))
        traffic.call(**noted(WIDGET, tuple(around[:depth]), nested(around[depth:])))
    assert len(records(path)) == 3
    assert VALUE not in path.read_text()
    assert ENCODED not in path.read_text()
