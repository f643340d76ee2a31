import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft7Validator

from kubeshim.api.paths import Target
from kubeshim.api.wildcards import EACH
from kubeshim.catalog import REPAIRS, enabled_repairs
from kubeshim.clients.files import as_text
from kubeshim.clients.shipped import shipped_profile
from kubeshim.config.rules import EnumRule, FillRule, as_yaml
from kubeshim.config.validation import SCHEMA
from kubeshim.configure import load_settings
from kubeshim.errors import UserError

EXAMPLE = Path(__file__).parents[2] / "config" / "kubeshim.yaml"
PODS = Target("list", "", "v1", "pods")
JOBS = Target("list", "batch", "v1", "jobs")
WIDGETS = Target("get", "example.com", "v1", "widgets", "default", "x")
DEFAULTS = {name for name, repair in REPAIRS.items() if repair.on_by_default}
RULE = "version: 1\nrules:\n  - client: app/*\n    resource: widgets.example.com\n    path: spec.tier\n"
POD_RULE = "version: 1\nrules:\n  - client: app/*\n    resource: pods\n    path: "
HIDE = "\n    allowed: [A]\n    otherwise: hide\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    def load(text, **switches):
        path = load.folder / "kubeshim.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(path, **switches)

    load.folder = tmp_path_factory.mktemp("config")
    return load


def off(settings, user_agent, target):
    return DEFAULTS - enabled_repairs(settings, settings.client(user_agent), target)


def rules(settings, user_agent="app/1", target=WIDGETS):
    return [vars(rule) for rule in settings.rules(settings.client(user_agent), target)]


@pytest.mark.programs
def test_without_a_file_jsonschema_is_not_imported():
    script = "import sys, kubeshim.configure as l; l.load_settings('', ['binding']); print('jsonschema' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_switches():
    settings = load_settings(enable=["old-discovery", ""], disable=["self-link, binding", "dry-run"])
    assert off(settings, "", None) == {"self-link", "binding", "dry-run"}
    assert ("old-discovery", True) in settings.switches_for(settings.client(""), None)
    with pytest.raises(UserError, match="unknown repair 'selflink'; did you mean 'self-link'"):
        load_settings(disable=["selflink"])
    with pytest.raises(UserError, match="binding is both enabled and disabled"):
        load_settings(enable=["binding"], disable=["binding"])


def test_later_entries_win_and_switches_win_over_all(load):
    text = """
    version: 1
    repairs:
      - disable: [binding, dry-run]
      - {resource: [pods, "*.example.com"], disable: [self-link]}
      - {client: "App [x]/*", resource: pods, enable: [self-link]}
      - {client: python/23.3.0, disable: [unknown-enums]}
    """
    settings = load(text, enable=["dry-run"])
    assert off(settings, "curl", None) == off(settings, "curl", JOBS) == {"binding"}
    assert off(settings, "curl", WIDGETS) == off(settings, "app x/1", PODS) == {"binding", "self-link"}
    assert off(settings, "curl", Target("list", "metrics.k8s.io", "v1beta1", "pods")) == {"binding"}
    assert off(settings, "app [x]/1.0 (linux)", PODS) == {"binding"}
    assert off(settings, "OpenAPI-Generator/23.3.0/python", JOBS) == {"binding", "unknown-enums"}


def test_a_user_agent_gets_a_shipped_profile_or_a_file_beside_the_config(load):
    (load.folder / "fork.json").write_text(as_text(shipped_profile("kubernetes-23.3.0")))
    settings = load(
        "version: 1\nprofiles: [{client: a/*, profile: kubernetes-11.0.0}, {client: a/2, profile: fork.json}]"
    )
    assert (settings.client("a/1").profile.version, settings.client("a/1").kubernetes_minor) == ("11.0.0", 15)
    assert settings.client("a/2").profile.version == "23.3.0"
    assert settings.client("b/1").profile is None


