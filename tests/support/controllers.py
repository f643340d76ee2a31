"""A control plane of its own with a real kube-controller-manager. Its garbage collector would upset other tests."""

from contextlib import contextmanager

from kubeshim.lab import programs
from kubeshim.lab.certificates import Issuer
from kubeshim.lab.control_plane import ControlPlane
from kubeshim.lab.processes import clean_environment, tethered

CONTROLLERS = "garbage-collector-controller,horizontal-pod-autoscaler-controller,serviceaccount-token-controller"


@contextmanager
def controlled_cluster(folder):
    key = Issuer(folder).issue("token-controller").key
    with ControlPlane(flags=[f"--service-account-key-file={key}"]) as cluster, (folder / "log").open("wb") as log:
        command = [
            programs.apiserver().with_name("kube-controller-manager"),
            f"--kubeconfig={cluster.kubeconfig}",
            f"--controllers={CONTROLLERS}",
            f"--service-account-private-key-file={key}",
            "--horizontal-pod-autoscaler-sync-period=1s",
            "--leader-elect=false",
            "--secure-port=0",
        ]
        with tethered(command, stdout=log, stderr=log, env=clean_environment()):
            yield cluster
