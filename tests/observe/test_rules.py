"""config/prometheus-rules.yaml, in a real Prometheus that scrapes a real kubeshim."""

import json
import re
from contextlib import suppress
from pathlib import Path

import pytest

from kubeshim.lab.api import Api, at
from kubeshim.lab.processes import clean_environment, tethered
from kubeshim.lab.programs import conda_bin
from kubeshim.lab.waiting import free_port, wait_for

RULES = Path(__file__).parents[2] / "config/prometheus-rules.yaml"


@pytest.mark.slow
def test_every_rule_evaluates_and_the_first_refusal_fires_an_alert(serve, cluster, ns, tmp_path):
    admin, address = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    shim = serve("--admin-listen", admin)
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "kubeshim", "static_configs": [{"targets": [admin]}]}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
    command = [conda_bin("prometheus", "2.34.0") / "prometheus", f"--web.listen-address={address}"]

    def rules():
        with suppress(OSError, RuntimeError):
            return Api(f"http://{address}", cluster.ca).get("/api/v1/rules")["data"]["groups"][0]["rules"]
        return []

    def firing():
        return [rule["name"] for rule in rules() if rule["state"] == "firing"]

    with tethered(command, cwd=tmp_path, env=clean_environment()):
        count = len(re.findall("- alert:", RULES.read_text()))
        wait_for(lambda: [rule["health"] for rule in rules()] == ["ok"] * count)
        assert firing() == []
        refused = shim.request("DELETE", at(ns, "configmaps/x?dryRun=All"), b"[]")
        assert refused.json["message"].startswith("kubeshim:")
        assert wait_for(firing) == ["KubeshimRefusedRequest"]
