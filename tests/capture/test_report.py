import json
import re
import stat
import subprocess
import tracemalloc
from argparse import Namespace
from pathlib import Path

import pytest
from mitmproxy.io import FlowReader

from kubeshim.api.status import status
from kubeshim.call import Note
from kubeshim.cli.report import execute
from kubeshim.errors import UserError
from kubeshim.lab.processes import KUBESHIM
from tests.capture.offline import PODS, findings, recording, records, report

pytestmark = pytest.mark.programs

VERSION_1 = Path(__file__).with_name("version-1.jsonl")
HEADER = b'{"type":"capture","format":"kubeshim-capture","version":1}\n'


@pytest.fixture
def path(tmp_path):
    return tmp_path / "capture.jsonl"


def test_each_client_is_told_its_repairs_and_their_lasting_fixes(real_capture):
    clients = {
        client["label"]: client for client in json.loads(report(real_capture, "--format", "json").stdout)["clients"]
    }
    operator, scaler = (
        {need["repair"]: need for need in clients[f"python/{v}"]["repairs"]} for v in ("23.3.0", "11.0.0")
    )

    enums = operator["unknown-enums"]
    # Two lists and a watch, each of four pods with a gate and one with its condition.
    assert (enums["requests"], enums["count"], enums["first_release"]) == (3, 15, "kubernetes-23.6.0")
    assert "kubernetes 23.6.0" in enums["fixes"][0]
    assert re.search(r"backups\.example\.com.*subresources", " ".join(operator["status-subresource"]["fixes"]), re.S)
    assert "batch/v1" in scaler["removed-versions"]["fixes"][0]
    # Sidecars came with Kubernetes 1.28.
    assert scaler["newer-fields"]["first_release"] == "kubernetes-28.1.0"
    assert scaler["newer-fields"]["example"]["after"] == "Always"
    [failure] = clients["python/23.3.0"]["failures"]
    assert (failure["status"], failure["example"]["detail"]) == (404, 'secrets "backup-key" not found')


@pytest.mark.parametrize(
    ("release", "url", "note", "first"),
    [
        ("11.0.0", f"{PODS}/a/log", Note("log-chunks", ""), "kubernetes-29.0.0"),
        ("11.0.0", PODS, Note("self-link", ""), "kubernetes-20.13.0"),
        ("11.0.0", PODS, Note("newer-fields", "", field=("spec", "hostUsers"), after=False), "kubernetes-25.3.0"),
        ("11.0.0", PODS, Note("newer-fields", "", field=("spec", "notInAnyRelease"), after=1), None),
        (
            "12.0.1",
            PODS,
            Note("required-fields", "", field=("spec", "volumes", 0, "projected", "sources")),
            "kubernetes-18.20.0",
        ),
        ("24.2.0", PODS, Note("unknown-enums", "by a config rule", field=("status", "phase"), before="X"), None),
    ],
)
def test_the_first_release_without_a_repair_comes_from_the_profiles(path, release, url, note, first):
    with recording(path) as traffic:
        traffic.call(url, notes=[note], agent=f"OpenAPI-Generator/{release}/python")
    [need] = findings(path)["clients"][0]["repairs"]
    assert need["first_release"] == first
    assert len(need["fixes"]) == 1


def test_a_field_that_every_release_requires_has_a_fix_other_than_an_upgrade(path):
    with recording(path) as traffic:
        note = Note("required-fields", "", field=("eventTime",))
        traffic.call("/apis/events.k8s.io/v1/events", notes=[note], agent="OpenAPI-Generator/23.3.0/python")
    [need] = findings(path)["clients"][0]["repairs"]
    assert need["first_release"] is None
    assert "_preload_content=False" in need["fixes"][0]


def test_a_client_without_a_release_in_its_user_agent_goes_by_its_profile(path):
    client = {"user_agent": "", "label": "other", "profile": "client-node-0.12.3"}
    record = {"type": "open", "id": "1", "started": 1, "client": client, "method": "GET", "url": PODS}
    path.write_bytes(HEADER + json.dumps(record).encode())
    [found] = findings(path, target=34)["clients"]
    assert found["label"] == "client-node-0.12.3"
    assert "newer-fields" in [failure["repair"] for failure in found["known_failures"]]


def test_check_fails_only_where_kubeshim_was_needed(path):
    with recording(path) as traffic:
        traffic.call(
            PODS, code=404, answer=status(404, "gone"), notes=[Note("verbless-resource", "no verbs", "reported")]
        )
        traffic.call(PODS, code=503, notes=[Note("unreachable", "no route", "refused")])
        assert report(path, "--check").returncode == 0
        traffic.call(PODS, code=422, notes=[Note("newer-fields", "would lose a field", "refused")])
    assert report(path, "--check", "--format", "json").returncode == 1
    result = report(path)
    assert result.returncode == 0
    assert all(detail in result.stdout for detail in ("no verbs", "no route", "would lose a field"))


