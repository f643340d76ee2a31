"""Random objects from a server's OpenAPI schema, with what a server sends and a strict client does not expect."""

import random

from kubeshim.schema.shapes import ANY

# Kubernetes lets anyone add values to these, in a list under `status`, and to a readiness gate's type.
OPEN_LISTS = ("conditions", "addresses")
TEXTS = ("a", "Custom", "example.com/é", '<&>"\\\n', "},{", "True", "0")
# The server refuses a CRD whose validation rule is empty, so no view fills one in at every depth of a schema.
NEVER_EMPTY = ("rule",)
MOST_DEPTH = 9


class Generator:
    """Any field may be null or absent, and any enum unknown, except where kubeshim promises no repair.

    Those exceptions depend on the client, so its model comes along: a parent, count or time that it requires is never
    invented, and an enum that it checks keeps its value unless it is open.
    """

    def __init__(self, definitions, seed):
        self._definitions = definitions
        self._random = random.Random(seed)

    def value(self, schema, model=ANY, path=()):
        choose = self._random.choice
        if reference := schema.get("$ref"):
            name = reference.rpartition("/")[2]
            return "500m" if name.endswith("Quantity") else self.value(self._definitions[name], model, path)
        match schema.get("type"), schema.get("format"):
            case "array", _:
                return [self.value(schema["items"], model.entry, path) for _ in range(choose((0, 1, 2, 2)))]
            case "object", _ if "properties" in schema:
                return self._object(schema["properties"], model, path)
            case "object", _ if "additionalProperties" in schema:
                return {"key": self.value(schema["additionalProperties"], model.entry, path)}
            case "string", "date-time":
                return "2024-01-02T03:04:05.000006Z" if model.form == "microtime" else "2024-01-02T03:04:05Z"
            case "string", "byte":
                return "AAEC/w=="
            case "string", "int-or-string":
                return choose((80, "web"))
            case "string", _:
                return self._text(schema, model, path)
            case "integer" | "number", _:
                return choose((0, 1, 2**31 - 1))
            case "boolean", _:
                return choose((True, False))
        return {}

    def _object(self, properties, model, path):
        result = {}
        for name, schema in properties.items():
            field = model.fields.get(name, ANY)
            fillable = field.form in ("list", "string", "bytes") and not field.allowed
            essential = name in NEVER_EMPTY or (name in model.required and not fillable and name != "eventTime")
            # Thinning out with depth keeps objects small, while conditions and gates still turn up often.
            chance = 0.9 if name in ("spec", "status", "template", "readinessGates", *OPEN_LISTS) else 0.5
            if essential or (len(path) < MOST_DEPTH and self._random.random() < chance):
                result[name] = self.value(schema, field, (*path, name))
            elif self._random.random() < 0.3:
                result[name] = None
        return result

    def _text(self, schema, model, path):
        is_open = path[-1] == "conditionType" or (
            "status" in path[:-2] and path[-2] in OPEN_LISTS and path[-1] == "type"
        )
        unknown = () if model.allowed and not is_open else TEXTS
        return self._random.choice([*sorted(model.allowed or schema.get("enum", ())), *unknown])
