"""Tells kubeshim whether the client will parse an answer into its models. If not, the answer needs no view."""

import sys

from .. import channel, routes
from ..frame import stepping_aside, wrap

JOB = "raw-reads"

# Until a process has parsed an answer, what it writes cannot have come from a view.
_has_parsed = False


def mark_requests(module):
    @wrap(module.RESTClientObject, "request")
    def request(original, client, method, url, *args, **kwargs):
        with stepping_aside(JOB, module.__name__):
            reading = _reading(kwargs)
            if reading and "headers" in kwargs and routes.may_mark(client, url):
                kwargs["headers"] = dict(kwargs["headers"] or {}, **{routes.READ_HEADER: reading})
        return original(client, method, url, *args, **kwargs)


def _reading(options):
    """Return the value of the header, or None if the request gets none."""
    global _has_parsed
    if _is_raw(options):
        channel.applied(JOB, "the script reads answers without the client's models")
        if _has_parsed:
            return "raw"
        return "raw-only"
    _has_parsed = True
    # Python 2 leaves a body as bytes, where "typed" promises that it is decoded.
    if sys.version_info[0] == 2:
        return None
    return "typed"


def _is_raw(options):
    """The option `_preload_content` does not always say, so this looks at the functions that made the call.

    A watch asks for a raw answer and then parses it, and client 37 does not pass the option on.
    """
    if options.get("_preload_content"):
        return False
    is_raw = "_preload_content" in options
    frame = sys._getframe()
    while frame:
        module, function = frame.f_globals.get("__name__") or "", frame.f_code.co_name
        if module.endswith(".watch.watch") and function in ("stream", "next"):
            model = frame.f_locals.get("return_type") or getattr(frame.f_locals["self"], "return_type", None)
            return model in (None, "", "object")
        if module.endswith(".dynamic.client") or function.endswith("_without_preload_content"):
            is_raw = True
        elif module.endswith(".client.api_client") and function == "call":
            is_raw = not frame.f_locals["preload_content"]
        frame = frame.f_back
    return is_raw


PATCHES = {"client.rest": mark_requests}
