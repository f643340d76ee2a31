from contextlib import ExitStack

import pytest

from kubeshim.configure import load_settings
from kubeshim.kubeconfig.authority import CertificateAuthority
from kubeshim.kubeconfig.cluster import Cluster
from kubeshim.lab import certificates
from kubeshim.lab.waiting import wait_for
from kubeshim.pipeline import Exchange, Pipeline
from kubeshim.proxy import relay
from kubeshim.proxy.server import Server
from tests.proxy.rig import Embedded, Loop, Stub, Witness
from tests.support.servers import listening


@pytest.fixture(scope="package")
def loop():
    loop = Loop()
    yield loop
    loop.close()


@pytest.fixture(scope="package")
def pki(tmp_path_factory):
    """The authority of the stand-in servers."""
    return certificates.Issuer(tmp_path_factory.mktemp("pki"), "stub-ca")


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_stub(stack, pki):
    def start(kind=Stub, hosts=certificates.LOOPBACK, host="127.0.0.1"):
        """Without `hosts` it speaks plain HTTP."""
        stub = kind()
        certificate = pki.issue("stub", hosts=hosts) if hosts else None
        stub.port = stack.enter_context(listening(stub.handler, certificate, host, pki.cert))
        return stub

    return start


@pytest.fixture
def stub(start_stub):
    return start_stub()


@pytest.fixture
def embed(loop, pki, stack, tmp_path):
    """Start the embedded server. At the end, every exchange that it opened must have been closed."""

    def start(server, environ=None, proxy_host="127.0.0.1", reads_streams=False, tunnel_real=False, **fields):
        url = server if isinstance(server, str) else f"https://127.0.0.1:{server.port}"
        cluster = Cluster("stub", url, **{"ca": pki.cert.read_bytes(), **fields})
        authority, witness = CertificateAuthority.kept_in(tmp_path), Witness(reads_streams)
        (tmp_path / "trust.crt").write_bytes(authority.pem)
        embedded = Server(Pipeline(load_settings(), [witness]), authority, environ or {})
        stack.callback(wait_for, lambda: not witness.open, "the exchanges to close", 10)
        stack.callback(lambda: loop.run(embedded.stop()))
        port, proxy_port = (
            loop.run(embedded.listen(cluster)),
            loop.run(embedded.listen_as_proxy(proxy_host, 0, tunnel_real)),
        )
        return Embedded(
            f"https://127.0.0.1:{port}", tmp_path / "trust.crt", server=embedded, witness=witness, proxy_port=proxy_port
        )

    return start


@pytest.fixture
def wire(embed, stub):
    return embed(stub)


@pytest.fixture
def repair_with(monkeypatch):
    """Put `async def repairs(request, upstream) -> Response` in the place of the real repairs."""

    def install(repairs):
        class Scripted(Exchange):
            def __init__(self, shim, request, upstream):
                super().__init__(shim, request, upstream)
                self.scripted_upstream = upstream

            async def answer(self):
                try:
                    return await repairs(self.request, self.scripted_upstream)
                except Exception as error:
                    return self.refuse(error)

        monkeypatch.setattr(relay, "Exchange", Scripted)

    return install