def test_rules_keep_their_identity_when_the_cache_overflows(load):
    settings = load(RULE + "    missing: Gold")
    first = settings.rules(settings.client("app/first"), WIDGETS)
    assert all(settings.rules(settings.client(f"app/{number}"), WIDGETS) is first for number in range(3000))
    assert settings._decided.cache_info().currsize < 3000


def test_a_later_rule_replaces_one_of_its_type_for_the_same_path(load):
    head = RULE.partition("rules:\n")[2]
    settings = load(f"{RULE}    missing: Tin\n{head}    missing: Gold\n{head}{HIDE}")
    assert [rule.get("value") for rule in rules(settings)] == ["Gold", None]


@pytest.mark.parametrize(("subresource", "count"), [("", 1), ("status", 1), ("scale", 0)])
def test_rules_apply_only_where_the_object_is_the_resource_itself(load, subresource, count):
    target = Target("get", "example.com", "v1", "widgets", "default", "x", subresource)
    assert len(rules(load(RULE + "    missing: Gold"), target=target)) == count


def test_values_that_yaml_would_convert_stay_text(load):
    words = ["True", "False", "on", "no", "y", "1.10", "010", "1e3", "12:30", "2024-01-01"]
    (rule,) = rules(load(f"{RULE}    allowed: [{', '.join(words)}]\n    standIn: False"))
    assert (rule["allowed"], rule["stand_in"]) == (set(words), "False")


@pytest.mark.parametrize("value", [[], {}, "", "True", 0, -1.5, False, {"a": [1, None, "1.10"]}])
def test_a_missing_value_keeps_its_type(load, value):
    (rule,) = rules(load(f"{RULE}    missing: {json.dumps(value)}"))
    assert json.dumps(rule["value"]) == json.dumps(value)


def test_a_section_may_be_commented_out(load):
    assert rules(load("version: 1\nrules:\n  # - client: app/*\n")) == []


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"---\n{text}\n---\n",
        lambda text: json.dumps(yaml.safe_load(text), indent="\t"),
    ],
)
def test_the_example_however_it_is_saved(load, save):
    settings = load(save(EXAMPLE.read_text()))
    assert rules(settings, "example-operator/1") == [
        vars(EnumRule(("spec", "tier"), frozenset({"Gold", "Silver", "Unspecified"}), "stand-in", "Unspecified")),
        vars(FillRule(("spec", "parts"), [])),
    ]
    assert off(settings, "example-exporter/1", JOBS) == {"unknown-enums"}
    assert settings.replaces_lists(settings.client("example-operator/1"), WIDGETS)


def test_anchors_and_merge_keys(load):
    text = "version: 1\nrules:\n- &a {client: app/*, resource: '*', path: spec.a, missing: 1}\n- {<<: *a, path: spec.b}"
    assert [rule["path"] for rule in rules(load(text))] == [("spec", "a"), ("spec", "b")]


@pytest.mark.parametrize("user_agent", ["OpenAPI-Generator/23.3.0/python", "kubectl/v1.34.3", ""])
@pytest.mark.parametrize("target", [PODS, JOBS, WIDGETS])
def test_the_example_is_harmless(user_agent, target):
    settings = load_settings(EXAMPLE)
    client = settings.client(user_agent)
    assert client == load_settings().client(user_agent)
    assert enabled_repairs(settings, client, target) == DEFAULTS
    assert not settings.rules(client, target)
    assert not settings.replaces_lists(client, target)


