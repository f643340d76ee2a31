import logging

import pytest

from kubeshim.api.http import Headers, Request
from kubeshim.call import Note
from kubeshim.config.settings import Settings
from kubeshim.observe.verdict import Verdict
from kubeshim.pipeline import Exchange, Pipeline


@pytest.mark.parametrize(
    ("notes", "expected"),
    [
        ([("dry-run", "repaired"), ("self-link", "repaired")], "needed requests=1 repairs=dry-run,self-link"),
        ([("patch-type", "refused")], "needed requests=1 repairs=patch-type"),
        ([("self-link", "repaired")], "unsure requests=1 repairs=self-link"),
        ([("snake-case", "reported"), ("unreachable", "refused")], "not-needed requests=1 repairs=none"),
    ],
)
def test_only_what_the_script_depends_on_counts(caplog, notes, expected):
    verdict = Verdict()
    exchange = Exchange(Pipeline(Settings(), [verdict]), Request(method="GET", path="/api", headers=Headers()), None)
    for repair, outcome in notes:
        exchange.note(Note(repair, "", outcome))
    with caplog.at_level(logging.INFO):
        verdict.tell()
    assert caplog.messages == [f"verdict={expected}"]
