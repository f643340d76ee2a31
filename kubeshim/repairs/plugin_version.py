"""A plugin that is newer than its kubeconfig. The import hook does the work, in its job of this name."""

from kubeshim.record import Repair

NAME = "plugin-version"

RECORD = Repair(
    name=NAME,
    summary="a credential plugin's newer ExecCredential accepted",
    lasting_fix="Set the exec entry's apiVersion to the one that the plugin answers in.",
)
