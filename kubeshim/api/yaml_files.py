"""YAML files that people write: kubeconfigs, manifests and config. A fault is told by its line, and never quoted."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml
from msgspec import DecodeError

from kubeshim.api.documents import Json, decode
from kubeshim.api.limits import MAX_DEPTH
from kubeshim.api.yaml_values import PLAIN_SCALAR, TAG, Entries, Limits, NodeReader, ValueBuilder
from kubeshim.errors import UserError

MAX_FILE_BYTES = 64 << 20
HAS_NUL = r"has a NUL character; between double quotes, write a backslash as \\"

_LIMITS = Limits(written_values=MAX_FILE_BYTES, aliased_values=200_000, aliased_characters=MAX_FILE_BYTES)
_BEFORE_JSON_OBJECT = re.compile(r"\s*(?=\{)")
# What the parser's own message does not name, in lines that were pasted from elsewhere.
_USUAL_SLIPS = {
    r"^ *\t": "indent with spaces, not tabs",
    r"\xa0": "replace the no-break space with a plain one",
    r"^\s*```": "remove the Markdown fence",
    r"^\s*//": "a comment starts with #, not //",
}


def read_text(file: str | Path | int, name: str = "") -> str:
    """Return the text of a file, given by path or by descriptor."""
    name = name or str(file)
    try:
        with open(file, "rb", closefd=not isinstance(file, int)) as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise UserError(f"{name} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{name}:{line}: the text is not UTF-8; save the file as UTF-8") from error


def compose(text: str, name: str) -> list[yaml.Node]:
    """Return the node of each document that is not empty. A node's `start_mark.line` counts from 0."""
    with _explained(text, name):
        return list(NodeReader(text, _LIMITS).documents())


def load(text: str, name: str) -> list[Json]:
    """Return each document that is not empty. No two places in the result share a value."""
    with _explained(text, name):
        documents = json_documents(text) or [ValueBuilder(_LIMITS).value(node) for node in compose(text, name)]
    # Copying or writing a document takes more of the stack than reading it.
    if _depth(documents) > MAX_DEPTH:
        raise UserError(f"{name}: nested too deeply; the limit is {MAX_DEPTH} levels")
    return documents


def dump(document: Json, in_one_line: bool = False) -> str:
    """Write a document so that kubectl and PyYAML both read it back unchanged."""
    return yaml.dump(
        document, Dumper=_Dumper, default_flow_style=in_one_line, sort_keys=False, allow_unicode=True, width=1 << 20
    )


def entries(mapping: yaml.MappingNode) -> Entries:
    """Return keys and values, with each `<<` resolved in its place. Of two equal keys, the later one counts."""
    return ValueBuilder(_LIMITS).entries(mapping)


def json_documents(text: str) -> list[Json]:
    """Return the objects of a text that holds only JSON objects, and otherwise none.

    Not all JSON is YAML: surrogate pairs are not, nor is one document after another.
    """
    documents, position = [], 0
    while start := _BEFORE_JSON_OBJECT.match(text, position):
        try:
            document, position = json.JSONDecoder().raw_decode(text, start.end())
            # This raises for what could not be written again: half a surrogate pair, or a number such as 1e999.
            decode(text[start.end() : position])
        except ValueError, DecodeError:
            return []
        documents.append(document)
    if text[position:].strip():
        return []
    return documents


def _depth(values: list[Json]) -> int:
    depth = 0
    while collections := [value for value in values if isinstance(value, dict | list)]:
        depth += 1
        values = []
        for collection in collections:
            if isinstance(collection, dict):
                values += collection.values()
            else:
                values += collection
    return depth


@contextmanager
def _explained(text: str, name: str) -> Iterator[None]:
    # PyYAML's own messages quote the line, which may hold a credential.
    try:
        yield
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line + 1 if error.problem_mark else 1
        # The parser stops on the line of a slip, or on the next one that is not blank or a comment.
        lines = [line for line in text.splitlines()[:number] if not re.fullmatch(r" *(#.*)?", line)]
        nearby = "\n".join(lines[-2:])
        remarks = [advice for slip, advice in _USUAL_SLIPS.items() if re.search(slip, nearby, re.MULTILINE)]
        if not remarks and error.context and error.context_mark:
            remarks = [f"{error.context} that starts on line {error.context_mark.line + 1}"]
        raise UserError("; ".join([f"{name}:{number}: not valid YAML: {error.problem}", *remarks])) from error
    except yaml.reader.ReaderError as error:
        raise UserError(f"{name}: not valid YAML: {error.reason} (at byte {error.position})") from error
    except RecursionError as error:
        raise UserError(f"{name}: nested too deeply, or an alias refers to itself") from error


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None
        if "\n" in text:
            style = "|"
        elif PLAIN_SCALAR.fullmatch(text.replace("_", "")):
            style = '"'
        return self.represent_scalar(TAG + "str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
