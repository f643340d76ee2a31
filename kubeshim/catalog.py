"""The name of each repair, as switches, summaries, metrics and reports spell it."""

from typing import NamedTuple


class Repair(NamedTuple):
    summary: str
    lasting_fix: str
    on_by_default: bool = True


REPAIRS = {
    "patch-type": Repair(
        "patch sent with the Content-Type that its body needs",
        "Send the patch with the Content-Type that fits it, as a list or dict and not as text.",
    ),
    "unknown-enums": Repair(
        "enum values that the client rejects kept out of its sight",
        "Upgrade to a client release that does not check enum values.",
    ),
    "status-subresource": Repair(
        "/status emulated for a CRD without the subresource",
        "Add `subresources: {status: {}}` to each entry of the CRD's spec.versions.",
    ),
    "verbless-resource": Repair(
        "404 explained: the API lists the resource without that verb",
        "Use a verb or a resource that the API serves.",
    ),
    "required-fields": Repair(
        "empty fields that the client requires filled in",
        "Upgrade to a client release in which the field is optional. If there is none, pass _preload_content=False "
        "and read the JSON yourself.",
    ),
    "newer-fields": Repair(
        "fields newer than the client kept through its write",
        "Upgrade the client to the cluster's release, or patch only the fields that change.",
    ),
    "delete-options": Repair(
        "delete options copied from the query into the body",
        "Put dry_run and propagation_policy in the V1DeleteOptions body, or send no body.",
    ),
    "micro-time": Repair("MicroTime given its six digits", "Format the time with exactly six fractional digits."),
    "dry-run": Repair("dryRun=True sent as All", 'Pass dry_run="All".'),
    "double-slash": Repair("doubled slash removed from the path", "Remove the slash from the end of the server URL."),
    "integer-strings": Repair("integer sent as the string that the field needs", "Pass the value as a string."),
    "binding": Repair(
        "Binding echoed in place of a Status",
        "Pass _preload_content=False, so that the client does not parse the answer.",
    ),
    "bookmarks": Repair("watch bookmark cut down to its metadata", "Upgrade to a client release that knows bookmarks."),
    "self-link": Repair("selfLink rebuilt", "Do not read metadata.self_link, and upgrade the client."),
    "discovery-names": Repair(
        "discovery entries that crash the dynamic client left out",
        "Upgrade to a client release that reads names with two slashes.",
    ),
    "log-chunks": Repair("log chunk cut between characters", "Upgrade to a client release that decodes whole lines."),
    "embedded-json": Repair(
        "immutable embedded JSON sent as the server encodes it", "Patch the fields that change, in place of a replace."
    ),
    "snake-case": Repair("snake_case keys that the server drops", "Spell the keys of a dict body in camelCase."),
    "removed-versions": Repair("removed API version translated", "Call the successor API version."),
    "old-discovery": Repair(
        "removed API versions listed in discovery", "Call the successor API version.", on_by_default=False
    ),
}

# Refusals that belong to no repair, and cannot be switched off.
LIMIT = "limit"
FAULT = "fault"
UNREACHABLE = "unreachable"
IDENTITY = "identity"
