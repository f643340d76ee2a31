"""The alpha policy binding, and the beta webhook configurations."""

from kubeshim.api.documents import Object
from kubeshim.api.wildcards import EACH
from kubeshim.call import Write
from kubeshim.repairs.removed_versions.conversion import Conversion, entries, fill, inexpressible, part

_DEFAULTS = {"failurePolicy": "Ignore", "matchPolicy": "Exact", "timeoutSeconds": 30, "sideEffects": "Unknown"}
_SIDE_EFFECTS = (
    "admissionregistration.k8s.io/v1 accepts neither Some nor Unknown, which was the default; "
    "set None or NoneOnDryRun, whichever is true of the webhook"
)


class Webhooks(Conversion):
    # A patch that adds a webhook needs the defaults too. It has to state sideEffects, and so is among these.
    entangled = tuple(("webhooks", EACH, name) for name in (*_DEFAULTS, "admissionReviewVersions"))
    stricter = {  # noqa: RUF012
        r"\]\.name: Duplicate": "admissionregistration.k8s.io/v1 needs a different name for each webhook",
        r"sideEffects: Required": _SIDE_EFFECTS,
    }

    def default(self, body: Object, live: Object | None) -> None:
        for webhook in entries(body, "webhooks"):
            fill(webhook, **_DEFAULTS)
            webhook["admissionReviewVersions"] = webhook.get("admissionReviewVersions") or ["v1beta1"]

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        stored = {(webhook.get("name"), webhook.get("sideEffects")) for webhook in entries(live, "webhooks")}
        for index, webhook in enumerate(entries(body, "webhooks")):
            effects = webhook.get("sideEffects")
            if effects in ("Unknown", "Some") and (str(webhook.get("name")), effects) not in stored:
                raise inexpressible(("webhooks", index, "sideEffects"), _SIDE_EFFECTS)


class AlphaPolicyBinding(Conversion):
    differs = (("spec", "paramRef"), ("spec", "validationActions"))

    def default(self, body: Object, live: Object | None) -> None:
        # The first release had no such field, and always denied.
        fill(part(body, "spec"), validationActions=["Deny"])
        fill(part(body, "spec", "paramRef"), parameterNotFoundAction="Deny")

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        # An apply sets paramRef as a whole, whoever owned it before.
        if write.form == "apply":
            fill(part(body, "spec", "paramRef"), parameterNotFoundAction="Deny")
