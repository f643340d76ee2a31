"""Scripts that do not take their cluster from KUBECONFIG. The import hook does the work, in its job of this name."""

from kubeshim.record import Repair

NAME = "own-server"

RECORD = Repair(
    name=NAME,
    summary="the script's own server, CA or proxy reached through kubeshim",
    lasting_fix="Let the script call load_kube_config() without a path.",
    look_for="Nothing needs checking: this only lets kubeshim see the script's traffic.",
)
