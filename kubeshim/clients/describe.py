"""Profiles as text for people."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from kubeshim.clients.profile import Profile
from kubeshim.clients.shipped import shipped_profiles
from kubeshim.errors import UserError
from kubeshim.schema.shapes import Shape


def shipped() -> str:
    rows = [(profile.name, f"1.{profile.kubernetes_minor}", profile.user_agent) for profile in shipped_profiles()]
    return _columns([("NAME", "KUBERNETES", "USER-AGENT"), *rows])


def overview(profile: Profile) -> str:
    models = dict(profile.document["models"])
    enums = [
        (f"  {name}.{field}", ", ".join(values))
        for name, model in models.items()
        for field, values in model.get("allowed", {}).items()
    ]
    required = sum(len(model.get("required", ())) for model in models.values())
    senders = [
        other.name for other in shipped_profiles() if profile.user_agent and other.user_agent == profile.user_agent
    ]
    facts = [
        ("Profile", profile.name),
        ("Package", f"{profile.package} {profile.version}, generated from Kubernetes 1.{profile.kubernetes_minor}"),
        ("User-Agent", profile.user_agent or "none of its own: choose it with --profile"),
        ("Traits", ", ".join(sorted(profile.traits)) or "none"),
        *(("Shared with", name) for name in senders if name != profile.name),
        ("Models", f"{len(models)}, with {required} required fields and {len(enums)} checked enums"),
    ]
    plurals = defaultdict(list)
    for target in profile.resources():
        plurals[target.api_version].append(target.plural)
    resources = [(f"  {api_version}", ", ".join(names)) for api_version, names in plurals.items()]
    text = f"{_columns(facts)}\nResources\n{_columns(resources)}"
    if enums:
        text += f"\nEnums\n{_columns(enums)}"
    return text


def fields(profile: Profile, resource: str) -> str:
    """List every field of a resource, which is named as kubectl names it: deployments, or deployments.v1.apps."""
    resources = profile.resources()
    tables = [
        f"{target.api_version} {target.plural}: {model.name}\n{_columns(list(_rows(model)))}"
        for target in resources
        if resource in (target.plural, target.resource, f"{target.plural}.{target.version}.{target.group}".rstrip("."))
        and (model := profile.object_shape(target))
    ]
    if not tables:
        message = f"{profile.name} has no model for {resource!r}"
        if meant := get_close_matches(resource[:100].lower(), {target.plural for target in resources}, 1):
            message += f"; did you mean {meant[0]}?"
        raise UserError(message)
    return "\n".join(tables)


def _rows(*nesting: Shape) -> Iterator[tuple[str, ...]]:
    model = nesting[-1]
    for name, shape in model.fields.items():
        containers = ""
        while shape.items:
            containers += {"list": "[]", "map": "{}"}[shape.form]
            shape = shape.items
        rules = []
        if name in model.required:
            rules.append("required")
        if shape.allowed is not None:
            rules.append(f"one of {', '.join(sorted(shape.allowed))}")
        yield "  " * len(nesting) + name, containers + (shape.name or shape.form), "; ".join(rules)
        if shape not in nesting:
            yield from _rows(*nesting, shape)


def _columns(rows: Sequence[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() + "\n" for row in rows)
