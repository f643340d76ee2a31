"""Status objects: the form in which every Kubernetes client expects an error."""

from multidict import CIMultiDict

from kubeshim.api.documents import Json, Object, dig, encode, parse
from kubeshim.api.http import JSON, PROTOBUF, Response
from kubeshim.errors import LOOK_UP, Refusal
lazy from kubeshim.api.protobuf.decode import as_json

REASONS = {
    400: "BadRequest",
    401: "Unauthorized",
    403: "Forbidden",
    404: "NotFound",
    405: "MethodNotAllowed",
    406: "NotAcceptable",
    409: "Conflict",
    413: "RequestEntityTooLarge",
    415: "UnsupportedMediaType",
    422: "Invalid",
    429: "TooManyRequests",
    502: "ServiceUnavailable",
    503: "ServiceUnavailable",
    504: "Timeout",
}


class LookUpFailed(Refusal):
    """The server did not tell kubeshim what a repair must know. The client gets its error, with any Retry-After."""

    def __init__(self, path: str, answer: Response) -> None:
        if answer.code < 400:
            answer = Response(code=502, headers=CIMultiDict(), body=b"something other than a JSON object")
        super().__init__(LOOK_UP, f"this call needs a look-up of {path}, which failed", answer.code)
        self.answer = answer


def status(code: int, message: str) -> Object:
    return {
        "kind": "Status",
        "apiVersion": "v1",
        "metadata": {},
        "status": "Failure",
        "message": message,
        "reason": REASONS.get(code, "InternalError"),
        "code": code,
    }


def failure(code: int, message: str) -> Response:
    """Return kubeshim's own error answer."""
    document = status(code, f"kubeshim: {message}")
    if code == 422:
        # For Invalid, kubectl prints the causes and not the message.
        document["details"] = {"causes": [{"message": document["message"]}]}
    return Response(code=code, headers=CIMultiDict({"Content-Type": JSON}), body=encode(document) + b"\n")


def error_event(answer: Response) -> bytes:
    """Return an error answer as a line of a watch."""
    return encode({"type": "ERROR", "object": answer.json()}) + b"\n"


def explained(answer: Response, cause: str) -> Response:
    """Add a cause to the server's error. Scripts branch on the code and the reason, so those stay."""
    document = _status_in(answer)
    if dig(document, "kind") != "Status":
        document = status(answer.code, answer.body[:200].decode(errors="replace").strip())
    document["message"] = f"kubeshim: {cause} (the server said: {document.get('message') or answer.code})"
    return answer.with_json(document).with_header("Content-Type", JSON).with_warning(f"kubeshim: {cause}")


def names_an_object(answer: Response) -> bool:
    """Whether an error is about one object, as the 404 for a missing one is. That for an unknown path is not."""
    return bool(dig(_status_in(answer), "details", "name"))


def _status_in(answer: Response) -> Json:
    """A client that asks for protobuf gets its errors in protobuf too."""
    if answer.media_type != PROTOBUF:
        return answer.json()
    return parse(as_json(answer.body) or b"")
