"""Every way to an apiserver, for a request that streams and for a look-up."""

import base64
import socket
from contextlib import closing
from dataclasses import replace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from kubeshim.errors import UserError
from kubeshim.kubeconfig.cluster import Cluster
from kubeshim.kubeconfig.keyring import Keyring
from kubeshim.lab.api import Api
from kubeshim.lab.certificates import Issuer
from kubeshim.lab.waiting import free_port, wait_for
from kubeshim.upstream import tls
from tests.proxy.rig import THINGS, CompanyProxy, SocksProxy, Stub, forwarded, looked_up
from tests.support.network import tunnel
from tests.support.servers import listening

LOGIN = f"Basic {base64.b64encode(b'me:p@ss').decode()}"


@pytest.fixture(params=[forwarded, looked_up], autouse=True)
def path(request, repair_with):
    repair_with(request.param)


def test_the_servers_certificate_is_checked(embed, start_stub, tmp_path):
    stub = start_stub(hosts=["api.internal"])
    right, other = {"tls_server_name": "api.internal"}, Issuer(tmp_path).cert.read_bytes()
    for fields in ({}, {"tls_server_name": "other.internal"}, {**right, "ca": other}, {**right, "ca": b""}):
        answer = embed(stub, **fields).request("GET", THINGS)
        assert (answer.code, "certificate verify failed" in answer.json["message"].lower()) == (503, True)
    assert stub.seen == []
    assert embed(stub, **right).get(THINGS) == embed(stub, insecure=True, ca=b"").get(THINGS) == {}


def test_a_certificate_without_an_authority_key_identifier_is_accepted(embed, pki, stack):
    files = pki.issue("stub", hosts=["127.0.0.1"])
    full = x509.load_pem_x509_certificate(files.cert.read_bytes())
    names = [full.extensions.get_extension_for_class(x509.SubjectAlternativeName)]
    dates = (moment.replace(tzinfo=None) for moment in (full.not_valid_before_utc, full.not_valid_after_utc))
    bare = x509.CertificateBuilder(full.issuer, full.subject, full.public_key(), 1, *dates, names)
    key = serialization.load_pem_private_key(pki.key.read_bytes(), None)
    files.cert.write_bytes(bare.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))
    assert embed(f"https://127.0.0.1:{stack.enter_context(listening(Stub().handler, files))}").get(THINGS) == {}


def test_a_plain_http_server(embed, start_stub):
    stub = start_stub(hosts=())
    wire = embed(f"http://127.0.0.1:{stub.port}")
    assert wire.get(THINGS) == wire.through_proxy(f"http://127.0.0.1:{stub.port}").get(THINGS) == {}
    assert len(wire.witness.exchanges) == 2


def test_a_path_prefix(embed, stub, loop, pki):
    server = f"https://127.0.0.1:{stub.port}"
    wire = embed(f"{server}/k8s/c-1/")
    second = loop.run(wire.server.listen(Cluster("2", f"{server}/k8s/c-2", pki.cert.read_bytes())))
    wire.get(THINGS)
    Api(f"https://127.0.0.1:{second}", wire.ca).get(THINGS)
    for path in (f"/k8s/c-1{THINGS}", f"/k8s/c-2/{THINGS}", "/v3/settings"):
        wire.through_proxy(server).get(path)
    prefixes = ["/k8s/c-1", "/k8s/c-2", "/k8s/c-1", "/k8s/c-2/"]
    assert [seen.path for seen in stub.seen] == [*(prefix + THINGS for prefix in prefixes), "/v3/settings"]
    assert [exchange.request.path for exchange in wire.witness.exchanges[:4]] == [THINGS] * 3 + [f"/{THINGS}"]


def test_ipv6(embed, start_stub, loop, pki):
    stub, company = start_stub(host="::1"), start_stub(CompanyProxy, hosts=())
    wire, where = embed(f"https://[::1]:{stub.port}"), f"[::1]:{stub.port}"
    chained = Cluster("6", f"https://{where}", pki.cert.read_bytes(), proxy_url=f"http://127.0.0.1:{company.port}")
    wire.get(THINGS)
    Api(f"https://[::1]:{loop.run(wire.server.listen(chained, '::1'))}", wire.ca).get(THINGS)
    assert [seen.headers["Host"] for seen in stub.seen] == [where] * 2
    assert [seen.path for seen in company.seen] == [where]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_company_proxy(embed, start_stub, pki, scheme, monkeypatch, stack):
    monkeypatch.setenv("SSL_CERT_FILE", str(pki.cert))
    stack.callback(tls.company_proxy_context.cache_clear)
    stub, alice = start_stub(hosts=["api.internal"]), pki.issue("alice")
    company = start_stub(CompanyProxy, hosts=["127.0.0.1"] if scheme == "https" else ())
    proxy_url = f"{scheme}://me:p%40ss@127.0.0.1:{company.port}"
    wire = embed(f"https://api.internal:{stub.port}", proxy_url=proxy_url, keyring=Keyring((alice,)))
    assert wire.as_user(certificate=alice).get(THINGS) == {}
    [connect], [request] = company.seen, stub.seen
    assert (connect.path, connect.headers["Proxy-Authorization"], connect.user) == (
        f"api.internal:{stub.port}",
        LOGIN,
        None,
    )
    assert (request.headers["Proxy-Authorization"], request.user) == (None, "alice")


