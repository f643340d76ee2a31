import base64
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from hypothesis import given, settings
from hypothesis import strategies as st

from kubeshim.api.http import APPLY_PATCH
from kubeshim.api.status import status
from kubeshim.call import Note
from kubeshim.capture.bodies import KEPT_BYTES, LIST_BYTES, OBJECT_BYTES, YAML_BYTES
from kubeshim.capture.redact.credentials import credential_start
from kubeshim.capture.redact.documents import MOST_VALUES
from kubeshim.capture.redact.messages import MOST_CHARACTERS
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
    "any value in a ConfigMap": sent(CONFIG_MAPS, {"data": {"colour": VALUE}, "binaryData": {"blob": ENCODED}}),
    "listed ConfigMap": {"url": CONFIG_MAPS, "answer": {"items": [{"data": {"colour": VALUE}}]}},
    "patched ConfigMap": operation(CONFIG_MAPS, "/data/app.properties", VALUE),
    "nested ConfigMap": sent(WIDGET, {"spec": {"objects": [{"kind": "ConfigMap", "data": {"colour": VALUE}}]}}),
    "ConfigMap's annotation": sent(CONFIG_MAPS, {"metadata": {"annotations": {"copy": VALUE}}}),
    "stored value of a ConfigMap": rejected(CONFIG_MAPS, f"data: {VALUE} is weak"),
    "change cause": annotated("kubernetes.io/change-cause", f"kubectl set env deploy/web A={VALUE}"),
    "patched change cause": operation(PODS, "/metadata/annotations/kubernetes.io~1change-cause", VALUE),
    "patched key file": operation(WIDGET, "/metadata/annotations/tls.key", VALUE),
    "patched key with dots": operation(WIDGET, "/spec/sparkConf/fs.s3a.access.key", VALUE),
    "patched template's annotation": operation(PODS, "/spec/template/metadata/annotations/a.test~1api.key", VALUE),
    "map of passwords": sent(WIDGET, {"spec": {"passwords": {"admin": VALUE}, "apiKey": {"key": VALUE}}}),
    "variables below a credential": sent(WIDGET, {"spec": {"auth": {"env": {"DB_NAME": VALUE}}}}),
    "data below a credential": sent(WIDGET, {"spec": {"secret": {"stringData": {"key-file": VALUE}}}}),
    "patched data below a credential": operation(WIDGET, "/spec/db.secret/data/key-file", VALUE),
    "dotted path to data below a credential": operation(WIDGET, "spec.auth.data", {"name": VALUE}),
    "dotted path to a credential in data": operation(WIDGET, "spec.data.password", {"name": VALUE}),
    "half-dotted path to an argument": operation(WIDGET, "/spec/args[0].token/name", VALUE),
    "list of tokens": sent(WIDGET, {"spec": {"tokens": [VALUE, {"value": VALUE}]}}),
    "pair by key": sent(WIDGET, {"spec": {"settings": [{"key": "db-password", "value": VALUE}]}}),
    "lone pair": sent(WIDGET, {"spec": {"name": "PASSWORD", "value": VALUE}}),
    "extra arguments": sent(WIDGET, {"spec": {"extraArgs": ["-p", VALUE]}}),
    "URL as a key": sent(WIDGET, {"spec": {f"https://app:{VALUE}@db": True}}),
    "label selector": {"url": f"{PODS}?labelSelector=token%3D{VALUE}"},
    "rejected password": rejected(WIDGET, f'spec.password: Invalid value: "{VALUE}": too short'),
    "value across the cut": rejected(PODS, "x " * (MOST_CHARACTERS // 2 - 4) + VALUE, POD),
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


def without_hashes(document):
    return json.loads(re.sub(r" [0-9a-f]{8}\]", "]", json.dumps(document)))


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
    assert without_hashes(record["request"]["body"]["json"]) == {
        "metadata": {"labels": {"env": "prod"}},
        "spec": {"containers": [{"image": "shop:1", "env": shown}]},
    }
    assert record["response"]["body"]["json"] == {"items": [{"data": {"colour": "blue"}}]}


def test_true_values_that_are_no_secret_are_kept(capture):
    call = true_values({"status.conditions": {"hidden": [{"type": "example.com/ready", "status": "True"}]}})
    assert capture(**call)["response"]["body"]["json"] == call["answer"]


CREDENTIAL_NAMES = """client-secret api-key JWT_SECRET PASSWORD_PROD apiKey APIKEY X-Api-Key dbPass DBPASS db_pwd pw
    smtp.password.2 STRIPE_KEY tls.key client-key-data secret_id example.com/admin-token basicAuth SENTRY_DSN
    connectionString Passphrase AWS_SECRET_ACCESS_KEY credentials.json .dockerconfigjson SECRET_ENV""".split()  # noqa: SIM905
CREDENTIAL_TEXTS = [
    f"postgres://app:{VALUE}@db/x",
    f"redis://:{VALUE}@cache",
    f"amqp://app:a/b#{VALUE}@queue",
    f"https://{VALUE}@git.example.com/shop",
    f"https:\\/\\/app:{VALUE}@db",
    f"app:{VALUE}@tcp(db:3306)/x",
    f"jdbc:mysql://db/x?user=app&password={VALUE}",
    f"Server=db;Pwd={VALUE};",
    f"host: db\r\npassword: |\r\n  {VALUE}\r\n",
    f"port 6379\nrequirepass {VALUE}\n",
    f'{{"client_secret" : "{VALUE}"}}',
    f"<password>{VALUE}</password>",
    f"login --verbose --password {VALUE} now",
    f"send Bearer {VALUE}",
    f"-----BEGIN EC PRIVATE KEY-----\n{VALUE}",
]


@pytest.mark.parametrize("name", CREDENTIAL_NAMES)
def test_a_credential_is_hidden_however_its_name_is_spelled(capture, name):
    body = {"metadata": {"annotations": {name: VALUE}}, "spec": {name: VALUE, "text": f"a=1\n{name} = {VALUE}"}}
    shown = capture(**sent(WIDGET, body))["request"]["body"]["json"]
    assert name in shown["spec"]
    assert "hunter2" not in json.dumps(shown)


@pytest.mark.parametrize("text", CREDENTIAL_TEXTS)
def test_a_credential_is_hidden_in_any_text(capture, text):
    status = {"conditions": [{"message": f"cannot use {text}"}]}
    for call in (annotated("note", text), sent(WIDGET, {"a": [text]}), sent(WIDGET, {"status": status})):
        assert "hunter2" not in json.dumps(capture(**call))


@pytest.mark.parametrize("prefix", [b"", b"#", b"#\n"])
@pytest.mark.parametrize("encoding", [Encoding.PEM, Encoding.DER])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes])
def test_a_private_key_is_hidden_in_base64(capture, prefix, encoding, encode):
    key = ec.derive_private_key(7**90, ec.SECP256R1()).private_bytes(encoding, PrivateFormat.PKCS8, NoEncryption())
    shown = capture(**sent(WIDGET, {"blob": encode(prefix + key).decode()}))["request"]["body"]["json"]
    assert without_hashes(shown) == {"blob": "[redacted]"}


