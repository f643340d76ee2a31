"""kubeshim profile, and the files that it writes."""

import json

import pytest

from kubeshim.api.paths import Target
from kubeshim.clients.files import as_text
from kubeshim.clients.load import load_profile
from kubeshim.clients.shipped import shipped_profiles
from kubeshim.errors import UserError
from kubeshim.lab.processes import KUBESHIM, clean_environment, finish

pytestmark = pytest.mark.programs

PODS = Target("get", "", "v1", "pods")
SMALL = {
    "format": 1,
    "package": "fork",
    "version": "1.2",
    "userAgent": "fork",
    "kubernetesMinor": 20,
    "resources": {"/api/v1/pods": {"get": "Pod"}},
    "models": {"Pod": {"fields": {"kind": "string", "pods": "[]Pod"}, "required": ["kind"]}},
}
# A common way to patch 23.3.0: one setter loses its checks. This one also prints as it is imported.
PATCH = """
from kubernetes.client import V1PodCondition
V1PodCondition.type = V1PodCondition.type.setter(lambda self, value: setattr(self, "_type", value))
print("patched")
"""


def profile(*arguments, **options):
    return finish([*KUBESHIM, "profile", *arguments], **options)


def test_list_names_every_release_with_its_user_agent():
    rows = [line.split() for line in profile("list").stdout.splitlines()[1:]]
    assert len(rows) == len(shipped_profiles())
    assert ["kubernetes-11.0.0", "1.15", "OpenAPI-Generator/11.0.0/python"] in rows


def test_show_gives_an_overview_and_the_fields_of_a_resource():
    overview, jobs = (" ".join(profile("show", "23.3.0", *more).stdout.split()) for more in ([], ["jobs.batch"]))
    assert "44 checked enums" in overview
    assert "batch/v1 cronjobs, jobs" in overview
    assert "type string required; one of Complete, Failed, Suspended" in jobs


def test_derive_reads_a_patched_client(client, tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH="{tmp_path}/site" exec "{client("23.3.0").python}" "$@"\n')
    python.chmod(0o755)
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(PATCH)
    (tmp_path / "kubernetes.py").write_text("raise SystemExit('the current folder is on the path')")

    result = profile("derive", "--python", python, "--output", "fork.json", cwd=tmp_path, env=clean_environment())

    assert result.returncode == 0, result.stderr
    pod = load_profile("fork.json", tmp_path).object_shape(PODS)
    condition = pod.fields["status"].fields["conditions"].entry
    assert (condition.required, condition.fields["type"].allowed) == ({"status"}, None)
    assert "Running" in pod.fields["status"].fields["phase"].allowed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["derive", "--python", "/no/such/python"], "cannot run /no/such/python"),
        (["derive", "--python", "true"], "does not behave like a Python interpreter"),
        (["derive", "--python", KUBESHIM[0], "--package", "absent"], "has no absent package"),
        (["show", "23.3"], "did you mean kubernetes-23.3.0?"),
        (["show", "23.3.0", "pod"], "did you mean pods?"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message):
    result = profile(*arguments)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


@pytest.mark.parametrize("name", ["kubernetes-23.3.0", "kubernetes==23.3.0", "23.3.0"])
def test_spellings_of_a_shipped_name(name):
    assert load_profile(name).name == "kubernetes-23.3.0"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_loads_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "fork.json").write_text(json.dumps(SMALL, indent=1), encoding, newline="\r\n")
    loaded = load_profile("fork.json", tmp_path)
    assert loaded.object_shape(PODS).fields["pods"].entry.required == {"kind"}
    assert json.loads(as_text(loaded)) == SMALL


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is not JSON"),
        ("[]", "the top level: [] is not of type 'object'"),
        ("[" * 100_000, "nested too deeply"),
        (SMALL | {"format": 3, "news": 1}, "it has format 3, and this kubeshim reads formats up to 2"),
        (SMALL | {"version": "next"}, "version: 'next' does not match"),
        (SMALL | {"models": ["x" * 1000]}, "models: fails the check type: object"),
        (SMALL | {"models": {"Pod": {"fields": {}, "requird": []}}}, "'requird' was unexpected"),
        (SMALL | {"models": {"Pod": {"fields": {}, "required": ["a"]}}}, "a rule for 'a', which is not among"),
        (SMALL | {"models": {"Pod": {"fields": {"a": "[]Spec"}}}}, "the model 'Spec', which it does not describe"),
        (SMALL | {"models": {"Pod": {"fields": {"a": "[]" * 5000 + "any"}}}}, "nested too deeply"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "fork.json").write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(UserError) as raised:
        load_profile("fork.json", tmp_path)
    assert "fork.json is not a usable profile" in str(raised.value)
    assert message in str(raised.value)
