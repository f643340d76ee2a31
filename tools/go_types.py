"""Reads the API types of a Kubernetes release from its Go modules.

A package's generated.proto gives each field's number and type, and the tags of its Go structs say how JSON names it.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tests.support.go import module

# For each minor release of Kubernetes, the patch releases that are read: of k8s.io/api and k8s.io/apimachinery, and of
# k8s.io/apiextensions-apiserver. Any would do, since a patch release adds no field.
RELEASES = {
    16: (15, 15),
    17: (5, 5),
    18: (6, 6),
    19: (16, 16),
    20: (6, 5),
    21: (1, 1),
    22: (5, 5),
    23: (16, 5),
    24: (3, 2),
    25: (5, 4),
    26: (9, 9),
    27: (4, 6),
    28: (15, 6),
    29: (15, 6),
    30: (14, 14),
    31: (14, 14),
    32: (13, 13),
    33: (13, 13),
    34: (3, 3),
}
# APIService has not changed in any of these releases. This one has both its beta and its current version.
_AGGREGATOR = "v0.20.5"

_MESSAGE = re.compile(r"^message (\w+) \{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_PROTO_FIELD = re.compile(r"^ +(optional |repeated |map<string, )\.?([\w.]+)>? (\w+) = (\d+)", re.MULTILINE)
_STRUCT = re.compile(r"^type (\w+) struct \{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_GO_FIELD = re.compile(r"^\t(\w[^`\n]*)`(.*)`", re.MULTILINE)
_CONTAINERS = {"optional ": "", "repeated ": "[]", "map<string, ": "{}"}


class Field(NamedTuple):
    number: int
    # As JSON names it. It is empty for a struct whose fields JSON puts into the parent.
    name: str
    # [] for a list, {} for a map, or empty.
    container: str
    # A scalar of protobuf, or a message such as apps/v1.Deployment.
    type: str
    # Go always writes such a field in protobuf, and leaves it out of JSON while it is zero.
    omit_zero: bool


class Types(NamedTuple):
    messages: dict[str, list[Field]]
    # The messages that have a kind and an apiVersion.
    kinds: set[str]


def read_release(minor: int) -> Types:
    api, extensions = (f"v0.{minor}.{patch}" for patch in RELEASES[minor])
    modules = [
        ("k8s.io/api", api),
        ("k8s.io/apimachinery", api),
        ("k8s.io/apiextensions-apiserver", extensions),
        ("k8s.io/kube-aggregator", _AGGREGATOR),
    ]
    files = [file for path, version in modules for file in module(path, version).rglob("generated.proto")]
    files = [file for file in files if not {"testapigroup", "examples"} & set(file.parts)]
    prefixes = {_proto_package(file): _api_version(file.parent) for file in files}
    types = Types({}, set())
    for file in files:
        package = _proto_package(file)
        structs = dict(_structs(file.parent))
        for name, body in _MESSAGE.findall(file.read_text()):
            message = f"{prefixes[package]}.{name}"
            struct = structs.get(name, "")
            types.messages[message] = list(_fields(body, struct, package, prefixes))
            if re.search(r"^\t(metav1\.|v1\.)?TypeMeta\b", struct, re.MULTILINE):
                types.kinds.add(message)
    return types


def _fields(message: str, struct: str, package: str, prefixes: dict[str, str]) -> Iterator[Field]:
    tagged = {}
    for declaration, tags in _GO_FIELD.findall(struct):
        number, json_tag = re.search(r'protobuf:"\w+,(\d+)', tags), re.search(r'json:"([^"]*)"', tags)
        if number and json_tag:
            name, *options = json_tag[1].split(",")
            tagged[int(number[1])] = name, "omitempty" in options and "*" not in declaration
    for container, type_name, proto_name, number in _PROTO_FIELD.findall(message):
        # Types such as Time and Quantity write their own JSON, and have no tags.
        name, omit_zero = tagged.get(int(number), (proto_name, False))
        if name == "-":
            name = proto_name
        if not type_name.islower():
            its_package, _, short_name = type_name.rpartition(".")
            type_name, omit_zero = f"{prefixes[its_package or package]}.{short_name}", False
        yield Field(int(number), name, _CONTAINERS[container], type_name, omit_zero and container == "optional ")


def _structs(folder: Path) -> Iterator[tuple[str, str]]:
    for file in folder.glob("*.go"):
        if "generated" not in file.name and not file.name.endswith("_test.go"):
            yield from _STRUCT.findall(file.read_text())


def _proto_package(file: Path) -> str:
    return re.findall(r"^package (\S+);", file.read_text(), re.MULTILINE)[0]


def _api_version(folder: Path) -> str:
    """Return the apiVersion of a package. One that has none, such as intstr, goes by its name."""
    register = folder / "register.go"
    if register.exists() and (group := re.search(r'GroupName += "(.*)"', register.read_text())):
        return f"{group[1]}/{folder.name}".removeprefix("/")
    return folder.name
