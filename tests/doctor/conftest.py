"""A cluster of its own: an unavailable API group would trouble every other test that walks discovery."""

import json
from dataclasses import dataclass
from functools import cache

import pytest

from kubeshim.cli import main
from kubeshim.clients.derive import derive
from kubeshim.doctor import examine
from kubeshim.lab.api import at
from kubeshim.lab.control_plane import ControlPlane
from kubeshim.lab.waiting import wait_for
from tests.support.audit import Audit
from tests.support.servers import Handler, listening

POD = {"containers": [{"name": "main", "image": "image"}]}
GATED = POD | {"readinessGates": [{"conditionType": "example.com/ready"}], "hostUsers": False}


class Aggregated(Handler):
    def answer(self):
        resources = [{"name": "ghosts", "verbs": []}, {"name": "meters", "verbs": ["get"]}]
        resources = [entry | {"kind": "Thing", "singularName": "", "namespaced": False} for entry in resources]
        document = {"kind": "APIResourceList", "groupVersion": "up.test/v1", "resources": resources}
        self.whole(*((json.dumps(document).encode(),) if self.path == "/apis/up.test/v1" else (b"{}", 404)))


def register(api, group, service, port):
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec |= {"insecureSkipTLSVerify": True, "service": {"namespace": "default", "name": service, "port": port}}
    api.create("/apis/apiregistration.k8s.io/v1/apiservices", {"metadata": {"name": f"v1.{group}"}, "spec": spec})
    wait_for(lambda: group in [each["name"] for each in api.get("/apis")["groups"]], group)


@pytest.fixture(scope="package")
def ward_audit(tmp_path_factory):
    return Audit(tmp_path_factory.mktemp("audit"))


@pytest.fixture(scope="package")
def ward(ward_audit):
    with ControlPlane(flags=ward_audit.flags) as cluster, listening(Aggregated, cluster.server_certificate) as port:
        api = cluster.api
        loopback = {"type": "ExternalName", "externalName": "localhost"}
        api.create(at("default", "services"), {"metadata": {"name": "up"}, "spec": loopback})
        register(api, "up.test", "up", port)
        register(api, "down.test", "absent", port)
        api.wait_until_served("up.test/v1", "ghosts")
        api.install_crd("Widget")
        api.install_crd("Gadget", status=True)
        for name in "abcde":
            api.create(at("default", "pods"), {"metadata": {"name": name}, "spec": GATED if name in "ae" else POD})
        yield cluster


@dataclass
class Report:
    status: int
    findings: list

    def of(self, check, status=None, repair=None):
        wanted = {"check": check, "status": status, "repair": repair}
        return [each for each in self.findings if all(value in (None, each[key]) for key, value in wanted.items())]

    def statuses(self, check):
        return {finding["status"] for finding in self.of(check)}

    def text(self, *selection, **more):
        """All that the selected findings say. There must be one."""
        (finding,) = self.of(*selection, **more)
        return "\n".join([finding["summary"], *finding["subjects"], finding["fix"]])


# Reading a client takes most of an examination's time. One test runs the whole command without this.
derived_once = cache(lambda python, package: derive(python, package))


@pytest.fixture
def doctor(monkeypatch, capsys):
    monkeypatch.setattr(examine, "derive", lambda python, package, environ: derived_once(python, package))

    def run(kubeconfig, *flags):
        command = ["kubeshim", "doctor", "--format", "json", "--kubeconfig", kubeconfig, *flags]
        monkeypatch.setattr("sys.argv", list(map(str, command)))
        status = main()
        output = json.loads(capsys.readouterr().out)
        assert output["ok"] == (status == 0)
        assert all(finding["fix"] for finding in output["findings"] if finding["status"] != "ok")
        return Report(status, output["findings"])

    return run
