"""The beta CustomResourceDefinition, which could state once what v1 states for each version."""

from kubeshim.api.documents import Object, clone, dig, encode, parse, take_annotation
from kubeshim.api.limits import OverLimit, check_repeated
from kubeshim.call import Write
from kubeshim.repairs.removed_versions.conversion import Conversion, annotate, entries, fill, inexpressible, move, part
from kubeshim.repairs.removed_versions.schemas import as_first_written, keeping_everything, own_marks

# Says that the schemas were marked to keep everything, and lists for each version the marks that its author wrote.
# Taking those off too would lose data as soon as the CRD came to prune.
_MARKED = "kubeshim/preserve-unknown-fields"
# The server's limit for all the annotations of an object.
_MOST_ANNOTATION_BYTES = 256 << 10
# v1 insists that a CRD in one of Kubernetes' own groups says whether it was approved.
_APPROVAL = "api-approved.kubernetes.io"
_UNAPPROVED = "unapproved, written through apiextensions.k8s.io/v1beta1"
_PROTECTED_GROUPS = (".k8s.io", ".kubernetes.io")
# The name of a field of the spec, and its name in a version.
_SHARED = {
    "validation": "schema",
    "subresources": "subresources",
    "additionalPrinterColumns": "additionalPrinterColumns",
}
_WEBHOOK = {
    "webhookClientConfig": "webhook.clientConfig",
    "conversionReviewVersions": "webhook.conversionReviewVersions",
}


class Definition(Conversion):
    entangled = (
        *(("spec", name) for name in (*_SHARED, "version", "versions", "conversion", "preserveUnknownFields")),
        *(("metadata", "annotations", name) for name in (_MARKED, _APPROVAL)),
    )
    old_paths = {r"\.jsonPath": ".JSONPath"}  # noqa: RUF012
    stricter = {  # noqa: RUF012
        r"openAPIV3Schema\S*: (Forbidden|Required)": "apiextensions.k8s.io/v1 takes only a structural schema, and "
        "this one cannot be made so without changing what it accepts; rewrite the parts named"
    }

    def to_old(self, live: Object) -> None:
        spec = part(live, "spec")
        versions = entries(spec, "versions")
        if not versions:
            return
        spec["version"] = versions[0].get("name")
        if dig(live, "metadata", "annotations", _APPROVAL) == _UNAPPROVED:
            take_annotation(live, _APPROVAL)
        if not spec.get("preserveUnknownFields"):
            spec["preserveUnknownFields"] = _unmark_schemas(live, versions)
        for column in _columns(versions):
            move(column, "jsonPath", "JSONPath")
        for shared, own in _SHARED.items():
            if all(own in version and version[own] == versions[0][own] for version in versions):
                spec[shared] = versions[0][own]
                for version in versions:
                    del version[own]
        for old, new in _WEBHOOK.items():
            move(part(spec, "conversion"), new, old)

    def default(self, body: Object, live: Object | None) -> None:
        spec = part(body, "spec")
        fill(spec, scope="Namespaced")
        conversion = part(spec, "conversion")
        if conversion.get("strategy") == "Webhook" and not conversion.get("conversionReviewVersions"):
            conversion["conversionReviewVersions"] = ["v1beta1"]

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        spec = part(body, "spec")
        protected = f".{spec.get('group')}".endswith(_PROTECTED_GROUPS)
        if protected and not dig(body, "metadata", "annotations", _APPROVAL):
            annotate(body, _APPROVAL, _approval(write, live))
        _spread_over_versions(spec)
        versions = entries(spec, "versions")
        for column in _columns(versions):
            move(column, "JSONPath", "jsonPath")
        for old, new in _WEBHOOK.items():
            move(part(spec, "conversion"), old, new)
        if not versions or spec.pop("preserveUnknownFields", None) is False:
            return
        if dig(live, "spec", "preserveUnknownFields"):
            # A CRD from before the upgrade may keep the switch, though v1 lets no other turn it on.
            spec["preserveUnknownFields"] = True
            return
        _mark_schemas(body, versions)


def _approval(write: Write, live: Object | None) -> str:
    """An apply that says nothing of an approval must not contest one."""
    stored = dig(live, "metadata", "annotations", _APPROVAL)
    if stored and write.form == "apply":
        return str(stored)
    return _UNAPPROVED


def _spread_over_versions(spec: Object) -> None:
    first = spec.pop("version", None)
    if first and not spec.get("versions"):
        spec["versions"] = [{"name": first, "served": True, "storage": True}]
    versions = entries(spec, "versions")
    if first and versions and versions[0].get("name") != first:
        raise inexpressible(("spec", "version"), "must match the first version in spec.versions")
    for shared, own in _SHARED.items():
        value = spec.pop(shared, None)
        if value is None or value == []:
            continue
        if not versions:
            raise inexpressible(
                ("spec", shared), "apiextensions.k8s.io/v1 has this for each version; name the versions"
            )
        if any(version.get(own) for version in versions):
            raise inexpressible(
                ("spec", shared), f"cannot be set together with spec.versions[].{own}; keep one of them"
            )
        check_repeated(value, len(versions), f"spec.{shared}, repeated for each version,")
        for version in versions:
            version[own] = clone(value)


def _mark_schemas(body: Object, versions: list[Object]) -> None:
    own = {}
    for version in versions:
        fill(version, schema={})
        fill(part(version, "schema"), openAPIV3Schema={})
        if isinstance(schema := dig(version, "schema", "openAPIV3Schema"), dict):
            own[str(version.get("name"))] = dict.fromkeys(sorted(own_marks(schema)), True)
            version["schema"]["openAPIV3Schema"] = keeping_everything(schema)
    if sum(len(name) for names in own.values() for name in names) > _MOST_ANNOTATION_BYTES:
        raise OverLimit(f"the schema has too many marks of its own to list in {_MARKED}; use apiextensions.k8s.io/v1")
    annotate(body, _MARKED, encode(own).decode())


def _unmark_schemas(live: Object, versions: list[Object]) -> bool:
    """If every schema is still as `_mark_schemas` left it, take the marks off and say so."""
    own = parse(dig(live, "metadata", "annotations", _MARKED) or "")
    if own is None:
        return False
    schemas = [
        as_first_written(part(version, "schema", "openAPIV3Schema"), part(own, version["name"])) for version in versions
    ]
    if None in schemas:
        return False
    take_annotation(live, _MARKED)
    for version, schema in zip(versions, schemas, strict=True):
        version["schema"] = {"openAPIV3Schema": schema}
        if not schema:
            del version["schema"]
    return True


def _columns(versions: list[Object]) -> list[Object]:
    return [column for version in versions for column in entries(version, "additionalPrinterColumns")]
