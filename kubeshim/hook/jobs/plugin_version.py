"""Accepts a credential plugin that answers in a newer version of ExecCredential than the kubeconfig asks for."""

from .. import channel
from ..frame import after

# A token and a certificate are spelled the same in each.
_VERSIONS = ["client.authentication.k8s.io/" + version for version in ("v1alpha1", "v1beta1", "v1")]
# `unicode` on Python 2.
_Text = type(b"".decode())


class _OrNewer(_Text):
    """A version that does not differ from a newer one.

    The client checks the answer's version with `!=` in the middle of the method that runs the plugin, where no wrapper
    can reach.
    """

    def __ne__(self, answered):
        if answered in _VERSIONS[_VERSIONS.index(self) + 1 :]:
            channel.applied("plugin-version", "the plugin answered in %s" % answered)
            return False
        return not self == answered


def accept_newer_answers(module):
    @after(module.ExecProvider, "__init__")
    def widen(_, provider, *__, **___):
        if getattr(provider, "api_version", None) in _VERSIONS:
            provider.api_version = _OrNewer(provider.api_version)


PATCHES = {"config.exec_provider": accept_newer_answers}