@pytest.mark.parametrize(("outcome", "verdict"), [("repaired", 1), ("reported", 0)])
@pytest.mark.parametrize("later_run", [False, True])
def test_check_remembers_the_parts_that_were_rotated_away(path, outcome, verdict, later_run):
    with recording(path, part_bytes=4000) as traffic:
        traffic.call(PODS, notes=[Note("dry-run", "the first request", outcome)])
        for _ in range(0 if later_run else 100):
            traffic.call(PODS)
    with recording(path, part_bytes=4000) as traffic:
        for _ in range(100):
            traffic.call(PODS)
    result = report(path, "--check")
    assert "the first request" not in result.stdout
    assert (result.returncode, "dry-run" in result.stdout) == (verdict, bool(verdict))


def test_mitmproxy_reads_the_har(real_capture, tmp_path):
    har = tmp_path / "capture.har"
    assert report(real_capture, "--format", "har", "--output", har).returncode == 0
    assert stat.S_IMODE(har.stat().st_mode) == 0o600
    with har.open("rb") as file:
        watch, *flows = FlowReader(file).stream()
    recorded = sorted(records(real_capture), key=lambda record: record["started"])[1:]
    assert [(flow.request.method, flow.request.path, flow.response.status_code) for flow in flows] == [
        (record["method"], record["url"], record["status"]) for record in recorded
    ]
    assert flows[0].response.json() == recorded[0]["response"]["body"]["json"]
    assert [json.loads(line)["type"] for line in watch.response.text.splitlines()] == ["ADDED"] * 4


def test_odd_requests_neither_drive_the_terminal_nor_break_the_har(path, tmp_path):
    odd = "\x1b[2J\x9b31m\r\u202e\u00e9"
    with recording(path) as traffic:
        note = Note("dry-run", odd, field=(odd,), before=odd, fix=odd)
        traffic.call(
            f"{PODS}/{odd}\udcff", agent=odd, notes=[note], code=500, answer=status(500, odd), headers={"Host": odd}
        )
        traffic.open("*", method="OPTIONS")
        outputs = {form: report(path, "--format", form).stdout for form in ("text", "json", "har")}
    assert all(text.replace("\n", "").isprintable() for text in outputs.values())
    assert r"\x1b[2J" in outputs["text"]
    (tmp_path / "har").write_text(outputs["har"])
    with (tmp_path / "har").open("rb") as file:
        assert [flow.response.status_code for flow in FlowReader(file).stream()] == [500, 0]


def test_a_version_1_capture_still_opens():
    found = findings(VERSION_1)
    assert (found["requests"], found["events"], found["gaps"]) == (3, 1, [])
    repairs = {need["repair"] for client in found["clients"] for need in client["repairs"]}
    assert repairs == {"patch-type", "unknown-enums"}


def test_a_capture_opens_wherever_it_was_cut(path):
    whole = VERSION_1.read_bytes()
    for length in range(whole.index(b"\n"), len(whole), 97):
        path.write_bytes(whole[:length])
        assert findings(path)["requests"] >= whole[:length].count(b"\n") // 3


def test_damage_is_named_and_later_additions_are_skipped(path):
    header, *lines = VERSION_1.read_bytes().splitlines()
    added = [b'{"type":"from-a-later-release"}', b"", b"\xff\0", b'{"type":"exchange"}', b"[" * 100_000]
    path.write_bytes(b"\r\n".join([b"\xef\xbb\xbf" + header, *added, *lines]))
    found = findings(path)
    assert found["requests"] == 3
    assert found["gaps"] == ["Skipped as cut off or damaged: 3 lines, first at capture.jsonl:4."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (b'{"log": {"entries": []}}', "is not a kubeshim capture"),
        (b"\x1f\x8b\x08\0", "is not a kubeshim capture"),
        (HEADER.replace(b":1", b":2"), "is a version 2 capture"),
    ],
)
def test_a_file_that_cannot_be_read_gets_a_clear_message(path, content, message):
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(UserError, match=message):
        findings(path)


def test_the_report_never_overwrites_the_capture(path):
    path.write_bytes(HEADER)
    result = report(path, "--output", path)
    assert (result.returncode, result.stderr.count("\n"), path.read_bytes()) == (2, 1, HEADER)


@pytest.mark.parametrize("form", ["html", "har"])
def test_memory_does_not_grow_with_the_bodies_in_a_capture(path, tmp_path, form):
    with recording(path) as traffic:
        for _ in range(500):
            traffic.call(PODS, answer={"pad": "x" * 30_000})
    output = tmp_path / "report"
    tracemalloc.start()
    execute(Namespace(files=[path], target=None, format=form, output=output, check=False))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3 << 20 < 14 << 20 < output.stat().st_size


def test_a_report_that_cannot_be_written_gets_one_line():
    with open("/dev/full", "wb") as full:
        result = subprocess.run([*KUBESHIM, "report", VERSION_1], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (2, "kubeshim: cannot write the report: No space left on device\n")
