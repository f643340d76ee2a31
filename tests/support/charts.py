"""A real Helm, and small charts for it."""

import gzip
import json
import tempfile
from base64 import b64encode
from pathlib import Path

from kubeshim.lab.processes import clean_environment, finish
from kubeshim.lab.programs import conda_bin

HELM_RELEASES = {"3.9": "3.9", "3.19": "3.19.0", "4.0": "4.0", "4.2": "4.2.0"}


class Helm:
    """Works on the release `shop` in one namespace."""

    def __init__(self, version, namespace, folder, driver="secret"):
        self._program = conda_bin("kubernetes-helm", HELM_RELEASES[version]) / "helm"
        self._namespace, self._folder = namespace, folder
        self._environment = clean_environment(HOME=str(folder), HELM_DRIVER=driver)

    def __call__(self, via, command, *arguments, check=True):
        words = [self._program, *command.split(), "shop", *arguments, "-n", self._namespace]
        result = finish([*words, "--kubeconfig", via.kubeconfig], env=self._environment)
        assert not (check and result.returncode), result.stderr
        return result

    def chart(self, *templates):
        """Each template is text or a document."""
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        (folder / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
        (folder / "templates").mkdir()
        for number, template in enumerate(templates):
            if not isinstance(template, str):
                template = json.dumps(template, indent=1)
            (folder / "templates" / f"{number}.yaml").write_text(template)
        return folder


def release_record(revision, status, manifest):
    """The Secret in which Helm keeps a revision of `shop`."""
    release = gzip.compress(json.dumps({"name": "shop", "manifest": manifest}).encode(), mtime=0)
    labels = {"owner": "helm", "name": "shop", "version": str(revision), "status": status}
    metadata = {"name": f"sh.helm.release.v1.shop.v{revision}", "labels": labels}
    return {
        "metadata": metadata,
        "type": "helm.sh/release.v1",
        "data": {"release": b64encode(b64encode(release)).decode()},
    }