def test_a_company_proxy_cannot_answer_for_the_apiserver(embed, start_stub, stub):
    forged = b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\n" + b'"forged"'
    company = start_stub(hosts=())
    company.reply = lambda handler: tunnel(
        handler.connection, "127.0.0.1", stub.port, b"HTTP/1.1 200 OK\r\n\r\n" + forged
    )
    assert embed(stub, proxy_url=f"http://127.0.0.1:{company.port}").get(THINGS) == {}


def test_a_socks_proxy(embed, start_stub, pki):
    stub, other = start_stub(hosts=["real.name"]), start_stub(hosts=["other.internal"])
    socks = start_stub(SocksProxy, hosts=())
    url = f"socks5://me:p%40ss@127.0.0.1:{socks.port}"
    wire = embed(f"https://api.internal:{stub.port}", {"HTTPS_PROXY": url}, proxy_url=url, tls_server_name="real.name")
    assert wire.get(THINGS) == {}
    assert replace(wire.through_proxy(f"https://other.internal:{other.port}"), ca=pki.cert).get("/") == {}
    assert socks.seen == [(b"me", b"p@ss", "api.internal"), (b"me", b"p@ss", "other.internal")]
    assert embed(stub, proxy_url=f"socks5://127.0.0.1:{free_port()}").request("GET", THINGS).code == 503


def test_a_plain_http_server_behind_a_company_proxy(embed, start_stub):
    company = start_stub(CompanyProxy, hosts=())
    embed("http://api.internal:8080", proxy_url=f"http://me:p%40ss@127.0.0.1:{company.port}").get(THINGS)
    [seen] = company.seen
    assert (seen.path, seen.headers["Proxy-Authorization"]) == (f"http://api.internal:8080{THINGS}", LOGIN)


def test_a_company_proxy_that_fails_is_named_without_its_password(embed, start_stub, stub):
    company = start_stub(hosts=())
    company.reply = lambda handler: handler.whole(b"", 407)
    for scheme, words in [("http", "407"), ("gopher", "must name")]:
        answer = embed(stub, proxy_url=f"{scheme}://me:hunter2@127.0.0.1:{company.port}").request("GET", THINGS)
        assert (answer.code, words in answer.json["message"], b"hunter2" in answer.body) == (503, True, False)


def test_kubeshim_never_chains_to_itself(wire, stub, loop, pki):
    looping = Cluster(
        "c", f"https://localhost:{stub.port}", pki.cert.read_bytes(), proxy_url=f"localhost:{wire.proxy_port}"
    )
    assert Api(f"https://localhost:{loop.run(wire.server.listen(looping))}", wire.ca).get(THINGS) == {}
    wait_for(lambda: not wire.witness.open, "the exchanges to close")
    assert len(wire.witness.exchanges) == 1
    with pytest.raises(UserError, match="is kubeshim itself"):
        loop.run(wire.server.listen(Cluster("c", wire.url)))


def test_a_cluster_that_is_refused_as_kubeshim_itself_leaves_no_listener(wire, loop):
    port = free_port()
    at_that_port = Cluster("c", f"https://127.0.0.1:{port}")
    for cluster in Cluster("c", wire.url), at_that_port:
        with pytest.raises(UserError, match="is kubeshim itself"):
            loop.run(wire.server.listen(cluster, port=port))
    with socket.create_server(("127.0.0.1", port)):
        assert loop.run(wire.server.listen(at_that_port)) != port


def test_a_tunnel_whose_first_segment_is_one_byte_is_still_read(wire, stub):
    with socket.create_connection(("127.0.0.1", wire.proxy_port)) as tunnel:
        # Sent with the CONNECT, the byte is all that the tunnel has when its protocol is chosen.
        tunnel.sendall(f"CONNECT 127.0.0.1:{stub.port} HTTP/1.1\r\n\r\nG".encode())
        assert b" 200 " in tunnel.recv(999)
        tunnel.sendall(f"ET {THINGS} HTTP/1.1\r\n\r\n".encode())
        assert b" 200 " in tunnel.recv(999)
    with closing(wire.connect()) as connection:
        for byte in f"GET {THINGS} HTTP/1.1\r\n\r\n".encode():
            connection.send(bytes([byte]))
        assert b" 200 " in connection.sock.recv(999)
    assert wire.witness.open + len(wire.witness.exchanges) == 2


def test_an_endpoint_follows_a_new_authority(wire, stub, loop, pki):
    stale = Cluster("c", f"https://localhost:{stub.port}")
    api = Api(f"https://127.0.0.1:{loop.run(wire.server.listen(stale))}", wire.ca)
    assert api.request("GET", THINGS).code == 503
    wire.server.routes.update(stale, replace(stale, ca=pki.cert.read_bytes()))
    assert api.get(THINGS) == wire.through_proxy(stale.server).get(THINGS) == {}


@pytest.mark.parametrize(
    ("location", "shown"),
    [
        ("https://127.0.0.1:{}/second?page=2", "/second?page=2"),
        ("/second", "/second"),
        ("https://127.0.0.1:{}0/second", None),
        ("https://127.0.0.1:{}//example.com/", None),
        ("https://example.com/second", None),
    ],
)
def test_a_redirection_to_the_apiserver_itself_leads_back_through_kubeshim(wire, stub, location, shown):
    location = location.format(stub.port)
    stub.reply = lambda handler: handler.whole(b"", 302, {"Location": location})
    assert wire.request("GET", THINGS).headers["Location"] == (shown or location)