def test_the_schema_serves_an_editor():
    Draft7Validator.check_schema(SCHEMA)
    Draft7Validator(SCHEMA).validate(yaml.safe_load(EXAMPLE.read_text()))
    assert set(SCHEMA["definitions"]["repair"]["enum"]) == REPAIRS.keys(), "`make format` copies the names"


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("# nothing\n---\n", 1, "the file is empty"),
        ("version: 1\npatches:\n- resource: pods\n  lists:", 4, "lists has no value"),
        ("rules: []", 1, "add a line such as `version: 1`"),
        ("\nversion: 2\nfuture: 1", 2, "reads format version 1, not 2"),
        ("version: true", 1, "write `version: 1`"),
        ("- version: 1", 1, "the file must be a mapping"),
        ("version: 1\nrule: []", 2, "unknown key 'rule'; did you mean 'rules'?"),
        ("version: 1\non: 1", 2, "unknown key 'on'; use one of: version, repairs"),
        ("version: 1\nrules: []\nrules: []", 3, "'rules' repeats the one on line 2"),
        ("version: 1\n---\nversion: 1", 3, "a second YAML document"),
        ("version: 1\nrules:\n\t- a", 3, "not valid YAML"),
        ("version: 1\nrepairs:\n  self-link: off", 2, "repairs must be a list, such as"),
        ("version: 1\nrepairs:\n- disable:\n  - binding\n  - selflink", 5, "did you mean 'self-link'?"),
        ("version: 1\nrepairs:\n- disable: binding", 3, 'must be a list, such as ["self-link"]'),
        ("version: 1\nrepairs:\n- client: a", 3, "nothing is switched"),
        ("version: 1\nrepairs:\n- client:\n  disable: [binding]", 3, "client has no value"),
        ("version: 1\nrepairs:\n- client: []\n  disable: [binding]", 3, "client is empty"),
        ("version: 1\nrepairs:\n- client: !kubectl\n  disable: [binding]", 3, "as a tag"),
        ("version: 1\nrepairs:\n- enable: [binding]\n  disable: [binding]", 4, "both enabled and disabled"),
        ("version: 1\nrepairs:\n- <<: {client: a, client: b}\n  disable: [binding]", 3, "'client' repeats"),
        ("version: 1\nprofiles:\n- client: a\n  profile: kubernetes-11.0.9", 4, "kubernetes-11.0.9"),
        ("version: 1\nprofiles:\n- client: a\n  profile: absent.json", 4, "absent.json"),
        ('version: 1\nprofiles:\n- client: a\n  profile: "~a\\0.json"', 4, "has a NUL character"),
        ("version: 1\npatches:\n- lists: replace", 3, "lacks 'resource'"),
        ("version: 1\npatches:\n- lists: replace\n  resource: deployments", 4, "did you mean 'deployments.apps'?"),
        ("version: 1\npatches:\n- lists: replace\n  resource: jobs.v1.batch", 4, "did you mean 'jobs.batch'?"),
        ("version: 1\npatches:\n- lists: replace\n  resource: Pod", 4, "did you mean 'pods'?"),
        ("version: 1\npatches:\n- lists: replace\n  resource: widgets", 4, "the plural and the API group"),
        (RULE + "    alowed: [A]\n    otherwise: hide", 6, "did you mean 'allowed'?"),
        (RULE + "    allowed: [A]\n    otherwise: Hide", 7, "did you mean 'hide'?"),
        (RULE + "    allowed: [A]", 3, "either `otherwise: hide` or `standIn: VALUE`"),
        (RULE + "    allowed: [A]\n    otherwise: hide\n    standIn: A", 3, "either `otherwise: hide` or"),
        (RULE + "    allowed: A, B\n    otherwise: hide", 6, "must be a list"),
        (RULE + "    allowed: [A, Null]\n    otherwise: hide", 6, "in quotes"),
        (RULE + "    allowed: [A]\n    standIn: B", 7, "'B' is not among the allowed values"),
        (RULE + "    missing:", 6, "missing has no value"),
        (RULE + "    missing: True", 6, 'write "True" for text, or true or false'),
        (RULE + "    missing: [off]", 6, 'write "off" for text'),
        (RULE + "    missing: {a: 1.10}", 6, 'write "1.10" for text'),
        (RULE + "    missing: 0644", 6, 'write "0644" for text'),
        (POD_RULE + ".status.conditions[*].type" + HIDE, 5, "write it as status.conditions[].type"),
        (POD_RULE + "status.conditions.type" + HIDE, 5, "write status.conditions[].type"),
        (POD_RULE + "status.condtions[].type" + HIDE, 5, "did you mean 'conditions'?"),
        (POD_RULE + "spec.dns_policy" + HIDE, 5, "did you mean 'dnsPolicy'?"),
        (POD_RULE + "status[].phase" + HIDE, 5, "status is not a list"),
        (POD_RULE + "status.conditions" + HIDE, 5, "is not text"),
        (POD_RULE + "metadata.name" + HIDE, 5, "identifies the object"),
        (POD_RULE + "spec.priority\n    missing: '0'", 5, "is of type integer"),
        (POD_RULE + "spec.tolerations[]\n    missing: {}", 5, "remove the final []"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_fix(load, text, line, message):
    with pytest.raises(UserError) as caught:
        load(text)
    assert str(caught.value).startswith(f"{load.folder / 'kubeshim.yaml'}:{line}: ")
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_field_newer_than_kubeshim_is_accepted(load):
    assert rules(load(POD_RULE + "status.weather[].kind" + HIDE), target=PODS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * (1 << 20) + "\n", "over the limit of 1 MiB"),
        ("[" * 5000 + "]" * 5000, "nested too deeply|nesting depth"),
        ('{"a":' * 600 + "1" + "}" * 600, "nested too deeply|nesting depth"),
        ("a: &a [*a]", "refers to itself"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "aliases expand"),
        (b"version: 1 # \xe9", "not UTF-8"),
    ],
    ids=lambda value: value[:12],
)
@pytest.mark.large
def test_a_file_past_a_limit_is_refused(load, text, message):
    with pytest.raises(UserError, match=message):
        load(text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"cannot read .*absent\.yaml"):
        load_settings(tmp_path / "absent.yaml")


