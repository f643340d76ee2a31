"""The calls that kubeshim may not repair, and why. Any other failure through kubeshim fails the matrix."""

import re
from dataclasses import dataclass

from tests.matrix.cells import NOT_READ


@dataclass(frozen=True)
class Excuse:
    """`cell` is a pattern for "apiVersion Kind verb case", and `fault` one for what went wrong."""

    cell: str
    fault: str
    reason: str
    # If given, it excuses only the clients of this library.
    library: str = ""


EXCUSES = (
    Excuse(
        r"APIService get minimal",
        r"`service`, must not be `None`",
        "The client requires `spec.service`, which a local APIService lacks. kubeshim never invents a reference.",
    ),
    Excuse(
        r"LimitRange get custom-type|ResourceQuota get new-scope",
        r"must be one of|Unexpected value",
        "The client rejects a limit type or quota scope. No value is a neutral stand-in, and a copy would lose a "
        "hidden entry. A [config rule](configuration.md#rules) can hide it.",
    ),
    Excuse(
        r"^events.k8s.io/\w+ Event replace",
        r"^changed metadata.managedFields$",
        "The server drops `managedFields`, and nothing else, when a core Event is replaced through events.k8s.io, even "
        "with the very bytes that it sent.",
    ),
    Excuse(
        r"^autoscaling/v1 HorizontalPodAutoscaler replace cpu-first",
        r"^changed (spec.metrics\[[01]\].(pods|resource|type)(, |$)){6}$",
        "The server moves the CPU metric to the end of the list when it converts from autoscaling/v1, even with "
        "the very bytes that it sent.",
    ),
    Excuse(
        r"ControllerRevision replace full",
        r"^422 .*data: Invalid value",
        "Java's models drop a null from free-form JSON, on any server, and `data` is immutable. Nothing is stored.",
        "client-java",
    ),
    Excuse(
        r" replace ",
        r"^changed metadata.managedFields$",
        "No value changes. fabric8 writes an empty list where the object had none, and the server notes that in "
        "`managedFields`. The call works, so kubeshim relays it as it is.",
        "fabric8",
    ),
    Excuse(
        r"Job replace full",
        r"^changed metadata.managedFields$",
        "No value changes. The model gives a pod failure rule an empty `onPodConditions`, and the server notes that in "
        "`managedFields`.",
        "client-java",
    ),
    Excuse(
        r"CustomResourceDefinition (replace|watch)",
        r'ParseUint: parsing "v1beta1"',
        "fabric8 4.0 sends the API version of a CRD as its resourceVersion, which no server takes.",
        "fabric8",
    ),
    Excuse(
        r"ControllerRevision replace",
        r"data is mandatory|data: Invalid value: null",
        "Old fabric8 reads `data` as null unless that names a kind, on any server. Nothing is stored.",
        "fabric8",
    ),
    Excuse(
        r"CustomResourceDefinition get full",
        r"Cannot construct instance of `[\w.]+\.JSON`",
        "fabric8 4.9 cannot read a number as a default in a schema. Hiding a default would mislead.",
        "fabric8",
    ),
    Excuse(
        r"(Lease|v1beta1 PriorityClass) watch",
        r"no event came",
        "fabric8 4.9 hands on no event of these kinds. It hands on none for a Lease directly either.",
        "fabric8",
    ),
    Excuse(
        r"CustomResourceDefinition replace full",
        r"^changed metadata.generation$",
        "No value changes, but Java's models write a number in free-form JSON as 1.0, which the server counts as an "
        "edit. Where the client lacks no field the call is relayed as it is.",
        "client-java",
    ),
    Excuse(
        r"Event replace full",
        r"cannot unmarshal object into Go struct field Ev",
        "Old fabric8 writes `eventTime` as an object, which no server takes. Nothing is stored.",
        "fabric8",
    ),
    Excuse(
        r"DeviceClass replace full",
        r"^changed metadata.generation, metadata.managedFields$",
        "No value changes, but the server counts the spaces that Python puts in `opaque.parameters` as an edit and "
        "raises `generation`. The call works, so kubeshim relays it as it is.",
    ),
    Excuse(
        r" watch$",
        r"^AttributeError: 'ClientResponse' object has no attribute 'getheader'$",
        "These releases cannot watch anything: they raise AttributeError on any streamed answer, before they read it.",
    ),
    Excuse(
        r"^resource.k8s.io/v1 ResourceClaim watch",
        r"V1ResourceClaim|`name`, must not be `None`",
        "The client's Watch picks the wrong model, whatever the server sends. Name the right one: "
        '`Watch("ResourceV1ResourceClaim")`.',
    ),
)


def excuse_for(cell):
    own = (excuse for excuse in EXCUSES if excuse.library in ("", cell.library))
    return next((e for e in own if re.search(e.cell, cell.title) and re.search(e.fault, cell.shimmed)), None)


def unexplained(cells):
    """A replace of an object that could not be read stands or falls with that read."""
    return [cell for cell in cells if cell.shimmed not in ("", NOT_READ) and not excuse_for(cell)]
