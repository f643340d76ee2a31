import stat
import tracemalloc

import pytest

from kubeshim.call import Note
from kubeshim.capture import bodies
from kubeshim.errors import UserError
from tests.capture.offline import PODS, as_bytes, findings, recording, records, report


@pytest.fixture
def path(tmp_path):
    return tmp_path / "capture.jsonl"


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_an_earlier_capture_is_kept_and_made_private(path):
    with recording(path) as traffic:
        traffic.call(f"{PODS}/first")
    assert mode(path) == 0o600
    path.chmod(0o644)
    with path.open("ab") as file:
        file.write(b'{"type":"exchange","id":"cut off by a cra')
    with recording(path) as traffic:
        traffic.call(f"{PODS}/second")
    assert mode(path) == 0o600
    found = findings(path)
    assert found["requests"] == 2
    assert found["gaps"] == ["Skipped as cut off or damaged: 1 line, first at capture.jsonl:4."]


@pytest.mark.parametrize("suffix", ["", ".1", ".4"])
def test_another_file_is_never_written_or_rotated_over(path, suffix):
    other = path.with_name(path.name + suffix)
    other.write_text("print('my script')\n")
    with pytest.raises(UserError, match="is not a kubeshim capture"), recording(path):
        pass
    assert other.read_text() == "print('my script')\n"


def test_a_file_that_cannot_be_used_is_refused(path):
    with pytest.raises(UserError, match="No such file or directory"), recording(path / "below"):
        pass
    with recording(path), pytest.raises(UserError, match="another kubeshim is writing"), recording(path):
        pass


def test_a_loop_of_links_is_refused(path):
    path.symlink_to(path)
    with pytest.raises(UserError, match="symbolic links"), recording(path):
        pass
    with pytest.raises(UserError, match="symbolic links"):
        findings(path)


@pytest.mark.programs
def test_rotation_is_bounded_and_the_report_reads_every_part(path):
    with recording(path, part_bytes=4000) as traffic:
        for _ in range(15):
            traffic.call(PODS)
        assert len(list(path.parent.iterdir())) > 1
        assert (findings(path)["requests"], findings(path)["gaps"]) == (15, [])
        for _ in range(200):
            traffic.call(PODS)
    parts = list(path.parent.iterdir())
    assert len(parts) == 5
    assert all(part.stat().st_size <= 4000 and mode(part) == 0o600 for part in parts)
    assert findings(path)["requests"] == sum(len(records(part)) for part in parts)
    assert "parts are not here" in report(path).stdout


@pytest.mark.large
def test_counts_are_exact_and_memory_is_flat_for_a_large_list(path):
    def notes():
        for index in range(30_000):
            yield Note("unknown-enums", "hidden", field=("status", f"field{index % 500}", index), before={"type": "X"})

    def chunks():
        yield b'{"kind":"PodList","items":['
        for _ in range(2000):
            yield (as_bytes({"metadata": {"name": "x" * 1000}}) + b",") * 64
        yield b"{}]}"

    with recording(path) as traffic:
        tracemalloc.start()
        traffic.call(PODS, notes=notes(), chunks=chunks())
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    [record] = records(path)
    assert record["response"]["body"]["size"] > 120 << 20
    assert peak < 8 << 20
    assert path.stat().st_size < 100 << 10
    assert sum(change.get("count", 1) for change in record["changes"]) == 30_000


def test_a_bug_stops_the_capture_once_and_quotes_nothing(path, caplog, monkeypatch):
    monkeypatch.setattr(bodies, "request", lambda *_: {}["hunter2"])
    with recording(path) as traffic:
        traffic.call(PODS)
        traffic.call(PODS)
    assert caplog.messages == [f"the capture to {path} has stopped: a bug (KeyError); traffic is not affected"]


def test_closing_writes_down_what_is_still_open(path):
    with recording(path) as traffic:
        traffic.open(PODS).note(Note("dry-run", "sent as All"))
    [record] = records(path)
    assert (record["error"], record["changes"][0]["repair"]) == ("kubeshim stopped", "dry-run")
