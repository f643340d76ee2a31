import pytest
from multidict import CIMultiDict

from kubeshim.api.http import Response
from kubeshim.lab.api import APPLY, JSON, JSON_PATCH, MERGE, STRATEGIC, at
from kubeshim.observe.server_errors import describe
from tests.support import tools
from tests.support.commands import kubeshim

NAMED = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "x"}}


def summary_of(cluster, script):
    done = kubeshim("run", "--kubeconfig", cluster.kubeconfig, "--", "sh", "-c", script, tools.kubectl())
    return [line for line in done.stderr.splitlines() if line.startswith("kubeshim")]


def test_a_failed_command_is_told_the_last_errors(cluster, ns):
    gets = "; ".join(f'"$0" get --raw {at(ns, f"configmaps/{name}")} 2>/dev/null' for name in "abccd")
    errors = [line for line in summary_of(cluster, gets) if "404" in line]
    assert len(errors) == 3
    for name, line in zip("bcd", errors, strict=True):
        assert f'GET {at(ns, f"configmaps/{name}")}: 404 NotFound: configmaps "{name}" not found' in line
    assert not any("404" in line for line in summary_of(cluster, f"{gets}; true"))


@pytest.mark.parametrize(
    ("method", "body", "content_type", "said"),
    [
        ("PUT", NAMED | {"data": {"a": "hush!"}}, JSON, "illegal base64 data"),
        ("PUT", NAMED | {"metadata": {"name": "x", "labels": {"a": "hush!"}}}, JSON, "metadata.labels: Invalid value"),
        ("PATCH", {"stringData": {"a": "hush"}, "type": 5}, MERGE, "422 Invalid"),
        ("PATCH", {"stringData": {"a": "hush"}, "type": 5}, STRATEGIC, "422 Invalid"),
        ("PATCH", {"stringData": {"a": "hush"}}, JSON_PATCH, "400 BadRequest"),
        ("PATCH", NAMED | {"stringData": {"a": ["hush"]}}, APPLY, "500"),
    ],
)
def test_no_value_of_the_request_is_quoted(direct, ns, method, body, content_type, said):
    direct.create(at(ns, "secrets"), NAMED)
    answer = direct.request(method, at(ns, "secrets/x?fieldManager=m"), body, content_type)
    line = describe(Response(code=answer.code, headers=CIMultiDict(), body=answer.body))
    assert said in line
    assert "hush" not in line


def test_the_line_is_short_plain_text():
    body = b'{"message": "a\\n\\u001b[31mb%s"}' % (b"c" * 1000)
    line = describe(Response(code=403, headers=CIMultiDict(), body=body))
    assert (line[:25], len(line)) == ("403 Forbidden: a [31mbccc", 300)
