"""A distinct secret in every place where one can be, through a real kubeshim to the real apiserver."""

import base64
import hashlib
import json

import yaml

from kubeshim.lab.api import APPLY, JSON, JSON_PATCH, MERGE, STRATEGIC, at
from tests.capture.offline import records, report

TABLE = {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}
METADATA = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}
PROTOBUF = {"Accept": "application/vnd.kubernetes.protobuf"}


class Planted(dict):
    def __call__(self, place):
        return self.setdefault(place, "s" + hashlib.sha256(place.encode()).hexdigest()[:17])

    def found_in(self, text):
        return [place for place, value in self.items() if any(spelling in text for spelling in spellings(value))]


def spellings(value):
    data = value.encode()
    yield from (value[:10], value[-10:], " ".join(map(str, data)), ", ".join(map(hex, data)))
    # Inside longer base64, a value may begin at any of three offsets.
    yield from (b64(data[offset:])[:12] for offset in range(3))


def b64(data):
    return base64.b64encode(data if isinstance(data, bytes) else data.encode()).decode()


def pod_spec(value):
    return {"containers": [{"name": "app", "image": "shop:1", "env": [{"name": "PASSWORD", "value": value}]}]}


def echoed(answer, value):
    """The test is worth nothing unless the server really quotes the value."""
    assert answer.code >= 400
    assert any(spelling in answer.body.decode() for spelling in spellings(value)), answer.body


def plant_in_secrets(shim, kubectl, ns, plant):
    secrets, secret = at(ns, "secrets"), at(ns, "secrets/db")
    with shim.stream(f"{secrets}?watch=1") as events:
        shim.create(secrets, {"metadata": {"name": "db"}, "data": {"a": b64(plant("data"))}})
        assert b64(plant("data")).encode() in next(events)
    shim.replace(secret, shim.get(secret) | {"stringData": {"b": plant("stringData")}})
    for form in (MERGE, STRATEGIC, JSON):
        shim.patch(secret, {"stringData": {"c": plant(form)}}, form)
    shim.patch(secret, json.dumps({"stringData": {"d": plant("patch as text")}}), STRATEGIC)
    added = [{"op": verb, "path": "/data/e", "value": b64(plant("JSON patch"))} for verb in ("add", "test")]
    shim.patch(secret, added, JSON_PATCH)
    shim.patch(secret, added, MERGE)
    assert shim.request("PATCH", secret, [{**added[1], "value": plant("failed test")}], JSON_PATCH).code == 422
    manifest = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}}
    applied = yaml.safe_dump(manifest | {"stringData": {"f": plant("apply")}}).encode()
    shim.patch(f"{secret}?fieldManager=test", applied, APPLY)
    kubectl(
        shim,
        "apply",
        "--validate=false",
        "-n",
        ns,
        "-f-",
        input=json.dumps(manifest | {"stringData": {"g": plant("last-applied")}}),
    )
    shim.create(f"/{secrets}", {"metadata": {"name": "slash"}, "stringData": {"a": plant("doubled slash")}})
    plant["number"] = "739105826401937"
    shim.patch(secret, {"stringData": {"n": int(plant["number"])}})

    echoed(
        shim.request(
            "PATCH", f"{secret}?fieldValidation=Strict", {"stringData": {"h": plant("echo")}, "odd": 1}, MERGE
        ),
        plant("echo"),
    )
    assert shim.request("POST", secrets, f'{{"stringData": {{"i": "{plant("unparsed")}"'.encode()).code == 400
    for number in range(3):
        large = {"a": plant("large list") * 6000}
        shim.create(secrets, {"metadata": {"name": f"large-{number}"}, "stringData": large})
    for headers in (None, TABLE, METADATA, PROTOBUF, {"Accept-Encoding": "gzip"}):
        for path in (secrets, f"{secrets}?includeObject=Object&limit=1", secrets.replace("secrets", "%73ecrets")):
            assert shim.request("GET", path, headers=headers).code == 200
    shim.delete(secrets)


def plant_in_tokens(shim, ns, plant):
    shim.create(at(ns, "serviceaccounts"), {"metadata": {"name": "robot"}})
    token = shim.create(at(ns, "serviceaccounts/robot/token"), {"spec": {}})["status"]["token"]
    plant["TokenRequest"] = token.rpartition(".")[2]
    shim.create("/apis/authentication.k8s.io/v1/tokenreviews", {"spec": {"token": plant("TokenReview")}})
    headers = {"Cookie": plant("cookie"), "X-Api-Key": plant("header"), "Proxy-Authorization": plant("proxy")}
    assert shim.as_user(plant("bearer")).request("GET", "/api", headers=headers).code == 401


