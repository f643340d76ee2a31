"""Reports that the client ignores its kubeconfig's `as`. Unlike the proxy, this knows which user the script chose."""

from .. import channel
from ..frame import after

JOB = "impersonation"
WARNING = (
    "the client ignores `as: %s` in the kubeconfig's user '%s': "
    "it does not impersonate, and acts with the full rights of its credentials"
)

_IGNORED = "_kubeshim_ignored_as"


def remember_user(module):
    @after(module.KubeConfigLoader, "_set_config")
    def remember(_, loader, configuration):
        warning = None
        if loader._user and loader._user.safe_get("as"):
            warning = WARNING % (loader._user["as"], loader.current_context["context"]["user"])
        setattr(configuration, _IGNORED, warning)


def check_requests(module):
    @after(module.ApiClient, "update_params_for_auth")
    def check(_, client, headers, *__, **___):
        warning = getattr(client.configuration, _IGNORED, None)
        if warning and not any(name.lower() == "impersonate-user" for name in headers):
            channel.report(JOB, warning)


PATCHES = {"config.kube_config": remember_user, "client.api_client": check_requests}
