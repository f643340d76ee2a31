"""kubeshim has no identity of its own, and lends none, though its kubeconfig holds an admin's certificate."""

import shutil
import ssl
from types import SimpleNamespace

import pytest
from mitmproxy.connection import Client
from OpenSSL import crypto

from kubeshim.kubeconfig.keyring import Keyring
from kubeshim.lab.api import at
from kubeshim.lab.certificates import Certificate, Issuer
from kubeshim.proxy.handshakes import Handshakes
from tests.proxy.rig import THINGS, looked_up, who


@pytest.fixture
def admin_wire(embed, cluster):
    return embed(cluster.url, ca=cluster.ca.read_bytes(), keyring=Keyring((cluster.admin_certificate,)))


@pytest.fixture(params=["endpoint", "tunnel to the endpoint", "tunnel to the apiserver"])
def way_in(request, admin_wire, cluster):
    if request.param == "endpoint":
        return admin_wire
    return admin_wire.through_proxy(cluster.url if request.param.endswith("apiserver") else None)


@pytest.fixture
def callers(cluster, tmp_path):
    foreign = Issuer(tmp_path, "admin")
    self_signed, forged = Certificate(foreign.cert, foreign.key), foreign.issue("admin", ["system:masters"])
    # Anyone can append the admin's certificate to their own: only the first is proved.
    padded = Certificate(tmp_path / "padded.crt", forged.key)
    padded.cert.write_bytes(forged.cert.read_bytes() + cluster.admin_certificate.cert.read_bytes())
    return {
        "admin": {"certificate": cluster.admin_certificate},
        "nobody": {},
        "viewer": {"token": cluster.viewer_token},
        "wrong token": {"token": "wrong"},
        "self-signed": {"certificate": self_signed},
        "forged": {"certificate": forged},
        "forged, with a token": {"certificate": forged, "token": cluster.viewer_token},
        "admin, with a token": {"certificate": cluster.admin_certificate, "token": cluster.viewer_token},
        "padded": {"certificate": padded},
    }


def test_each_caller_is_who_it_would_be_directly(way_in, direct, callers):
    del callers["padded"]
    through = {name: who(way_in.as_user(**caller)) for name, caller in callers.items()}
    assert through == {name: who(direct.as_user(**caller)) for name, caller in callers.items()}
    assert [through[name].get("username") for name in ("admin", "nobody", "viewer")] == ["admin", None, "viewer"]


def test_an_appended_certificate_proves_nothing(way_in, direct, callers):
    assert who(way_in.as_user(**callers["padded"]))["code"] == who(direct.as_user(**callers["padded"]))["code"] == 401


@pytest.mark.parametrize("with_token", [False, True])
def test_a_valid_certificate_whose_key_is_unknown_becomes_nobody_else(way_in, cluster, direct, ns, with_token):
    caller = {"certificate": cluster.authority.issue("carol"), "token": cluster.admin_token if with_token else None}
    assert who(direct.as_user(**caller))["username"] == "carol"
    answer = way_in.as_user(**caller).request("POST", at(ns, "configmaps"), {"metadata": {"name": "x"}})
    assert answer.code == 401
    assert "its key is not in kubeshim's kubeconfig" in answer.json["message"]
    assert direct.get(at(ns, "configmaps"))["items"] == []


def test_look_ups_carry_the_callers_identity_only(way_in, direct, callers, repair_with):
    repair_with(looked_up)
    for name in ("admin", "nobody", "viewer", "wrong token", "admin", "nobody"):
        assert who(way_in.as_user(**callers[name])) == who(direct.as_user(**callers[name]))
    assert who(way_in.as_user(**callers["forged"]))["code"] == 401
    assert who(way_in.as_user(**callers["admin"]), {"Impersonate-User": "zoë".encode()})["username"] == "zoë"


def test_look_ups_keep_no_cookie_follow_no_redirect_and_read_no_netrc(embed, stub, repair_with, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login admin password secret\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    repair_with(looked_up)
    stub.reply = lambda handler: handler.whole(b"{}", 302, {"Set-Cookie": "session=1", "Location": "/elsewhere"})
    wire = embed(f"https://localhost:{stub.port}")
    assert [wire.request("GET", THINGS).code for _ in range(2)] == [302, 302]
    assert [sorted(seen.headers) for seen in stub.seen] == [["Accept-Encoding", "Host", "User-Agent"]] * 2


def test_a_rotated_certificate_is_followed(embed, stub, pki, tmp_path):
    files = Certificate(tmp_path / "user.crt", tmp_path / "user.key")
    wire = embed(stub, keyring=Keyring((files,)))
    for name in ("before", "after"):
        for source, target in zip(pki.issue(name), files, strict=True):
            shutil.copy(source, target)
        wire.as_user(certificate=files).get(THINGS)
    assert [seen.user for seen in stub.seen] == ["before", "after"]


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_client_that_tries_to_resume_its_session_proves_its_certificate_again(embed, stub, pki, version):
    certificate = pki.issue("alice")
    wire = embed(stub, keyring=Keyring((certificate,)))
    tls = ssl.create_default_context(cafile=wire.ca)
    tls.maximum_version = version
    tls.load_cert_chain(*certificate)
    session = None
    for _ in range(2):
        connection = wire.connect()
        plain = connection._create_connection((connection.host, connection.port))
        with tls.wrap_socket(plain, server_hostname="127.0.0.1", session=session) as connection.sock:
            wire.send(connection, "GET", THINGS).read()
            session = connection.sock.session
            assert not connection.sock.session_reused
    assert [seen.user for seen in stub.seen] == ["alice", "alice"]


def test_a_proof_does_not_pass_to_a_later_client_at_the_same_place_in_memory(pki):
    """Stock mitmproxy runs hooks as tasks, so another addon can hold this one up until its client has left."""
    handshakes, client = Handshakes(None, None), Client(peername=("", 0), sockname=("", 0))
    certificate = crypto.load_certificate(crypto.FILETYPE_PEM, pki.issue("admin").cert.read_bytes())
    tls = SimpleNamespace(get_peer_certificate=lambda: certificate, get_peer_cert_chain=list)
    handshakes.tls_established_client(SimpleNamespace(conn=client, ssl_conn=tls))
    assert handshakes.proved_by(client)
    client.__init__(peername=("", 0), sockname=("", 0))
    assert not handshakes.proved_by(client)
