"""Audit logs in the forms in which people have them. tests/test_lookahead.py reads a real server's."""

import gzip
import json
import subprocess

import pytest
from playwright.sync_api import expect

from kubeshim.capture.files import MAX_LINE_BYTES
from kubeshim.capture.report.from_audit import MOST_CALLERS, MOST_REMOVED_CALLS
from kubeshim.lab.processes import KUBESHIM
from tests.capture.offline import report

pytestmark = pytest.mark.programs

OLD_CLIENT = "OpenAPI-Generator/11.0.0/python"
ROBOT = "system:serviceaccount:shop:robot"


def event(resource="batch/v1beta1/cronjobs", user=ROBOT, agent=OLD_CLIENT, stage="ResponseComplete", **more):
    group, version, plural = resource.split("/")
    return {
        "kind": "Event",
        "apiVersion": "audit.k8s.io/v1",
        "stage": stage,
        "requestURI": f"/apis/{resource}?token=hunter2",
        "verb": "list",
        "user": {"username": user},
        "userAgent": agent,
        "objectRef": {"resource": plural, "apiGroup": group, "apiVersion": version},
        **more,
        "requestReceivedTimestamp": "2027-01-02T03:04:05.000000Z",
        "stageTimestamp": "2027-01-02T03:04:05.000000Z",
    }


def lines(*events):
    return b"".join(json.dumps(each, separators=",:").encode() + b"\n" for each in events)


