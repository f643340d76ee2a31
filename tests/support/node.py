"""Releases of the Node client, from npm."""

import os

from kubeshim.lab.cache import cached
from kubeshim.lab.processes import output_of
from tests.support.tools import node

PACKAGE = "@kubernetes/client-node"


def npm(purpose, *arguments):
    tools = node().parent
    environment = os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
    return output_of(purpose, [tools / "npm", *arguments], env=environment)


def node_project(release):
    """Return a folder in which a script can import that release."""

    def install(folder):
        options = ["--prefix", folder, "--ignore-scripts", "--no-audit", "--no-package-lock"]
        npm("install the Node client", "install", *options, f"{PACKAGE}@{release}")

    return cached(f"clients/node-{release}", install)
