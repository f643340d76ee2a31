"""metadata.selfLink, which the server has not sent since 1.20, rebuilt for clients from before then."""

from collections.abc import Callable
from urllib.parse import quote

from kubeshim.api.documents import Object
from kubeshim.api.http import PROTOBUF, Response
from kubeshim.api.paths import Target, api_root
from kubeshim.call import Call, Lens, Note, Send
from kubeshim.clients.profile import Profile
from kubeshim.config.rules import FillRule, Rule
from kubeshim.record import Repair, Stage

NAME = "self-link"

_FIELD = ("metadata", "selfLink")
_REMOVED_IN = 20


def affects(profile: Profile) -> bool:
    return profile.kubernetes_minor < _REMOVED_IN


async def repair(call: Call, send: Send) -> Response:
    # client-go itself has not read selfLink since 1.16, so an answer in protobuf is left as it is.
    wants_protobuf = call.request.headers.get("Accept", "").startswith(PROTOBUF)
    if call.asked and call.client.profile and affects(call.client.profile) and not wants_protobuf:
        call = call.with_lens(SelfLink(call.asked))
    return await send(call)


class SelfLink(Lens):
    """It has no `restore`, since the server drops the field from every write."""

    repair = NAME
    rules = frozenset({FillRule(_FIELD, None)})

    def __init__(self, asked: Target) -> None:
        self._asked = asked
        self._root = api_root(asked.api_version)
        self._suffix = f"/{asked.subresource}".rstrip("/")

    def show(self, live: Object, note: Callable[[Note], None]) -> None:
        metadata = live.get("metadata")
        if isinstance(metadata, dict) and isinstance(metadata.get("name"), str) and not metadata.get("selfLink"):
            scope = ""
            if metadata.get("namespace"):
                scope = f"/namespaces/{metadata['namespace']}"
            link = f"{self._root}{scope}/{self._asked.plural}/{quote(metadata['name'], safe='')}{self._suffix}"
            metadata["selfLink"] = link
            note(Note(NAME, "metadata.selfLink rebuilt", field=_FIELD, after=link))

    def limited_to(self, rules: frozenset[Rule]) -> Lens:
        return self

    def show_envelope(self, part: Object) -> None:
        if self._asked.verb != "watch" and isinstance(part.get("metadata"), dict):
            part["metadata"].setdefault("selfLink", self._asked.path)


RECORD = Repair(
    name=NAME,
    summary="selfLink rebuilt",
    lasting_fix="Do not read metadata.self_link, and upgrade the client.",
    step=repair,
    stage=Stage.LENS,
    rank=20,
    symptom="metadata.self_link is None",
    affects=affects,
    occurs_on=lambda _, server: server.minor is None or server.minor >= _REMOVED_IN,
    needs_profile=True,
    # No release brings selfLink back: a later one is only no longer given it.
    upgrade_advice="Do not read metadata.self_link, and upgrade",
    look_for="Search the script and its libraries for self_link and selfLink.",
)
