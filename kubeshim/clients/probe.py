"""Print, as JSON, what the Kubernetes client installed in this interpreter accepts.

This runs as a script in the client's own interpreter, Python 2.7 or later, and imports nothing from kubeshim.
Constraints are found by handing documents to the client's own deserialiser, so they are the ones that it really
enforces, whichever generator wrote it and however it was patched since. No connection is made.
"""
# mypy: ignore-errors

import ast
import importlib
import inspect
import json
import re
import sys

PACKAGES = ("kubernetes", "kubernetes_asyncio")

FORMS = {
    "str": "string",
    "bytes": "bytes",
    "bytearray": "bytes",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "datetime": "time",
}
SAMPLES = {"integer": 1, "number": 1.5, "boolean": True, "time": "2020-01-01T00:00:00Z"}

LIST = re.compile(r"[Ll]ist\[(.*)\]$")
MAP = re.compile(r"[Dd]ict[\[(]str, (.*)[\])]$")
CHOICES = re.compile(r"must be (?:one of|a subset of)(?: enum values)? ([\[(].*?[\])])")
METHOD = re.compile(r"^    (?:async )?def _?(\w+?)(?:_with_http_info|_without_preload_content|_serialize)?\(", re.M)
ROUTES = (
    re.compile(r"""call_api\(\s*['"](?P<path>/[^'"]*)['"],\s*['"](?P<method>[A-Z]+)"""),
    re.compile(r"""method=['"](?P<method>[A-Z]+)['"],\s*resource_path=['"](?P<path>[^'"]*)"""),
)
ANSWER = re.compile(r"""(?:response_type=|\b20\d['"]?: )['"](\w+)['"]""")


class Models:
    def __init__(self, client, api_client):
        self.parse = api_client._ApiClient__deserialize
        self.classes = {name: model for name, model in inspect.getmembers(client.models) if declared_types(model)}
        self.described = {}
        self.smallest = {}

    def reachable_from(self, names):
        while names:
            for name in sorted(names):
                self.describe(name)
            named = {kind.lstrip("[]{}") for model in self.described.values() for kind in model["fields"].values()}
            names = named.intersection(self.classes).difference(self.described)
        return self.described

    def describe(self, name):
        if name in self.described:
            return
        model = self.classes[name]
        fields = {model.attribute_map[key]: self.notation(kind) for key, kind in declared_types(model).items()}
        description = self.described[name] = {"fields": fields}
        # A model that holds itself does so in an optional field, so there it can be left out.
        self.smallest[name] = None
        document, allowed = self.accepted_document(name, fields)
        required = sorted(field for field in fields if self.complaint(name, dict(document, **{field: None})))
        self.smallest[name] = {field: document[field] for field in required}
        description.update((key, value) for key, value in (("required", required), ("allowed", allowed)) if value)

    def accepted_document(self, name, fields):
        """Return a document with every field, and the allowed values that the client named on the way to it."""
        # Each field has its own text, which shows whom a complaint is about. All are valid base64.
        texts = {field: "probe" + str(number).zfill(3) for number, field in enumerate(fields)}
        document = {field: self.sample(fields[field], texts[field]) for field in fields}
        allowed = {}
        while True:
            complaint = self.complaint(name, document)
            if not complaint:
                return document, allowed
            named = sorted((complaint.index(text), field) for field, text in texts.items() if text in complaint)
            field, choices = named and named[0][1], CHOICES.search(complaint)
            if field and fields[field] == "any":
                # Declared as an object, but checked as an int-or-string.
                document[field] = 1
            elif field and choices and field not in allowed:
                allowed[field] = values_in(choices.group(1))
                document[field] = self.sample(fields[field], allowed[field][0])
            else:
                sys.exit("cannot tell what " + name + " accepts: " + " ".join(complaint.split()))

    def complaint(self, name, document):
        try:
            self.parse(document, name)
        except ValueError as error:
            return str(error)
        return ""

    def sample(self, notation, text):
        if notation == "[]string":
            return [text]
        if notation.startswith("[]"):
            return []
        if notation.startswith("{}"):
            return {}
        if notation in self.classes:
            self.describe(notation)
            return self.smallest[notation]
        if notation == "any":
            return {text: 1}
        return SAMPLES.get(notation, text)

    def notation(self, kind):
        for prefix, pattern in (("[]", LIST), ("{}", MAP)):
            match = pattern.match(kind)
            if match:
                return prefix + self.notation(match.group(1))
        if kind in self.classes:
            return kind
        return FORMS.get(kind, "any")


def declared_types(model):
    return getattr(model, "openapi_types", None) or getattr(model, "swagger_types", None)


def values_in(choices):
    try:
        values = ast.literal_eval(choices)
    except (SyntaxError, ValueError):
        # For a list of enums the client prints the values without quotes.
        values = choices[1:-1].split(", ")
    if not isinstance(values, (list, tuple)):
        values = [values]
    return sorted(value for value in values if value is not None)


def operations(client):
    """Yield each call's method, path and response type, which the generators spread over up to four methods."""
    for name, api in inspect.getmembers(client):
        if not (name.endswith("Api") and inspect.isclass(api)):
            continue
        parts = METHOD.split(inspect.getsource(inspect.getmodule(api)))
        sources = {}
        for position in range(1, len(parts), 2):
            sources[parts[position]] = sources.get(parts[position], "") + parts[position + 1]
        for source in sources.values():
            route, answer = ROUTES[0].search(source) or ROUTES[1].search(source), ANSWER.search(source)
            if route and answer:
                yield route.group("method"), route.group("path"), answer.group(1)


def kubernetes_minor(client, version):
    """Return the release that the generator noted, else the one that the numbering implies: 12 was for 1.16."""
    noted = re.search(r"(?:document|spec version): (?:v|release-)1\.(\d+)", inspect.getsource(client))
    if noted:
        return int(noted.group(1))
    major = int(version.split(".")[0])
    if major <= 12:
        return major + 4
    return major


def load_client(packages):
    for package in packages:
        try:
            return package, importlib.import_module(package + ".client")
        except ImportError as error:
            if not re.search(r"No module named '?" + package + r"(\.client)?'?$", str(error)):
                raise
    sys.exit("it has no " + " or ".join(packages) + " package")


def main():
    package, client = load_client(sys.argv[1:] or PACKAGES)
    # The asyncio transport would need a running loop.
    importlib.import_module(package + ".client.rest").RESTClientObject = lambda *arguments, **options: None
    api_client = client.ApiClient()
    models = Models(client, api_client)
    calls = sorted(call for call in operations(client) if call[2] in models.classes)
    version = getattr(sys.modules[package], "__version__", None) or client.__version__
    report = {
        "package": package,
        "version": version,
        "userAgent": api_client.user_agent,
        "kubernetesMinor": kubernetes_minor(client, version),
        "models": models.reachable_from({model for _, _, model in calls}),
        "operations": calls,
    }
    # Whatever the client printed as it was imported stays on earlier lines.
    sys.stdout.write("\n" + json.dumps(report, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
