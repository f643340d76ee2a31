"""The token Secret that every ServiceAccount was given until 1.24, created as the caller.

Such a token never expires, so this repair is off unless it is asked for.
"""

import asyncio

from msgspec.structs import replace

from kubeshim.api.documents import Json, Object, dig
from kubeshim.api.http import MERGE_PATCH, Response
from kubeshim.api.paths import Target
from kubeshim.api.status import LookUpFailed
from kubeshim.call import Call, Note, Send
from kubeshim.errors import Refusal
from kubeshim.record import Repair, Stage

NAME = "token-secret"

TYPE = "kubernetes.io/service-account-token"
GONE_SINCE = 24

_ACCOUNT_NAME, _ACCOUNT_UID = "kubernetes.io/service-account.name", "kubernetes.io/service-account.uid"
# Between looks at a new Secret. If it still has no token, the script's next read takes up the wait again.
_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)


async def repair(call: Call, send: Send) -> Response:
    target = call.target
    if not target or target.resource != "serviceaccounts" or target.subresource:
        return await send(call)
    if target.verb not in ("get", "create") or call.request.param("dryRun") is not None:
        return await send(call)
    answer = await send(call.with_request(call.request.accepting_only_json() or call.request).buffered())
    account = answer.json()
    if not answer.ok or not lacks_a_token(account):
        return answer
    try:
        if not await server_makes_none(call):
            return answer
        secret = await _filled_secret(call, target, account["metadata"])
        return answer.with_body(await _list_in_account(call, target, account, secret))
    except Refusal as refusal:
        # A read can be repeated once the server is well again. A create has succeeded, and must say so.
        if target.verb == "get" and refusal.repair != NAME:
            raise
        detail = f"the ServiceAccount lists no token Secret: {refusal}"
        call.note(Note(NAME, detail, "refused"))
        return answer.with_warning(f"kubeshim: {detail}")


def lacks_a_token(document: Json) -> bool:
    if dig(document, "kind") != "ServiceAccount":
        return False
    return not any("-token" in str(dig(secret, "name")) for secret in document.get("secrets") or ())


async def server_makes_none(call: Call) -> bool:
    return await call.upstream.discovery.is_at_least(call.look_up, GONE_SINCE)


async def _filled_secret(call: Call, target: Target, account: Object) -> str:
    """Create the Secret, wait until the token controller has filled it in, and return its name."""
    # Scripts look for this form of name. It is fixed, so that a second attempt finds the first one's Secret.
    name = f"{account['name']}-token-kshim"
    secrets = replace(target, plural="secrets", name="")
    owner = {_ACCOUNT_NAME: account["name"], _ACCOUNT_UID: account["uid"]}
    created = await call.write("POST", secrets.path, {"type": TYPE, "metadata": {"name": name, "annotations": owner}})
    if created.ok:
        caution = f"the Secret {target.namespace}/{name} holds a token that never expires"
        call.note(Note(NAME, f"the Secret {name} was created", caution=caution))
    elif created.code != 409:
        raise _failure(created, "create", secrets.path)

    path = replace(secrets, name=name).path
    for pause in _PAUSES:
        found = await call.look_up(path)
        if not found.ok:
            raise _failure(found, "get", path)
        secret = found.json()
        # The controller adds the uid to a Secret that has only the name.
        annotations = {_ACCOUNT_UID: account["uid"]} | (dig(secret, "metadata", "annotations") or {})
        if dig(secret, "type") != TYPE or any(annotations.get(key) != value for key, value in owner.items()):
            raise Refusal(NAME, f"the Secret {name} exists, and is not this account's token")
        if dig(secret, "data", "token"):
            return name
        await asyncio.sleep(pause)
    raise Refusal(NAME, f"kube-controller-manager has not put a token into the Secret {name} yet")


async def _list_in_account(call: Call, target: Target, account: Object, secret: str) -> bytes:
    """Put the Secret first in the account's list, where scripts look, and return the account."""
    metadata = account["metadata"]
    patch = {
        "metadata": {"resourceVersion": metadata["resourceVersion"]},
        "secrets": [{"name": secret}, *(account.get("secrets") or ())],
    }
    path = replace(target, name=metadata["name"]).path
    patched = await call.write("PATCH", path, patch, MERGE_PATCH)
    if not patched.ok:
        raise _failure(patched, "patch", path)
    call.note(Note(NAME, f"the Secret {secret} was listed in its ServiceAccount"))
    return patched.body


def _failure(answer: Response, verb: str, path: str) -> Refusal:
    if answer.is_transient_error:
        return LookUpFailed(path, answer)
    return Refusal(NAME, f"the server answered {answer.code} when asked, as the caller, to {verb} {path}")


RECORD = Repair(
    name=NAME,
    summary="a ServiceAccount's token Secret created",
    lasting_fix="Ask for a token with `kubectl create token NAME` or create_namespaced_service_account_token, "
    f"or create a Secret of type {TYPE}.",
    on_by_default=False,
    step=repair,
    stage=Stage.SERVER,
    rank=5,
)
