"""Whether a body was read into a client's models and written back, and so lacks whatever they lack.

A raw or newly built body means what it says, so each kind of model has to be known by a mark that it leaves.
"""

import re

from kubeshim.api.documents import Json, clone, dig, encode
from kubeshim.api.http import MERGE_PATCH, PROTOBUF, Request
from kubeshim.call import Write
from kubeshim.clients.profile import Profile
from kubeshim.clients.traits import Trait
from kubeshim.schema.shapes import Shape
from kubeshim.view.patterns import written
from kubeshim.view.shapes import objects_in, project

# The end of a time that has an offset or a fraction. The server writes creationTimestamp with neither.
_RESPELT_TIME = re.compile(rb":[0-9]{2}(\.[0-9]+Z|(\.[0-9]+)?[+-][0-9]{2}:[0-9]{2})\"")
_JAVASCRIPT_DATE = re.compile(rb'"creationTimestamp":"[0-9T:-]+\.000Z"')


def went_through_models(request: Request, profile: Profile, model: Shape) -> bool:
    if Trait.WRITES_GO_STRUCTS in profile.traits:
        return _came_from_go_structs(request, model)
    if Trait.RESPELLS_TIMES in profile.traits and _RESPELT_TIME.search(request.body):
        return _respells_creation_time(request.json())
    return False


def is_go_struct(request: Request) -> bool:
    """A struct starts with its kind. A dynamic client writes only JSON, with its keys in sorted order."""
    return request.media_type == PROTOBUF or request.body.startswith(b'{"kind":')


def is_node_model(request: Request) -> bool:
    return bool(_JAVASCRIPT_DATE.search(request.body))


def _respells_creation_time(body: Json) -> bool:
    if isinstance(body, list):
        write = Write("json", [operation for operation in body if dig(operation, "op") != "test"])
    else:
        write = Write("replace", body)
    return any(_RESPELT_TIME.search(encode(created)) for created in written(write, ("metadata", "creationTimestamp")))


def _came_from_go_structs(request: Request, model: Shape) -> bool:
    is_patch = request.media_type == MERGE_PATCH
    if not is_patch and not is_go_struct(request):
        return False
    body = request.document()
    has_newer_fields = project(clone(body), model)
    if has_newer_fields:
        return False
    if is_patch:
        # The difference between two structs, as controller-runtime's MergeFrom sends it, has each changed list whole.
        return any(isinstance(step, int) for path, _ in objects_in(body) for step in path)
    return bool(dig(body, "metadata", "creationTimestamp"))