@pytest.mark.parametrize(
    "body",
    [
        {"spec": {"name": "n", "value": 2, "data": "text"}},
        [{"op": "add", "path": "/spec/value", "value": 2}],
        [{"op": "add", "path": "/spec/volumes/0/secret", "value": {"secretName": "db"}}],
        {"volumes": [{"secret": {"secretName": "db", "defaultMode": 420, "items": [{"key": "a", "path": "b"}]}}]},
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}, "automountServiceAccountToken": False},
        {"imagePullSecrets": [{"name": "registry"}], "secretKeyRef": {"key": "a"}, "bypass": "yes"},
        {"topologyKey": "zone", "matchLabelKeys": ["app"], "tolerations": [{"key": "gpu", "value": "a100"}]},
        {"imageID": f"docker-pullable://registry:5000/shop@sha256:{'0a' * 32}", "repo": "ssh://git@example.com/shop"},
        {"labels": {"secrets.example.com/owner": "shop"}, "script": "#!/usr/bin/env bash\necho", "a": "env: prod\n"},
        {"apiVersion": "rbac.authorization.k8s.io/v1", "resources": ["secrets"], "user": "oidc:ada@example.com"},
    ],
)
def test_what_only_looks_like_a_credential_is_kept(capture, body):
    assert capture(**sent(WIDGET, body))["request"]["body"]["json"] == body


