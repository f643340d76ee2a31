"""How a client release behaves, beyond what its models say. Repairs ask for a trait, and never for a package."""

from enum import StrEnum


class Trait(StrEnum):
    # Its models write a time otherwise than the server does, which shows that a body went through them.
    RESPELLS_TIMES = "respells-times"
    # Its models hold a time to the millisecond, as JavaScript's Date does.
    DROPS_MICROSECONDS = "drops-microseconds"
    # Its models are Go structs, which write protobuf, or JSON in the order of their fields.
    WRITES_GO_STRUCTS = "writes-go-structs"
    # It decodes each chunk of a followed log by itself.
    DECODES_LOG_CHUNKS = "decodes-log-chunks"
    # It parses a watch's bookmark into the model of the watched kind.
    PARSES_BOOKMARKS = "parses-bookmarks"
    # Its dynamic client splits each name in discovery into exactly two parts.
    SPLITS_DISCOVERY_NAMES = "splits-discovery-names"
    # It raises where a delete is answered with the object, and it expects a Status.
    REJECTS_DELETED_OBJECTS = "rejects-deleted-objects"
    # Some of its models raise on a value that they do not list.
    CHECKS_ENUMS = "checks-enums"
    # Some of its models raise on a field that they do not have.
    REJECTS_UNKNOWN_FIELDS = "rejects-unknown-fields"


# The last major version to have each trait. A fork under another name counts as `kubernetes`.
_LAST_IN_KUBERNETES = {Trait.DECODES_LOG_CHUNKS: 28, Trait.PARSES_BOOKMARKS: 12, Trait.SPLITS_DISCOVERY_NAMES: 27}
_LAST_IN_ASYNCIO = {Trait.DECODES_LOG_CHUNKS: 28, Trait.PARSES_BOOKMARKS: 28, Trait.SPLITS_DISCOVERY_NAMES: 31}


def python_traits(package: str, major: int, checks_enums: bool) -> list[Trait]:
    """The probe cannot see these, and a profile of format 1 does not have them."""
    last_versions = _LAST_IN_KUBERNETES
    if package == "kubernetes_asyncio":
        last_versions = _LAST_IN_ASYNCIO
    traits = [Trait.RESPELLS_TIMES, *(trait for trait, last in last_versions.items() if major <= last)]
    if checks_enums:
        traits.append(Trait.CHECKS_ENUMS)
    return sorted(traits)
