"""Old dynamic clients split each name in discovery into exactly two parts, and crash on one like machines/sev/setup."""

import re

from kubeshim.api.documents import dig
from kubeshim.api.http import Response
from kubeshim.call import Call, Note, Send
from kubeshim.clients.profile import Profile
from kubeshim.clients.traits import Trait
from kubeshim.record import Repair, Stage

NAME = "discovery-names"

_VERSION_ROOT = re.compile(r"/(api|apis/[^/]+)/[^/]+/?")


def affects(profile: Profile) -> bool:
    return Trait.SPLITS_DISCOVERY_NAMES in profile.traits


async def repair(call: Call, send: Send) -> Response:
    if call.target or call.request.method != "GET" or not _VERSION_ROOT.fullmatch(call.request.path):
        return await send(call)
    if not _would_crash(call):
        return await send(call)
    answer = await send(call.buffered())
    document = answer.json()
    entries = dig(document, "resources") or ()
    left_out = [name for entry in entries if (name := str(dig(entry, "name"))).count("/") > 1]
    if not left_out:
        return answer
    for name in left_out:
        call.note(Note(NAME, f"{name} left out of {call.request.path}", before=name))
    kept = [entry for entry in entries if dig(entry, "name") not in left_out]
    return answer.with_json(document | {"resources": kept})


def _would_crash(call: Call) -> bool:
    profile = call.client.profile
    if profile is None:
        return False
    # Where both Python packages send one User-Agent, only kubernetes_asyncio asks for compression unprompted.
    is_asyncio = "gzip" in call.request.headers.get("Accept-Encoding", "")
    likely = [release for release in profile.releases if (release.package == "kubernetes_asyncio") == is_asyncio]
    return any(map(affects, likely or profile.releases))


RECORD = Repair(
    name=NAME,
    summary="discovery entries that crash the dynamic client left out",
    lasting_fix="Upgrade to a client release that reads names with two slashes.",
    step=repair,
    stage=Stage.ANSWER,
    rank=30,
    symptom="the dynamic client crashes on this cluster's resource names with two slashes",
    affects=affects,
    occurs_on=lambda _, server: any(name.count("/") > 1 for name in server.resource_names),
    needs_profile=True,
)