def test_a_config_map_keeps_its_keys_and_sizes(capture):
    shown = capture(**sent(CONFIG_MAPS, {"data": {"colour": "grün", "empty": ""}}))["request"]["body"]["json"]
    assert without_hashes(shown) == {"data": {"colour": "[redacted 5 bytes]", "empty": ""}}


def test_a_placeholder_shows_whether_its_value_changed(capture):
    def secret(value):
        return {"metadata": {"name": "db", "namespace": "shop"}, "data": {"key": value}}

    created = capture(**sent(SECRETS, secret("a")))["request"]["body"]["json"]
    listed = capture(url=SECRETS, answer={"items": [secret("a")]})["response"]["body"]["json"]["items"][0]
    patched = capture(**operation(f"{SECRETS}/db", "/data/key", "a"))["request"]["body"]["json"][0]["value"]
    changed = capture(**sent(f"{SECRETS}/db", secret("b")))["request"]["body"]["json"]
    assert created["data"]["key"] == listed["data"]["key"] == patched != changed["data"]["key"]


@pytest.mark.programs
def test_a_known_value_does_not_give_away_an_equal_one(capture, tmp_path):
    body = {"data": {"user": "postgres", "password": "postgres"}}
    calls = [
        sent(f"{SECRETS}/db", body),
        sent(f"{SECRETS}/other", body),
        sent(f"{CONFIG_MAPS}/db", body),
        sent("/api/v1/namespaces/other/secrets/db", body),
        sent(f"{SECRETS}/db", body, headers={"Authorization": "Bearer of-someone-else"}),
    ]
    shown = [capture(**call) for call in calls]
    another_run = (
        "import sys, pathlib; from tests.capture.offline import recording\n"
        f"with recording(pathlib.Path(sys.argv[1])) as traffic: traffic.call(**{calls[0]})"
    )
    subprocess.run([sys.executable, "-c", another_run, tmp_path / "other"], cwd=Path(__file__).parents[2], check=True)
    shown += records(tmp_path / "other")
    assert len({value[-9:] for record in shown for value in record["request"]["body"]["json"]["data"].values()}) == 12


@pytest.mark.parametrize("unit", ["://a:", "a", "A", "a ", " ", "-a ", "key1x:", '"', "env\\", "\n ", "env[1].a", "a@"])
@pytest.mark.large
def test_hostile_text_is_redacted_in_linear_time(capture, unit):
    """A pattern that backtracks would take hours over this, and so meet the time-out."""
    text = unit * (30_000 // len(unit))
    assert credential_start(text * 30) is None
    body = {"args": [f"{unit}{number}" for number in range(500)], "a": [{"message": text, "b": text, text: 1}] * 20}
    assert capture(**rejected(WIDGET, text * 50, body))["status"] == 422


def test_values_that_are_parts_of_the_placeholder_do_not_multiply_it(capture):
    parts = ["[redacted]"[start:end] for start in range(7) for end in range(start + 4, 11)]
    assert capture(**rejected(PODS, "a [redacted] b", {"args": parts}))["message"] == "a [redacted] b"


def test_a_document_of_too_many_values_is_left_out(capture):
    record = capture(**rejected(PODS, f"{VALUE} is weak", {"args": [0] * MOST_VALUES + [VALUE]}))
    assert record["request"]["body"]["omitted"] == "too large to redact"
    assert record["message"] == "[redacted]"


def test_a_patch_of_a_secret_keeps_its_form(capture):
    patch = [
        {"op": "add", "path": "/metadata/labels/tier", "value": "gold"},
        {"op": "remove", "path": "/data/old"},
        {"op": "test", "path": "/data/key", "value": ENCODED},
    ]
    shown = capture(**sent(SECRETS, json.dumps(patch)))["request"]["body"]["json"]
    assert without_hashes(json.loads(shown)) == [*patch[:2], {**patch[2], "value": "[redacted]"}]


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
    variables = shown["json"][key][0]["spec"]["containers"][0]["env"]
    assert without_hashes(variables) == [{"name": "PASSWORD", "value": "[redacted]"}]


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
