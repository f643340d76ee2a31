"""Ansible, Ruby's kubeclient and a Node client that builds itself from OpenAPI, each under `kubeshim run`."""

import json

import pytest

from kubeshim.lab import programs
from kubeshim.lab.api import at
from kubeshim.lab.cache import cached
from kubeshim.lab.processes import clean_environment, finish
from kubeshim.lab.releases import uv
from tests.support.commands import kubeshim
from tests.support.manifests import EXTENSIONS, NETWORKING, cron_job, deployment, ingress
from tests.support.node import npm
from tests.support.tools import node

pytestmark = pytest.mark.slow

# By release: its Python, what it needs, and how a playbook's modules are named.
ANSIBLES = {
    "2.9.27": ("3.8", ["openshift==0.11.2", "jinja2<3.1"], ""),
    "12.3.0": ("3.11", ["kubernetes==34.1.0"], "kubernetes.core."),
}

RUBY = """
require "kubeclient"
context = Kubeclient::Config.read(ENV["KUBECONFIG"]).context
options = {ssl_options: context.ssl_options, auth_options: context.auth_options}
client = Kubeclient::Client.new("#{context.api_endpoint}/apis/extensions", "v1beta1", **options)
client.create_ingress(Kubeclient::Resource.new(JSON.parse(ARGV[1])))
client.patch_ingress("x", {spec: {backend: {servicePort: 81}}}, ARGV[0])
puts client.get_ingress("x", ARGV[0]).spec.backend.servicePort
"""

NODE = """
const {Client} = require("kubernetes-client");
(async () => {
  const client = new Client({});
  await client.loadSpec();
  const ingresses = client.apis.extensions.v1beta1.namespaces(process.argv[1]).ingresses;
  await ingresses.post({body: JSON.parse(process.argv[2])});
  await ingresses("x").patch({body: {spec: {backend: {servicePort: 81}}}});
  console.log((await ingresses("x").get()).body.spec.backend.servicePort);
})();
"""


@pytest.fixture
def through_kubeshim(cluster, direct, ns, tmp_path):
    """Check that a command fails directly, and that through kubeshim it leaves the Ingress at port 81."""

    def run(*command, **options):
        home = {name: str(tmp_path) for name in ("HOME", "TMPDIR")}
        environment = home | {"KUBECONFIG": str(cluster.kubeconfig), "LC_ALL": "C.UTF-8"}
        assert finish(command, env=clean_environment(**environment), **options).returncode
        result = kubeshim("run", "--", *command, env=environment, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        assert direct.get(at(ns, "ingresses/x", NETWORKING))["spec"] == ingress(NETWORKING, 81)["spec"]
        return result.stdout

    return run


@pytest.mark.parametrize("release", ANSIBLES)
def test_ansible(through_kubeshim, direct, ns, tmp_path, release):
    python, companions, collection = ANSIBLES[release]

    def install(folder):
        uv("install Ansible", "venv", "--python", programs.python(python), folder)
        uv("install Ansible", "pip", "install", "--python", folder, f"ansible=={release}", *companions)

    def k8s(definition, **options):
        return {f"{collection}k8s": {"namespace": ns, "definition": definition, **options}}

    tasks = [
        *map(k8s, (ingress(), ingress(port=81), deployment(), cron_job())),
        {f"{collection}k8s_info": {"namespace": ns, "api_version": EXTENSIONS, "kind": "Ingress"}, "register": "old"},
        {"assert": {"that": "old.resources[0].spec.backend.servicePort == 81"}},
        k8s(ingress(name="gone")),
        k8s(ingress(name="gone"), state="absent"),
    ]
    tools = cached(f"programs/ansible-{release}", install) / "bin"
    play = {"hosts": "localhost", "gather_facts": False, "tasks": tasks}
    (tmp_path / "play.json").write_text(json.dumps([play]))

    through_kubeshim(tools / "ansible-playbook", tmp_path / "play.json")
    assert direct.get(at(ns, "deployments/x", "apps/v1"))["spec"]["selector"] == {"matchLabels": {"app": "x"}}
    assert direct.get(at(ns, "cronjobs/x", "batch/v1"))["spec"]["schedule"] == "0 3 * * *"
    assert direct.request("GET", at(ns, "ingresses/gone", NETWORKING)).code == 404


def test_rubys_kubeclient(through_kubeshim, ns):
    assert through_kubeshim("ruby", "-e", RUBY, ns, json.dumps(ingress(namespace=ns))) == "81\n"


def test_nodes_load_spec(through_kubeshim, ns):
    def install(folder):
        npm("install kubernetes-client", "install", "--prefix", folder, "--ignore-scripts", "kubernetes-client@9.0.0")

    project = cached("clients/node-kubernetes-client-9.0.0", install)
    assert through_kubeshim(node(), "-e", NODE, ns, json.dumps(ingress()), cwd=project) == "81\n"
