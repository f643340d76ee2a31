"""Client 36.0.0 stores the token under one name and looks for it under another, and so sends none."""

from .. import channel
from ..frame import after, is_release


def send_token(module):
    if not is_release(module, "36.0.0"):
        return

    @after(module.Configuration, "auth_settings")
    def add(settings, configuration):
        if "BearerToken" not in settings and "authorization" in configuration.api_key:
            token = configuration.get_api_key_with_prefix("authorization")
            if token:
                settings["BearerToken"] = {"type": "api_key", "in": "header", "key": "authorization", "value": token}
                channel.applied("missing-token", "the client's token was sent")


PATCHES = {"client.configuration": send_token}