def plant_in_variables(shim, direct, ns, plant):
    old = shim.as_client("11.0.0")
    pod = at(ns, "pods/web")
    direct.create(at(ns, "pods"), {"metadata": {"name": "web"}, "spec": pod_spec(plant("stored env"))})
    with old.stream(at(ns, "pods?watch=1")) as events:
        assert plant("stored env").encode() in next(events)
    old.get(at(ns, "pods"))
    # The stored value is in neither request.
    echoed(shim.request("PATCH", f"{pod}?fieldValidation=Strict", {"odd": 1}, MERGE), plant("stored env"))
    value = [{"op": "replace", "path": "/spec/containers/0/env/0/value", "value": plant("env by path")}]
    echoed(shim.request("PATCH", pod, value, JSON_PATCH), plant("stored env"))

    template = {"spec": pod_spec(plant("template")) | {"restartPolicy": "Never"}}
    old.create(at(ns, "jobs", "batch/v1"), {"metadata": {"name": "once"}, "spec": {"template": template}})
    new_image = {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "shop:2"}]}}}}
    echoed(shim.request("PATCH", at(ns, "jobs/once", "batch/v1"), new_image, STRATEGIC), plant("template"))
    plant["env number"] = "628401957310284"
    old.create(at(ns, "pods"), {"metadata": {"name": "number"}, "spec": pod_spec(int(plant["env number"]))})

    direct.install_crd("Bundle")
    nested = [{"kind": "Secret", "data": {"a": b64(plant("nested secret"))}}, {"spec": pod_spec(plant("nested pod"))}]
    bundle = {"apiVersion": "lab.test/v1", "kind": "Bundle", "metadata": {"name": "b"}, "spec": {"objects": nested}}
    shim.create(at(ns, "bundles", "lab.test/v1"), bundle)
    shim.patch(at(ns, "bundles/b/status", "lab.test/v1"), {"status": pod_spec(plant("in a note"))})


def plant_in_settings(shim, kubectl, ns, plant):
    settings = {"data": {"colour": plant("ConfigMap")}, "binaryData": {"blob": b64(plant("binaryData"))}}
    shim.create(at(ns, "configmaps"), {"metadata": {"name": "app"}, **settings})
    echoed(
        shim.request("PATCH", at(ns, "configmaps/app?fieldValidation=Strict"), {"odd": 1}, MERGE), plant("ConfigMap")
    )
    kubectl(shim, "get", "configmaps", "-n", ns)
    annotations = {
        "kubernetes.io/change-cause": f"deploy.sh {plant('change-cause')}",
        "example.com/database": f"postgres://app:{plant('URL')}@db/shop",
        "example.com/config": f"user: app\npassword: {plant('config text')}\n",
        "example.com/CLIENT_SECRET_PROD": plant("annotation"),
    }
    shim.create(at(ns, "serviceaccounts"), {"metadata": {"name": "annotated", "annotations": annotations}})
    shim.get(at(ns, "serviceaccounts"))


def plant_in_streams(shim, kubelet, client, kubectl, ns, plant):
    def forward(k8s, words):
        from contextlib import closing

        from kubernetes.stream import portforward

        connect = k8s.client.CoreV1Api().connect_get_namespaced_pod_portforward
        with closing(portforward(connect, "shell", ns, ports="80").socket(80)) as connection:
            connection.sendall(words.encode())
            return connection.recv(100).decode()

    kubelet.pod(ns, "shell", log=[json.dumps({"line": plant("log")}).encode()])
    assert shim.get(at(ns, "pods/shell/log")) == {"line": plant("log")}
    assert plant("command") in kubectl(shim, "exec", "-n", ns, "shell", "--", "echo", plant("command")).stdout
    assert plant("attach") in kubectl(shim, "attach", "-in", ns, "shell", input=plant("attach")).stdout
    assert client("23.3.0").run(shim, forward, plant("port-forward")) == plant("port-forward")
    offers = {
        "Sec-WebSocket-Protocol": f"base64url.bearer.authorization.k8s.io.{b64(plant('offer'))}, v4.channel.k8s.io"
    }
    shim.request("GET", at(ns, "pods/absent/exec?stdout=1"), headers=offers)
    shim.request("POST", at(ns, f"services/absent/proxy/{plant('path')}?q={plant('query')}"), {"a": plant("proxied")})


def test_no_planted_secret_is_in_the_capture_a_report_or_the_log(serve, direct, kubelet, client, kubectl, ns, tmp_path):
    capture, plant = tmp_path / "capture.jsonl", Planted()
    shim = serve("--capture", capture, "--verbose")
    plant["own token"] = shim.token
    plant_in_secrets(shim, kubectl, ns, plant)
    plant_in_tokens(shim, ns, plant)
    plant_in_settings(shim, kubectl, ns, plant)
    plant_in_variables(shim, direct, ns, plant)
    plant_in_streams(shim, kubelet, client, kubectl, ns, plant)
    shim.create(at(ns, "configmaps"), {"metadata": {"name": "last", "labels": {"colour": "no-secret-at-all"}}})
    shim.process.terminate()
    shim.process.wait()

    assert len(records(capture)) == len(records(capture, "open")) > 40
    assert "no-secret-at-all" in capture.read_text()
    outputs = {form: report(capture, "--format", form).stdout for form in ("text", "json", "html", "har")}
    for name, text in {"capture": capture.read_text(), "log": shim.log, **outputs}.items():
        assert ns in text, name
        assert not plant.found_in(text), name