@pytest.fixture
def read(tmp_path):
    def read_logs(*contents, flags=()):
        paths = [tmp_path / f"audit-{number}.log" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        result = report(*paths, "--format", "json", *flags)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return read_logs


def breaking(found):
    return {
        (client["user"], f"{call['api_version']}/{call['resource']}"): call["requests"]
        for client in found["clients"]
        for call in client["will_break"]
    }


def test_every_form_of_a_log_counts_alike(read):
    plain = lines(event(stage="RequestReceived"), event())
    windows = b"\xef\xbb\xbf" + plain.replace(b"\n", b"\r\n\r\n")
    batch = lines(
        {"kind": "EventList", "apiVersion": "audit.k8s.io/v1", "items": [event(stage="RequestReceived"), event()]}
    )
    found = read(b"", plain, gzip.compress(plain[:50]) + gzip.compress(plain[50:]), windows, batch)
    assert breaking(found) == {(ROBOT, "batch/v1beta1/cronjobs"): 4}
    assert (found["requests"], found["gaps"], found["ok"]) == (4, [], False)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input_is_read(pack):
    result = subprocess.run([*KUBESHIM, "report", "-", "--check"], input=pack(lines(event())), capture_output=True)
    assert result.returncode == 1
    assert b"1 caller will break on 1.34. kubeshim repairs all of those calls." in result.stdout


def test_damage_is_named_and_the_rest_is_read(read):
    many = gzip.compress(lines(*(event(user=f"user-{number}") for number in range(3000))))
    found = read(lines(event())[30:] + lines(event()) + b"\xff\0\n[]\n", many[: len(many) // 2])
    assert found["requests"] > 1000
    assert "audit-1.log is cut off" in found["gaps"][0]
    assert "3 lines, first at audit-0.log:1" in found["gaps"][1]


def test_a_call_with_an_enormous_body_still_counts(read):
    found = read(lines(event(responseObject={"items": "x" * 2 * MAX_LINE_BYTES}), event()))
    assert (breaking(found), found["gaps"]) == ({(ROBOT, "batch/v1beta1/cronjobs"): 2}, [])


@pytest.mark.parametrize(
    ("resource", "target", "expected"),
    [
        ("batch/v1beta1/cronjobs", "1.24", None),
        ("batch/v1beta1/cronjobs", "v1.25.3", (True, "Call batch/v1 CronJob. That needs kubernetes 21.7.0 or later.")),
        ("policy/v1beta1/podsecuritypolicies", "1.25", (False, "Pod Security Admission")),
        ("flowcontrol.apiserver.k8s.io/v1beta1/flowschemas", "1.26", (True, "k8s.io/v1beta3 FlowSchema")),
        ("flowcontrol.apiserver.k8s.io/v1beta1/flowschemas", "1.29", (True, "k8s.io/v1 FlowSchema")),
        ("settings.k8s.io/v1alpha1/podpresets", "1.34", (False, "")),
        ("example.com/v1beta1/cronjobs", "1.34", None),
        ("batch/v1/cronjobs", "1.34", None),
    ],
)
def test_a_call_is_judged_against_the_target(read, resource, target, expected):
    [client] = read(lines(event(resource)), flags=["--target", target])["clients"]
    assert len(client["will_break"]) == bool(expected)
    if expected:
        assert client["will_break"][0]["repaired"] is expected[0]
        assert expected[1] in client["will_break"][0]["fix"]


@pytest.mark.parametrize(
    ("agent", "known"),
    [
        ("Kubernetes Java Client/20.0.0-SNAPSHOT", "unknown-fields"),
        ("fabric8-kubernetes-client/6.7.2", "unknown-fields"),
        ("OpenAPI-Generator/23.3.0/python", "unknown-enums"),
    ],
)
def test_a_caller_has_the_known_failures_of_its_own_library(read, agent, known):
    [client] = read(lines(event("/v1/configmaps", agent=agent)), flags=["--target", "1.32"])["clients"]
    repairs = {failure["repair"] for failure in client["known_failures"]}
    assert (client["state"], known in repairs, "patch-type" in repairs) == ("may break", True, "python" in agent)


@pytest.mark.parametrize(
    ("agent", "resource", "first", "subject"),
    [
        ("fabric8-kubernetes-client/6.7.2", "/v1/pods", 33, "/version with the field emulationMajor"),
        ("Kubernetes Java Client/20.0.0-SNAPSHOT", "/v1/pods", 29, "pods with the field "),
        ("OpenAPI-Generator/23.3.0/python", "batch/v1/jobs", 31, "jobs.batch with the condition SuccessCriteriaMet"),
    ],
)
def test_the_check_fails_from_the_release_that_adds_what_a_caller_raises_on(tmp_path, agent, resource, first, subject):
    (tmp_path / "audit.log").write_bytes(lines(event(resource, agent=agent)))
    assert report(tmp_path / "audit.log", "--check", "--target", f"1.{first - 1}").returncode == 0
    result = report(tmp_path / "audit.log", "--check", "--target", f"1.{first}")
    assert result.returncode == 1
    assert f"1 caller will break on 1.{first}. kubeshim repairs all of those calls." in result.stdout
    assert subject in result.stdout


def test_the_servers_word_counts_for_a_release_that_kubeshim_does_not_know(read):
    log = lines(event("future.k8s.io/v1beta1/things", annotations={"k8s.io/removed-release": "1.90"}))
    assert not breaking(read(log, flags=["--target", "1.89"]))
    found = read(log, flags=["--target", "1.90"])
    assert breaking(found) == {(ROBOT, "future.k8s.io/v1beta1/things"): 1}
    assert "not what 1.90 removes" in found["remarks"][0]


def test_what_is_upgraded_with_the_cluster_is_not_counted_against_it(read):
    collector = event(user="system:serviceaccount:kube-system:gc", agent="kube-controller-manager/v1.21.0")
    addon = event(user="system:serviceaccount:kube-system:ingress", agent="nginx/1")
    found = read(lines(event(user="system:apiserver"), event(user="system:node:a"), collector, addon))
    assert [client["user"] for client in found["clients"]] == ["system:serviceaccount:kube-system:ingress"]
    assert "3 requests" in found["remarks"][0]


def test_any_number_of_callers_is_bounded_and_still_counted(read):
    harmless = [event("batch/v1/jobs", agent=f"tool/{number}") for number in range(MOST_CALLERS + 10)]
    removed = [event(user=f"user-{number}") for number in range(MOST_REMOVED_CALLS + 10)]
    found = read(lines(*harmless, *removed))
    assert len(found["clients"]) == MOST_CALLERS + MOST_REMOVED_CALLS + 1
    assert sum(breaking(found).values()) == len(removed)
    assert found["requests"] == len(harmless) + len(removed)
    assert "too many callers" in found["gaps"][0]


def test_no_format_shows_a_body_or_a_query_and_each_states_the_limits(tmp_path):
    log = tmp_path / "audit.log"
    log.write_bytes(lines(event(user="\x1b[2J", requestObject={"a": "hunter2"}, responseObject={"a": "hunter2"})))
    for form in ("text", "json", "html"):
        text = report(log, "--format", form).stdout
        assert all(words in text for words in ("cronjobs", "patch-type", "cannot tell", "pluto"))
        assert "hunter2" not in text
        assert "\x1b" not in text


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (lines(event()), ["--format", "har"], "holds no traffic"),
        (lines(event()), ["--target", "34"], "such as 1.34"),
        (json.dumps(event(), indent=2).encode(), [], "in JSON Lines"),
        (lines({"wrapped": event()}), [], "no line of it is an audit.k8s.io event"),
    ],
)
def test_what_cannot_be_reported_gets_a_clear_message(tmp_path, content, flags, message):
    (tmp_path / "audit.log").write_bytes(content)
    result = report(tmp_path / "audit.log", *flags)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_page_lists_each_caller(opened, tmp_path):
    markup = "<img src=x>"
    (tmp_path / "audit.log").write_bytes(lines(event(), event("batch/v1/jobs", user=markup, agent="curl/8")))
    page = opened(tmp_path / "audit.log")
    expect(page.locator("#clients h2")).to_have_text([ROBOT, markup])
    expect(page.locator("#clients .heading .badge")).to_have_text(["will break", "nothing found"])
    expect(page.locator(".finding", has_text="removed by 1.25")).to_contain_text("kubeshim repairs it")
    page.locator(".known summary").click()
    expect(page.locator(".known .finding", has_text="newer-fields")).to_be_visible()
    expect(page.locator("#remarks")).to_contain_text("pluto")
    expect(page.locator("#requests")).to_be_hidden()


def test_the_page_names_what_a_caller_will_raise_on(opened, tmp_path):
    (tmp_path / "audit.log").write_bytes(lines(event("/v1/pods", agent="fabric8-kubernetes-client/6.7.2")))
    page = opened(tmp_path / "audit.log")
    expect(page.locator("#clients .heading .badge")).to_have_text(["will break"])
    expect(page.locator(".finding", has_text="/version with the field")).to_contain_text("kubeshim repairs it")
