import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from kubeshim.api import yaml_files
from kubeshim.errors import UserError

AWKWARD = """
apiVersion: lab.test/v1
kind: Widget
metadata: {name: x}
spec:
  plain: [y, N, on, Off, 0644, 0o17, 089, 0x1F, 0b11, 1_000, 1e3, 1.50, .5, +1, 1.,
    1234e567, 12:30, 1:2:3, =, ~, _, 1.2.3]
  wide: [0x7FFFFFFFFFFFFFFF, 0x1_0000000000000000, -0x8000000000000000, -0x8000000000000001, LONG_HEX, LONG_DECIMAL]
  dates: [2024-01-01, 2024-01-01T10:00:00Z, 2024-01-01 10:00:00]
  quoted: ["y", "on", "0644", "0o17", "089", "1e3", "1_000", "12:30", "null", "", "<<", "2024-01-01", " a ", "\\e"]
  tagged: [!!str 1, !!binary aGk=, !!float 2]
  keys: {1: a, on: b, 1.5: c}
  base: &base {a: 1, b: 2}
  merged: {a: 0, <<: [*base, {b: 3, c: 4}], c: 5}
  again: &base {a: 9}
  latest: *base
  twice: 1
  twice: 2
  kept: |+
    ends in blank lines \t

  folded: >-
    one
    line é 😀
""".replace("LONG_HEX", "0x" + "f" * 5000).replace("LONG_DECIMAL", "9" * 5000)


def test_values_are_read_and_written_as_kubectl_reads_them(kubectl):
    def by_kubectl(text):
        local = "patch", "--local", "-f", "-", "--type=merge", "-p", "{}", "-o", "json"
        return json.loads(kubectl("/dev/null", *local, input=text).stdout)

    [document] = yaml_files.load(AWKWARD, "f")
    assert document == by_kubectl(AWKWARD) == by_kubectl(yaml_files.dump(document))


_TEXT = st.text(max_size=8) | st.text("0189_.:+-exobyn~<=# \n\t", max_size=5)
_SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | _TEXT


@settings(max_examples=60)
@given(st.dictionaries(_TEXT, _SCALARS | st.lists(_SCALARS, max_size=5), max_size=5))
def test_what_is_dumped_reads_back_the_same(document):
    text = yaml_files.dump(document)
    assert yaml_files.load(text, "f") == [document] == [yaml.safe_load(text)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", ["---\r\n# note\r\n---\r\na: é😀\r\n---\r\n", '{\r\n\t"a": "\\u00e9\\ud83d\\ude00"\r\n}']
)
def test_files_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "f").write_bytes(text.encode(encoding))
    assert yaml_files.load(yaml_files.read_text(tmp_path / "f"), "f") == [{"a": "é😀"}]


LAUGHS = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
MERGED_LAUGHS = "a0: &a0 {}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\ntoken: hunter2: x", "f:2: not valid YAML"),
        ("a:\n\tb: hunter2", "f:2: not valid YAML.*not tabs"),
        ("a:\xa01\nb: 2", "no-break space"),
        ("a:\xa01\n\n# A comment.\nb: 2", "no-break space"),
        ("```yaml\na: 1\n```", "Markdown fence"),
        ("a: {{ .Values.a }}", "render it first"),
        ("a: &a [*a]", "refers to itself"),
        ("a: \0", "control characters"),
        ("- " * 5000, "nest"),
        (LAUGHS, "aliases expand"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_explained_without_quoting_it(text, cause):
    with pytest.raises(UserError, match=cause) as raised:
        yaml_files.load(text, "f")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("key", ['"a"', "a"], ids=["json", "yaml"])
def test_a_document_is_read_only_if_it_is_shallow_enough_to_be_written(key):
    def nested(depth):
        return f"{{{key}: " * depth + "1" + "}" * depth

    [deepest] = yaml_files.load(nested(200), "f")
    assert yaml_files.load(yaml_files.dump(deepest), "f") == [deepest]
    with pytest.raises(UserError, match="f: nested too deeply; the limit is 200 levels"):
        yaml_files.load(nested(201), "f")
    with pytest.raises(UserError, match="nested"):
        yaml_files.load(nested(400), "f")


def test_merges_of_merges_do_not_explode():
    assert yaml_files.load(MERGED_LAUGHS, "f")[0]["a12"] == {}


def test_json_with_half_a_surrogate_pair_is_refused_since_it_could_not_be_written_again():
    with pytest.raises(UserError, match=r"f:1: .*Unicode"):
        yaml_files.load(r'{"a": "\ud800"}', "f")


def test_a_number_out_of_range_in_json_does_not_become_infinity():
    assert yaml_files.load('{"a": 1e999}', "f") == [{"a": "1e999"}]
