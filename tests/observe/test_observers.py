"""What the log and the summary say. No socket is opened."""

import logging

import pytest
from multidict import CIMultiDict

from kubeshim.api.http import Request
from kubeshim.call import Note
from kubeshim.configure import load_settings
from kubeshim.observe import log
from kubeshim.observe.request_log import RequestLog
from kubeshim.observe.summary import Summary
from kubeshim.pipeline import Exchange, Pipeline

PODS = "/api/v1/pods"


def exchange(observer, *notes, path=PODS, release="23.3.0"):
    headers = CIMultiDict({"User-Agent": f"OpenAPI-Generator/{release}/python"})
    one = Exchange(Pipeline(load_settings(), [observer]), Request(method="GET", path=path, headers=headers), None)
    for note in notes:
        one.note(note)
    one.close()


def test_the_summary_has_one_line_for_each_repair_and_each_caution():
    summary = Summary(load_settings())
    stand_in = Note("unknown-enums", "gate", caution="a stand-in was shown")
    exchange(summary, stand_in, stand_in, Note("unknown-enums", "scope", "reported"))
    exchange(summary, stand_in)
    exchange(summary, Note("unknown-enums", "clone", "refused"))
    exchange(summary, Note("limit", "too large", "refused"))

    enums, limit, caution = summary.lines(failed=True)

    assert enums.startswith("unknown-enums: 2 requests repaired (3 places), 1 request refused, 1 request reported")
    assert (limit, caution) == ("limit: 1 request refused", "caution: a stand-in was shown")


@pytest.mark.parametrize(
    ("release", "path", "enable", "failed", "suggested"),
    [
        ("11.0.0", "/apis", [], True, True),
        ("11.0.0", "/apis/", [], True, False),
        ("11.0.0", "/apis", [], False, False),
        ("11.0.0", "/apis", ["old-discovery"], True, False),
        ("11.0.0", "/version", [], True, False),
        ("11.0.0", PODS, [], True, False),
        ("35.0.0", "/apis", [], True, True),
    ],
)
def test_old_discovery_is_suggested_only_where_it_may_help(release, path, enable, failed, suggested):
    summary = Summary(load_settings(enable=enable))
    exchange(summary, path=path, release=release)
    assert any("--enable old-discovery" in line for line in summary.lines(failed)) == suggested


def test_what_is_only_reported_is_logged_once_with_its_fix(caplog):
    caplog.set_level(logging.WARNING, "kubeshim")
    request_log = RequestLog()
    notes = [Note("unknown-enums", f"quota {number} has a scope", "reported", fix="a rule") for number in range(3000)]
    for _ in range(2):
        exchange(request_log, *notes, Note("unknown-enums", "a limit type", "reported", fix="another rule"))

    assert len(caplog.messages) == 6
    assert [line.partition("; fix: ")[2] for line in caplog.messages if "fix: " in line] == ["a rule", "another rule"]


def test_a_fix_that_the_detail_has_given_is_not_repeated(caplog):
    exchange(RequestLog(), Note("removed-versions", "it has no successor; use another", "refused", fix="Use another."))
    assert caplog.messages == [f"removed-versions refused: GET {PODS}: it has no successor; use another"]


@pytest.mark.parametrize(
    ("disable", "ending"), [([], "nothing needed repair"), (["dry-run"], "no repair that is switched on was needed")]
)
def test_the_summary_does_not_speak_for_a_repair_that_is_off(disable, ending):
    summary = Summary(load_settings(disable=disable))
    exchange(summary)
    assert list(summary.lines(failed=False)) == [f"1 request came through, and {ending}"]


def test_control_characters_are_escaped():
    assert log.printable("é\r\nforged\x1b[2J\u202e\x85") == r"é\r\nforged\x1b[2J\u202e\x85"
