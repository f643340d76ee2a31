"""Raises a watch's 410 on the clients that swallow it, where the script would miss events and never know."""

import json

from .. import channel
from ..frame import is_asynchronous, wrap


def raise_gaps(module):
    # The releases that have this variable raise by themselves. The asyncio clients raise, or yield the error as it is.
    if is_asynchronous(module) or "disable_retries" in module.Watch.stream.__code__.co_varnames:
        return
    exception = module.client.rest.ApiException

    @wrap(module.Watch, "unmarshal_event")
    def unmarshal_event(original, watch, line, *args, **kwargs):
        status = _gone_in(line)
        if status:
            channel.applied("watch-errors", "a watch's 410 was raised")
            raise exception(status=410, reason="%s: %s" % (status.get("reason"), status.get("message")))
        return original(watch, line, *args, **kwargs)


def _gone_in(line):
    try:
        if '"ERROR"' in line[:32]:
            event = json.loads(line)
            if event["type"] == "ERROR" and event["object"]["code"] == 410:
                return event["object"]
    except (ValueError, LookupError, TypeError):
        # A followed log passes here too.
        pass
    return None


PATCHES = {"watch.watch": raise_gaps}
