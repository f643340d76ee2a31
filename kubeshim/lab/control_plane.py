"""A real etcd and kube-apiserver on loopback. There is no kubelet, scheduler or controller."""

import json
import secrets
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from kubeshim.errors import UserError
from kubeshim.lab import programs
from kubeshim.lab.api import Api
from kubeshim.lab.certificates import LOOPBACK, Certificate, Issuer
from kubeshim.lab.processes import clean_environment, tethered
from kubeshim.lab.waiting import free_port, wait_for

OFF_SINCE_1_16 = [
    "apps/v1beta1",
    "apps/v1beta2",
    *(f"extensions/v1beta1/{plural}" for plural in ("daemonsets", "deployments", "networkpolicies", "replicasets")),
]


class ControlPlane:
    """A context manager. `flags` go to the apiserver after the usual ones, and so override them."""

    def __init__(self, version: str = programs.CURRENT, flags: Sequence[str] = ()) -> None:
        self.version = version
        self.flags = list(flags)
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.admin_token = secrets.token_hex(16)
        self.viewer_token = secrets.token_hex(16)
        self.etcd_url = f"http://127.0.0.1:{free_port()}"
        self._apiserver = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kubeshim-lab-")))
            self.authority = Issuer(self.folder)
            self.ca = self.authority.cert
            self.server_certificate = self.authority.issue("kube-apiserver", hosts=[*LOOPBACK, "kubernetes.default"])
            self.admin_certificate = self.authority.issue("admin", ["system:masters"])
            self.api = Api(self.url, self.ca, self.admin_token)
            self.kubeconfig = self.write_kubeconfig(token=self.admin_token)
            self._usual_flags = self._prepare_apiserver()
            self._start_etcd(stack)
            stack.callback(self.stop_apiserver)
            self.start_apiserver()
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def write_kubeconfig(
        self,
        token: str | None = None,
        certificate: Certificate | None = None,
        cluster: Mapping[str, Any] | None = None,
        user: Mapping[str, Any] | None = None,
    ) -> Path:
        """A new kubeconfig file. `cluster` and `user` add fields to those entries, or override them."""
        credentials: dict[str, Any] = {}
        if token:
            credentials["token"] = token
        if certificate:
            credentials |= {"client-certificate": str(certificate.cert), "client-key": str(certificate.key)}
        server = {"server": self.url, "certificate-authority": str(self.ca)}
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": {**server, **(cluster or {})}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "users": [{"name": "lab", "user": {**credentials, **(user or {})}}],
        }
        path = self.folder / f"kubeconfig-{secrets.token_hex(4)}"
        path.write_text(json.dumps(document, indent=2))
        return path

    def start_apiserver(self) -> None:
        """Start the apiserver of `self.version`, which may be changed between a stop and a start, and wait for it."""
        flags = [*self._usual_flags, *_release_flags(self.version), *self.flags]
        command = [str(programs.apiserver(self.version)), *flags]
        log_path = self.folder / "apiserver.log"
        with log_path.open("ab") as log:
            process = self._apiserver.enter_context(tethered(command, stdout=log, stderr=log, env=clean_environment()))

        def ready() -> bool:
            if process.poll() is not None:
                last_line = " ".join(log_path.read_text(errors="replace").strip().splitlines()[-1:])
                raise UserError(f"kube-apiserver {self.version} did not start: {last_line}")
            try:
                return all(
                    self.api.request("GET", path).code == 200 for path in ("/readyz", "/api/v1/namespaces/default")
                )
            except OSError:
                return False

        wait_for(ready, f"kube-apiserver {self.version}", seconds=240)

    def stop_apiserver(self) -> None:
        """Kill the apiserver. etcd, and so every object, stays."""
        self._apiserver.close()

    def restart_apiserver(self) -> None:
        self.stop_apiserver()
        self.start_apiserver()

    def _start_etcd(self, stack: ExitStack) -> None:
        peer_url = f"http://127.0.0.1:{free_port()}"
        flags = {
            "data-dir": self.folder / "etcd",
            "unsafe-no-fsync": "true",
            "heartbeat-interval": 10,
            "election-timeout": 100,
            "listen-client-urls": self.etcd_url,
            "advertise-client-urls": self.etcd_url,
            "listen-peer-urls": peer_url,
            "initial-advertise-peer-urls": peer_url,
            "initial-cluster": f"default={peer_url}",
        }
        with (self.folder / "etcd.log").open("wb") as log:
            command = [str(programs.etcd()), *_as_arguments(flags)]
            stack.enter_context(tethered(command, stdout=log, stderr=log, env=clean_environment()))

    def _prepare_apiserver(self) -> list[str]:
        tokens = self.folder / "tokens.csv"
        tokens.write_text(f"{self.admin_token},admin,1,system:masters\n{self.viewer_token},viewer,2,viewers\n")
        signing_key = self.authority.issue("service-accounts").key
        front_authority = Issuer(self.folder, "front-proxy-ca")
        front_proxy = front_authority.issue("front-proxy")
        return _as_arguments(
            {
                "etcd-servers": self.etcd_url,
                "bind-address": "127.0.0.1",
                "advertise-address": "127.0.0.1",
                "secure-port": self.port,
                "endpoint-reconciler-type": "none",
                "service-cluster-ip-range": "10.96.0.0/16",
                "tls-cert-file": self.server_certificate.cert,
                "tls-private-key-file": self.server_certificate.key,
                "client-ca-file": self.ca,
                "token-auth-file": tokens,
                "authorization-mode": "RBAC",
                "allow-privileged": "true",
                # No controller makes the default service accounts that this plugin would require of every pod.
                "disable-admission-plugins": "ServiceAccount",
                "service-account-key-file": signing_key,
                "service-account-signing-key-file": signing_key,
                "service-account-issuer": "https://kubernetes.default.svc",
                "api-audiences": "https://kubernetes.default.svc",
                "kubelet-client-certificate": self.admin_certificate.cert,
                "kubelet-client-key": self.admin_certificate.key,
                "kubelet-preferred-address-types": "InternalIP",
                "requestheader-client-ca-file": front_authority.cert,
                "requestheader-username-headers": "X-Remote-User",
                "requestheader-group-headers": "X-Remote-Group",
                "requestheader-extra-headers-prefix": "X-Remote-Extra-",
                "proxy-client-cert-file": front_proxy.cert,
                "proxy-client-key-file": front_proxy.key,
            }
        )


def _release_flags(version: str) -> list[str]:
    minor = int(version.split(".")[1])
    if minor < 18:
        apis = ",".join(f"{api}=true" for api in ("api/all", *OFF_SINCE_1_16))
        return ["--insecure-port=0", f"--runtime-config={apis}"]
    if minor >= 32:
        # This etcd cannot report a watch's progress, which streamed lists wait for.
        return ["--feature-gates=WatchList=false"]
    return []


def _as_arguments(flags: Mapping[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in flags.items()]
