"""A protobuf body reads as the JSON that Go writes for the same object."""

import subprocess
import sys
from contextlib import suppress
from random import Random

import pytest

from kubeshim.api.documents import decode, encode
from kubeshim.api.http import JSON, PROTOBUF, Headers, Request, Response
from kubeshim.api.limits import OverLimit
from kubeshim.api.status import explained, names_an_object
from tests.support.go import module


def request(body):
    return Request(method="PUT", path="/", headers=Headers({"Content-Type": PROTOBUF}), body=body)


def field(number, data):
    """Encode a string or a message by hand, so that the library is not checked against itself."""
    length, size = b"", len(data)
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    tag = number << 3 | 2
    return (bytes([tag & 127 | 128, tag >> 7]) if tag > 127 else bytes([tag])) + length + bytes([size]) + data


def body(api_version, kind, *fields):
    return b"k8s\0" + field(1, field(1, api_version.encode()) + field(2, kind.encode())) + field(2, b"".join(fields))


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(part) for key, part in value.items() if part is not None}
    return [without_nulls(entry) for entry in value] if isinstance(value, list) else value


def fixtures(path, version):
    """Kubernetes keeps each kind with every field filled in, in both encodings."""
    for file in sorted(module(path, version).glob("**/testdata/HEAD/*.pb")):
        # The others are options, lists and events that no client writes.
        if file.stem.endswith(("DeleteOptions", "ComponentStatus")) or not file.stem.endswith(NOT_WRITTEN):
            yield file.stem, file.read_bytes(), decode(file.with_suffix(".json").read_bytes())


NOT_WRITTEN = ("Options", "List", "WatchEvent", "Status", "APIGroup", "APIVersions")


@pytest.mark.programs
@pytest.mark.parametrize(
    ("path", "version"),
    [
        ("k8s.io/api", "v0.24.3"),
        ("k8s.io/api", "v0.34.3"),
        pytest.param("k8s.io/api", "v0.29.15", marks=pytest.mark.slow),
    ],
)
def test_every_field_of_every_kind(path, version):
    found = list(fixtures(path, version))
    assert len(found) > 100
    for name, protobuf, document in found:
        assert without_nulls(request(protobuf).document()) == without_nulls(document), name


@pytest.mark.programs
def test_a_damaged_body_is_read_or_passed_over():
    samples = [protobuf for _, protobuf, _ in fixtures("k8s.io/api", "v0.34.3")]
    random = Random(0)
    for _ in range(1500):
        damaged = bytearray(random.choice(samples))
        place = random.randrange(len(damaged))
        damaged[place : place + random.choice((0, 1, 1, 1, 9))] = random.randbytes(1)
        with suppress(OverLimit):
            assert isinstance(request(bytes(damaged)).document(), dict | None)


def test_a_custom_resource_definition_reads_as_the_server_writes_it(direct):
    properties = {
        "size": {"type": "number", "minimum": 0, "maximum": 2.5, "default": 0, "enum": [0, 2.5], "nullable": True},
        "parts": {"type": "array", "items": {"type": "string", "maxLength": 0}, "x-kubernetes-list-type": "set"},
        "labels": {"type": "object", "additionalProperties": {"x-kubernetes-int-or-string": True}},
        "free": {"type": "object", "additionalProperties": True, "example": {"a": ["<é>"]}},
    }
    direct.install_crd("Encoded", schema={"type": "object", "properties": properties})
    for path in (
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/encodeds.lab.test",
        "/apis/apiregistration.k8s.io/v1/apiservices/v1.apps",
    ):
        protobuf = direct.request("GET", path, headers={"Accept": PROTOBUF}).body
        assert request(protobuf).document() == without_nulls(direct.get(path))


@pytest.mark.parametrize(
    "unreadable",
    [
        pytest.param(b"{}", id="not protobuf"),
        pytest.param(body("v1", "ConfigMap", field(1, field(1, b"name")))[:-1], id="cut short"),
        pytest.param(body("example.com/v1", "Widget"), id="an unknown kind"),
        pytest.param(body("v1", "ConfigMap", field(1, field(99, b"newer"))), id="an unknown field"),
        pytest.param(body("v1", "ConfigMap", field(1, field(1, b"\xff"))), id="not UTF-8"),
        pytest.param(body("apps/v1", "ControllerRevision", field(2, field(1, b'1,"revision":7'))), id="broken JSON"),
    ],
)
def test_a_body_is_read_whole_or_not_at_all(unreadable):
    assert request(unreadable).document() is None


def test_a_changed_body_goes_as_json():
    sent = request(body("batch/v1beta1", "DeleteOptions", field(5, b"All")))
    assert sent.delete_options() == {"apiVersion": "batch/v1beta1", "kind": "DeleteOptions", "dryRun": ["All"]}
    changed = sent.with_document({"dryRun": []})
    assert (changed.media_type, changed.body) == (JSON, encode({"dryRun": []}))


def test_an_error_in_protobuf_keeps_its_reason_when_it_is_explained(direct):
    answer = direct.request("GET", "/api/v1/namespaces/absent", headers={"Accept": PROTOBUF})
    error = Response(code=answer.code, headers=Headers(answer.headers.items()), body=answer.body)
    assert names_an_object(error)
    status = explained(error, "the cause").json()
    assert status["message"] == 'kubeshim: the cause (the server said: namespaces "absent" not found)'
    assert (status["reason"], status["details"]) == ("NotFound", {"name": "absent", "kind": "namespaces"})


def nested_schema(levels, innermost):
    for _ in range(levels):
        innermost = field(28, innermost)
    return body("apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", field(2, field(5, field(1, innermost))))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: body("v1", "Pod", field(2, field(2, b"") * 1_500_000)), "100,000 values"),
        (lambda: body("apps/v1", "ControllerRevision", field(2, field(1, encode([0] * 200_000)))), "100,000 values"),
        (lambda: nested_schema(2000, b""), "nested too deeply"),
        (lambda: nested_schema(100, field(4, b"x" * 3_000_000)), "nested too deeply"),
    ],
)
@pytest.mark.large
def test_the_limits_on_any_body_hold(make, cause):
    with pytest.raises(OverLimit, match=cause):
        request(make()).document()


@pytest.mark.programs
def test_the_library_is_not_loaded_at_the_start():
    code = "import sys, kubeshim.pipeline, kubeshim.proxy.server; sys.exit('google.protobuf' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
