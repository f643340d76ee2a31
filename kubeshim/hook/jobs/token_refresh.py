"""Reads a token file again after a rotation, and runs a credential plugin again once its token has expired.

A Configuration keeps the token that was loaded. Only a request that is about to carry that token gets the fresh one.
"""

import datetime
import os
import re
import threading

from .. import channel
from ..frame import after, is_asynchronous

JOB = "token-refresh"

_SOURCE = "_kubeshim_token_source"
# A token must still be good when it arrives.
_EARLY = datetime.timedelta(seconds=10)

# By token, the provider that ran a plugin and the plugin's answer. They wait here until the loader takes them.
_issued = {}


class _Source(object):
    """Copies of a Configuration share their source, and a pickled one has none."""

    def __deepcopy__(self, memo):
        return self

    def __reduce__(self):
        # It is unpickled as False, which needs no class of the hook.
        return bool, ()


class _TokenFile(_Source):
    def __init__(self, loader, path):
        self.loader, self.path, self.token = loader, os.path.abspath(path), None

    def fresh(self):
        try:
            with open(self.path) as file:
                self.token = file.read().strip() or self.token
        except EnvironmentError:
            # In the middle of a rotation the file may be missing or empty.
            pass
        return self.token


class _Plugin(_Source):
    def __init__(self, loader, module, provider, status):
        self.loader, self.module, self.provider, self.status = loader, module, provider, status
        self.lock = threading.Lock()

    def fresh(self):
        with self.lock:
            # Old releases cannot parse a fraction of a second.
            expiry = re.sub(r"\.\d+", "", self.status.get("expirationTimestamp") or "")
            if expiry and self.module.parse_rfc3339(expiry) - _EARLY <= datetime.datetime.now(self.module.UTC):
                self.run_again()
            return self.status["token"]

    def run_again(self):
        try:
            status = self.provider.run()
            if is_asynchronous(self.module):
                from ..asynchronous import wait_for

                status = wait_for(status)
            _issued.pop(status["token"], None)
            self.status = status
        except Exception:
            channel.report(JOB, "the token has expired, and its credential plugin gave no new one")


def record_plugin_answers(module):
    @after(module.ExecProvider, "run")
    def record(status, provider, *_, **__):
        if isinstance(status, dict) and status.get("token") and status.get("expirationTimestamp"):
            _issued[status["token"]] = provider, status


def follow_kubeconfig(module):
    @after(module.KubeConfigLoader, "_set_config")
    def attach(_, loader, configuration):
        setattr(configuration, _SOURCE, _source_of(loader, module))


def follow_service_account(module):
    @after(module.InClusterConfigLoader, "_set_config")
    def attach(_, loader, *configurations):
        if not getattr(loader, "_try_refresh_token", True):
            return
        if not hasattr(loader, _SOURCE):
            setattr(loader, _SOURCE, _TokenFile(loader, loader._token_filename))
        # Old releases set the default themselves.
        for configuration in configurations or [module.Configuration._default]:
            setattr(configuration, _SOURCE, getattr(loader, _SOURCE))


def refresh_requests(module):
    @after(module.ApiClient, "update_params_for_auth")
    def refresh(_, client, headers, *__, **___):
        source = getattr(client.configuration, _SOURCE, None)
        if not source:
            return
        scheme, _, sent = headers.get("authorization", "").partition(" ")
        # The script may have put in a token of its own.
        if source.loader.token not in (sent, scheme + " " + sent):
            return
        fresh = source.fresh()
        if fresh and fresh != sent:
            headers["authorization"] = scheme + " " + str(fresh)
            channel.applied(JOB, "the token was replaced by a fresh one")


def _source_of(loader, module):
    """Return where the loader's token can be renewed, or None."""
    token = getattr(loader, "token", "").partition(" ")[2]
    issued = _issued.pop(token, None)
    user = loader._user or {}
    # Later releases run the plugin again by themselves.
    if issued and not hasattr(loader, "expiry"):
        setattr(loader, _SOURCE, _Plugin(loader, module, *issued))
    elif token and not hasattr(loader, _SOURCE) and "tokenFile" in user:
        if hasattr(loader, "_get_base_path"):
            folder = loader._get_base_path(user.path)
        else:
            folder = loader._config_base_path
        file = _TokenFile(loader, os.path.join(folder, user["tokenFile"]))
        # The user may have other credentials too, which the client preferred.
        if "token" not in user and file.fresh() == token.strip():
            setattr(loader, _SOURCE, file)
    return getattr(loader, _SOURCE, None)


PATCHES = {
    "config.exec_provider": record_plugin_answers,
    "config.kube_config": follow_kubeconfig,
    "config.incluster_config": follow_service_account,
    "client.api_client": refresh_requests,
}
