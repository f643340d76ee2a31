"""The alpha role bindings, whose subjects had an apiVersion in place of an apiGroup."""

from kubeshim.api.documents import Object
from kubeshim.call import NeedsLive, Write
from kubeshim.repairs.removed_versions.conversion import REPAIR, Conversion, entries


class AlphaBinding(Conversion):
    differs = (("subjects",),)
    converts = frozenset({"apiGroup"})

    def to_old(self, live: Object) -> None:
        for subject in entries(live, "subjects"):
            if group := subject.pop("apiGroup", ""):
                subject["apiVersion"] = f"{group}/v1alpha1"
            else:
                subject["apiVersion"] = "v1"

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        for subject in entries(body, "subjects"):
            subject.pop("apiVersion", None)
            if subject.get("kind") in ("User", "Group"):
                subject["apiGroup"] = "rbac.authorization.k8s.io"
            if _is_user_star(subject) and _means_everyone(write, live):
                subject.update(kind="Group", name="system:authenticated")


def _is_user_star(subject: Object) -> bool:
    return (subject.get("kind"), subject.get("name")) == ("User", "*")


def _means_everyone(write: Write, live: Object | None) -> bool:
    """In v1alpha1 the user * was everyone. One that was stored through v1 is nobody, and must stay so."""
    if live is None and write.form != "create":
        raise NeedsLive(REPAIR, "subjects: what the user * means depends on the live object; let the caller get it")
    return not any(map(_is_user_star, entries(live, "subjects")))
