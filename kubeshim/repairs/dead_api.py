"""An aggregated API whose server is down answers 503 in discovery. Old dynamic clients then find no resource at all.

Later ones take that version to be empty, so the old ones are told the same.
"""

import re

from multidict import CIMultiDict

from kubeshim.api.documents import encode
from kubeshim.api.http import JSON, Response
from kubeshim.call import Call, Note, Send
from kubeshim.clients.profile import Profile
from kubeshim.record import Repair, Stage
from kubeshim.schema.builtin import targets

NAME = "dead-api"

_VERSION_ROOT = re.compile(r"/apis/(?P<api_version>(?P<group>[^/]+)/[^/]+)/?")
_LAST_TO_RAISE = 11


def affects(profile: Profile) -> bool:
    return profile.package == "kubernetes" and profile.major <= _LAST_TO_RAISE


async def repair(call: Call, send: Send) -> Response:
    answer = await send(call)
    profile = call.client.profile
    # An apiserver that is only busy, starting or stopping says when to try again.
    if answer.code != 503 or "Retry-After" in answer.headers or not profile or not affects(profile):
        return answer
    root = _VERSION_ROOT.fullmatch(call.request.path)
    if not root or call.request.method != "GET" or any(target.group == root["group"] for target in targets()):
        return answer
    api_version = root["api_version"]
    call.note(Note(NAME, f"{api_version} is unavailable, and was shown as having no resources"))
    empty: object = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api_version, "resources": []}
    listed = Response(code=200, headers=CIMultiDict({"Content-Type": JSON}), body=encode(empty) + b"\n")
    return listed.with_warning(f"kubeshim: {api_version} is unavailable")


RECORD = Repair(
    name=NAME,
    summary="unavailable aggregated API shown as empty in discovery",
    lasting_fix="Mend or delete the APIService that `kubectl get apiservices` shows as not available.",
    step=repair,
    stage=Stage.SERVER,
    rank=5,
    affects=affects,
    needs_profile=True,
)
