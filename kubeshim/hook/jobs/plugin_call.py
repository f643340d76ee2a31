"""Client 32.0.0 cannot encode the cluster for a credential plugin, and runs the plugin without its arguments."""

import shlex

from .. import channel
from ..frame import after, is_release


def mend_call(module):
    if not is_release(module, "32.0.0"):
        return

    @after(module.ExecProvider, "__init__")
    def mend(_, provider, *__, **___):
        provider.cluster = getattr(provider.cluster, "value", provider.cluster)
        # The list goes to a shell, which takes its first word as the whole command.
        provider.args = [" ".join(shlex.quote(str(word)) for word in provider.args)]
        channel.applied("plugin-call", "the plugin got its arguments and its cluster")


PATCHES = {"config.exec_provider": mend_call}
