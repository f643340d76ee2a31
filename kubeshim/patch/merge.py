"""Merge patch (RFC 7386)."""

from kubeshim.api.documents import Json, Object


def merge(document: Object, patch: Object) -> Object:
    """Return the merged object, made from parts of both arguments."""
    for key, value in patch.items():
        present = document.get(key)
        if value is None:
            document.pop(key, None)
        elif not isinstance(present, dict):
            document[key] = without_nulls(value)
        elif isinstance(value, dict):
            document[key] = merge(present, value)
        else:
            document[key] = value
    return document


def without_nulls(value: Json) -> Json:
    """Drop the null fields of a value that a patch brings in. Unlike the RFC, the server does so inside lists too."""
    if isinstance(value, dict):
        return {key: without_nulls(part) for key, part in value.items() if part is not None}
    if isinstance(value, list):
        return [without_nulls(entry) for entry in value]
    return value
