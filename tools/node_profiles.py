"""Regenerates the profiles of @kubernetes/client-node from its released packages. `make profiles` runs it.

The generated JavaScript is read as text, so no release is installed or run.
"""

import json
import re
import tarfile
from collections.abc import Iterator

from kubeshim.api.documents import Object
from kubeshim.clients.derive import with_resources
from kubeshim.clients.shipped import archive_of
from kubeshim.clients.traits import Trait
from kubeshim.lab.cache import cached
from tests.support.node import PACKAGE, npm

LIBRARY = "client-node"

_MODEL = re.compile(r"^(\w+)\.attributeTypeMap = (\[.*?\]);", re.MULTILINE | re.DOTALL)
_ATTRIBUTE = re.compile(r"""baseName"?: ["'](.+)["'],\s+"?type"?: ["'](.+?)["']""")
_METHOD = re.compile(r"^    (?:async )?(\w+)\((.*?)^    \}", re.MULTILINE | re.DOTALL)
_PATH = re.compile(r"localVarPath = (?:this\.basePath \+ )?'([^']+)'")
_VERB = re.compile(r"(?:method: '|HttpMethod\.)([A-Z]+)")
_ANSWER = re.compile(r'ObjectSerializer\.deserialize\(.*, "(\w+)"(?:, "")?\);')
_MINOR = re.compile(r"OpenAPI (?:spec version|document): (?:v|release-)1\.(\d+)")
_CONTAINER = re.compile(r"Array<(?P<entry>.*)>|\{ \[key: string\]: (?P<value>.*); \}")
_SCALARS = {"string": "string", "boolean": "boolean", "number": "number", "Date": "time", "V1MicroTime": "microtime"}


def sources(version: str) -> list[str]:
    folder = cached(
        f"profiles/{LIBRARY}-{version}",
        lambda folder: npm(f"fetch {PACKAGE} {version}", "pack", "--pack-destination", folder, f"{PACKAGE}@{version}"),
    )
    with tarfile.open(next(folder.glob("*.tgz"))) as package:
        scripts = (each for each in package if re.fullmatch(r"package/dist/.*\.js", each.name))
        return [package.extractfile(each).read().decode() for each in scripts]


def profile(version: str) -> Object | None:
    """Return None for an early release, which hands plain JSON to the script and so drops nothing."""
    files = sources(version)
    attributes = {name: _ATTRIBUTE.findall(text) for file in files for name, text in _MODEL.findall(file)}
    if not attributes:
        return None
    models = {
        name: {"fields": {field: _notation(its_type, attributes) for field, its_type in its_attributes}}
        for name, its_attributes in attributes.items()
    }
    if not any("mapPrefix" in file for file in files):
        # This release hands on the values of a map as they are, whatever their type.
        for model in models.values():
            model["fields"] = {name: re.sub(r"\{\}.*", "{}any", its) for name, its in model["fields"].items()}
    operations = [operation for file in files for operation in _operations(file) if operation[2] in models]
    user_agent = ""
    if any("kubernetes-client-javascript/" in file for file in files):
        user_agent = f"kubernetes-client-javascript/{version}"
    report = {
        "library": LIBRARY,
        "package": LIBRARY,
        "version": version,
        "userAgent": user_agent,
        # Later releases still have the files of API versions that their generator no longer wrote.
        "kubernetesMinor": max(int(minor) for file in files for minor in _MINOR.findall(file)),
        "traits": [Trait.DROPS_MICROSECONDS, Trait.RESPELLS_TIMES],
        "operations": operations,
        "models": models,
    }
    return with_resources(report, f"{PACKAGE} {version}")


def _operations(file: str) -> Iterator[tuple[str, str, str]]:
    """Yield each call's method, path and model. From 1.0 on, the answer is read by a method of the next class."""
    waiting = {}
    for name, body in _METHOD.findall(file):
        if path := _PATH.search(body):
            waiting[name] = _VERB.findall(body)[0], path[1]
        answer = _ANSWER.search(body)
        if answer and (call := waiting.pop(name.removesuffix("WithHttpInfo"), None)):
            yield *call, answer[1]


def _notation(its_type: str, models: Object) -> str:
    if its_type in _SCALARS:
        return _SCALARS[its_type]
    container = _CONTAINER.fullmatch(its_type)
    if container and container["entry"]:
        return f"[]{_notation(container['entry'], models)}"
    if container:
        return f"{{}}{_notation(container['value'], models)}"
    if its_type in models:
        return its_type
    return "any"


def main() -> None:
    versions = json.loads(npm(f"list the releases of {PACKAGE}", "view", PACKAGE, "versions", "--json"))
    profiles = {f"{LIBRARY}-{version}": profile(version) for version in versions if "-" not in version}
    archive_of(LIBRARY).write({name: document for name, document in profiles.items() if document})


if __name__ == "__main__":
    main()
