import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

from kubeshim.lab.api import Api
from kubeshim.lab.certificates import LOOPBACK, Issuer
from kubeshim.lab.processes import KUBESHIM, clean_environment, tethered
from kubeshim.lab.waiting import wait_for


@dataclass(frozen=True, kw_only=True)
class Webhook(Api):
    folder: Path
    process: object

    @property
    def log(self):
        return (self.folder / "log").read_text()


@pytest.fixture(scope="module")
def start_webhook(tmp_path_factory):
    """`command` starts a kubeshim, and `env` is all of its environment."""
    with ExitStack() as stack:

        def start(*flags, command=KUBESHIM, env=None):
            folder = tmp_path_factory.mktemp("webhook")
            issuer = Issuer(folder)
            for source, name in zip(issuer.issue("webhook", hosts=LOOPBACK), ("tls.crt", "tls.key"), strict=True):
                source.rename(folder / name)
            files = "--tls-cert-file", folder / "tls.crt", "--tls-private-key-file", folder / "tls.key"
            log = stack.enter_context((folder / "log").open("w"))
            arguments = [*command, "webhook", "--listen", "127.0.0.1:0", *files, *flags]
            process = stack.enter_context(tethered(arguments, stderr=log, env=env or clean_environment()))

            def listening():
                assert process.poll() is None, (folder / "log").read_text()
                return re.search(r"listening at (\S+)/inject", (folder / "log").read_text())

            return Webhook(wait_for(listening)[1], issuer.cert, folder=folder, process=process)

        yield start