KEYS = st.sampled_from([*SCHEMA["properties"], *SCHEMA["definitions"]])
SCALARS = (
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from(["", "*", "pods", "hide", "spec.a", "binding"])
)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=4)


@given(st.data())
def test_no_damage_to_the_example_ends_in_a_traceback(load, data):
    document = yaml.safe_load(EXAMPLE.read_text())
    entries = [entry for section in document.values() if isinstance(section, list) for entry in section]
    holder = data.draw(st.sampled_from([document, *entries]))
    holder[data.draw(st.sampled_from(list(holder)) | KEYS)] = data.draw(VALUES)
    try:
        load(json.dumps(document, indent=1))
    except UserError as error:
        assert "kubeshim.yaml:" in str(error)


TEXT = st.text(st.characters(max_codepoint=0x2FFF), max_size=5) | st.sampled_from(["True", "null", "1.10"])
PATHS = st.lists(st.sampled_from(["a", EACH, "example.com/b"]), max_size=3).map(lambda steps: ("spec", *steps, "z"))


@given(
    PATHS,
    st.lists(TEXT, min_size=1, max_size=3),
    st.sampled_from(["", "a [b] #c: 'd'", "OpenAPI-Generator/23.3.0/python"]),
)
def test_a_printed_rule_can_be_pasted(load, path, values, user_agent):
    hiding = EnumRule(path, frozenset(values), "hide")
    standing_in = EnumRule(path, frozenset(values), "stand-in", values[0])
    filling = FillRule(path, values)
    reporting = EnumRule(path, frozenset(values), "report")
    for printed, meant in [(reporting, hiding), (standing_in, standing_in), (filling, filling)]:
        line = as_yaml(printed, load_settings().client(user_agent), WIDGETS)
        assert line.isprintable()
        assert rules(load(f"version: 1\nrules:\n  {line}\n"), user_agent) == [vars(meant)]


def test_the_examples_in_the_manual_load(load):
    examples = re.findall(r"```yaml\n(.*?)```", (EXAMPLE.parents[1] / "docs" / "configuration.md").read_text(), re.S)
    assert len(examples) == len(SCHEMA["properties"]) - 1
    for example in examples:
        load(example)
