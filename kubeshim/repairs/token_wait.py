"""Until 1.24 every ServiceAccount was given a token Secret. A script that waits for one is told that it is in vain."""

import itertools
from functools import lru_cache

from kubeshim.api.documents import Json, dig
from kubeshim.api.http import Response
from kubeshim.api.paths import Target
from kubeshim.call import Call, Note, Send
from kubeshim.errors import Refusal
from kubeshim.record import Repair, Stage
from kubeshim.repairs import token_secret

NAME = "token-wait"

# Current tools read ServiceAccounts for other reasons. From them only this many reads of one look like a wait.
_READS_IN_A_WAIT = 3
_WHY = f"since 1.{token_secret.GONE_SINCE} a ServiceAccount gets no token Secret, however long a script waits for it"
_FIX = f"{token_secret.RECORD.lasting_fix} With --enable {token_secret.NAME}, kubeshim creates that Secret."

# A counter of reads for each account, by its uid.
_reads = lru_cache(1024)(lambda uid: itertools.count(1))


async def repair(call: Call, send: Send) -> Response:
    target = call.target
    if not target or token_secret.NAME in call.enabled or not _may_seek_a_token(call, target):
        return await send(call)
    if target.verb == "watch":
        answer = await send(call)
        is_in_vain = answer.ok
    else:
        answer = await send(call.buffered())
        is_in_vain = answer.is_json_success and _is_in_vain(call, answer.json())
    if not is_in_vain or not await _server_makes_none(call):
        return answer
    call.note(Note(NAME, _WHY, "reported", caution=f"{_WHY}. {_FIX}"))
    return answer.with_warning(f"kubeshim: {_WHY}. {_FIX}")


def _may_seek_a_token(call: Call, target: Target) -> bool:
    if target.resource not in ("secrets", "serviceaccounts") or not target.namespace:
        return False
    terms = (call.request.param("fieldSelector") or "").replace("==", "=").split(",")
    if target.resource == "secrets":
        return target.verb == "list" and f"type={token_secret.TYPE}" in terms
    if target.verb == "watch":
        # Nothing else that happens to one account is worth waiting for.
        return bool(target.name) or any(term.startswith("metadata.name=") for term in terms)
    return target.verb == "get"


async def _server_makes_none(call: Call) -> bool:
    try:
        return await token_secret.server_makes_none(call)
    except Refusal:
        # The answer is right as it stands. Only the advice is lost.
        return False


def _is_in_vain(call: Call, document: Json) -> bool:
    if dig(document, "kind") == "SecretList":
        return not document.get("items")
    if not token_secret.lacks_a_token(document):
        return False
    minor = call.client.kubernetes_minor
    if minor is not None and minor < token_secret.GONE_SINCE:
        return True
    return next(_reads(str(dig(document, "metadata", "uid")))) >= _READS_IN_A_WAIT


RECORD = Repair(
    name=NAME,
    summary="a ServiceAccount has no token Secret, and will get none",
    lasting_fix=_FIX,
    step=repair,
    stage=Stage.SERVER,
    rank=5,
)
