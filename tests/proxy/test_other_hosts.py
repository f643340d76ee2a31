"""A script's traffic to other hosts."""

import gc
import os
import queue
import socket
import ssl
import subprocess
import sys
from dataclasses import replace

import pytest
from mitmproxy.tcp import TCPMessage

from kubeshim.lab.waiting import free_port, wait_for
from kubeshim.proxy import connections, delivery
from tests.proxy.rig import THINGS, CompanyProxy


def tunnel_to(wire, port):
    tunnel = socket.create_connection(("127.0.0.1", wire.proxy_port), timeout=30)
    tunnel.sendall(f"CONNECT 127.0.0.1:{port} HTTP/1.1\r\n\r\n".encode())
    return tunnel


def test_tls_to_another_host_is_never_decrypted(wire, start_stub, pki):
    other = start_stub()
    # This client trusts only the other host's own authority, and its certificate is unknown to kubeshim.
    api = replace(wire.through_proxy(f"https://127.0.0.1:{other.port}"), ca=pki.cert, certificate=pki.issue("alice"))
    api.patch(f"{THINGS}/a", [{"op": "remove", "path": "/a"}], "application/json")
    assert [(seen.user, seen.headers["Content-Type"]) for seen in other.seen] == [("alice", "application/json")]
    assert wire.witness.exchanges == []


def test_plain_http_to_another_host_streams_untouched(wire, start_stub):
    other, chunks = start_stub(hosts=()), queue.Queue()
    api = wire.through_proxy(f"http://127.0.0.1:{other.port}")
    api.request("PATCH", f"/{THINGS}/a?dryRun=True", b"[]", headers={"Proxy-Authorization": "Basic eA=="})
    [seen] = other.seen
    assert (seen.body, seen.headers["Content-Type"], seen.headers["Proxy-Authorization"]) == (
        b"[]",
        "application/json",
        None,
    )
    assert seen.path.endswith("/a?dryRun=True")
    other.reply = lambda handler: handler.chunked(iter(chunks.get, None))
    with api.stream("/events") as events:
        chunks.put(b"now\n")
        assert events.readline() == b"now\n"
    chunks.put(None)
    assert wire.witness.exchanges == []


def test_a_tunnel_lets_the_server_speak_first_and_each_side_end_alone(wire, loop, caplog):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        tunnel_to(wire, listener.getsockname()[1]) as tunnel,
        listener.accept()[0] as server,
        tunnel.makefile("rb") as received,
    ):
        server.sendall(b"hello\n")
        assert [received.readline() for _ in range(3)][1:] == [b"\r\n", b"hello\n"]
        tunnel.sendall(b"question")
        tunnel.shutdown(socket.SHUT_WR)
        assert server.makefile("rb").read() == b"question"
        server.sendall(b"answer")
        server.close()
        assert received.read() == b"answer"
    loop.run(wire.server.stop())
    assert caplog.text == ""


def test_a_tunnel_ends_with_its_server_though_the_client_only_sends(wire, monkeypatch):
    monkeypatch.setattr(delivery, "_LINGER_SECONDS", 0.1)
    # What the client has not read waits for it as long as any idle connection does.
    monkeypatch.setattr(connections, "IDLE_SECONDS", 1)
    monkeypatch.setattr(connections, "_SWEEP_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as listener, tunnel_to(wire, listener.getsockname()[1]) as tunnel:
        with listener.accept()[0] as server, pytest.raises(TimeoutError):
            server.settimeout(0.3)
            server.sendall(bytes(64 << 20))
        with pytest.raises(ConnectionError):
            while True:
                tunnel.sendall(bytes(1 << 16))


def test_another_hosts_upgraded_connection_is_relayed_and_not_kept(wire, start_stub):
    def echo(handler):
        handler.head(101, {"Connection": "Upgrade", "Upgrade": "echo"})
        for line in handler.rfile:
            handler.wfile.write(line)

    other = start_stub(hosts=())
    other.reply = echo
    with socket.create_connection(("127.0.0.1", wire.proxy_port)) as plain, plain.makefile("rb") as received:
        plain.sendall(f"GET http://127.0.0.1:{other.port}/ HTTP/1.1\r\nUpgrade: echo\r\n\r\n".encode())
        assert b" 101 " in b"".join(iter(received.readline, b"\r\n"))
        for _ in range(20):
            plain.sendall(b"ping\n")
            assert received.readline() == b"ping\n"
        assert sum(type(each) is TCPMessage for each in gc.get_objects()) == 0


def test_a_host_that_cannot_be_reached_fails_the_connect(wire):
    with tunnel_to(wire, free_port()) as tunnel:
        assert tunnel.recv(999).startswith(b"HTTP/1.1 502")


def test_other_hosts_go_through_the_company_proxy_unless_exempt(embed, stub, start_stub, pki):
    company, other = start_stub(CompanyProxy, hosts=()), start_stub(hosts=["other.internal", "localhost"])
    url = f"http://me:pass@127.0.0.1:{company.port}"
    wire = embed(stub, environ={"https_proxy": url, "HTTP_PROXY": url, "no_proxy": "localhost"})
    for host in ("other.internal", "localhost"):
        assert replace(wire.through_proxy(f"https://{host}:{other.port}"), ca=pki.cert).get("/") == {}
    assert wire.through_proxy("http://other.internal").get("/page") == {"from": "the company proxy"}
    assert [seen.path for seen in company.seen] == [f"other.internal:{other.port}", "http://other.internal/page"]
    assert {seen.headers["Proxy-Authorization"] for seen in company.seen} == {"Basic bWU6cGFzcw=="}


@pytest.mark.parametrize("framing", [b"", b"Content-Length: 0\r\n", b"Transfer-Encoding: chunked\r\n"])
def test_a_greeting_right_behind_the_company_proxys_head_arrives(embed, stub, start_stub, framing):
    company = start_stub(hosts=())
    company.reply = lambda handler: handler.wfile.write(b"HTTP/1.1 200 OK\r\n%s\r\nhello\n" % framing)
    wire = embed(stub, environ={"HTTPS_PROXY": f"http://127.0.0.1:{company.port}"})
    with socket.create_connection(("127.0.0.1", wire.proxy_port), 30) as tunnel, tunnel.makefile("rb") as received:
        tunnel.sendall(b"CONNECT other.internal:22 HTTP/1.1\r\n\r\n")
        assert [received.readline() for _ in range(3)] == [b"HTTP/1.1 200 OK\r\n", b"\r\n", b"hello\n"]


def test_a_listener_beyond_loopback_serves_the_apiserver_alone(embed, stub, start_stub):
    wire, other = embed(stub, proxy_host="0.0.0.0"), start_stub(hosts=())
    assert wire.through_proxy().get(THINGS) == wire.through_proxy(f"https://127.0.0.1:{stub.port}").get(THINGS) == {}
    assert wire.through_proxy(f"http://127.0.0.1:{other.port}").request("POST", "/", b"body").code == 403
    with tunnel_to(wire, other.port) as tunnel:
        assert tunnel.recv(999).startswith(b"HTTP/1.1 403")
    assert other.seen == []


def test_the_endpoint_is_no_proxy(wire, stub, start_stub):
    other = start_stub(hosts=())
    wire.request("GET", f"http://127.0.0.1:{other.port}/x", headers={"Host": f"127.0.0.1:{other.port}"})
    assert wire.request("CONNECT", f"127.0.0.1:{other.port}").code == 400
    assert (other.seen, [seen.path for seen in stub.seen]) == ([], ["/x"])


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_request_for_the_proxy_listener_itself_does_not_loop(wire, host):
    answer = wire.through_proxy(f"http://{host}:{wire.proxy_port}").request("GET", "/")
    assert (answer.code, "this is the proxy listener" in answer.json["message"]) == (400, True)


def with_own_kubeconfig(wire, stub, pki):
    return replace(wire.through_proxy(f"https://127.0.0.1:{stub.port}"), ca=pki.cert)


def test_under_run_a_client_with_the_clusters_own_authority_gets_a_tunnel(embed, stub, pki):
    wire = embed(stub, tunnel_real=True)
    assert with_own_kubeconfig(wire, stub, pki).get(THINGS) == wire.through_proxy().get(THINGS) == {}
    assert len(wire.witness.exchanges) == 1


def test_a_client_that_distrusts_kubeshim_fails_and_switches_nothing_off(wire, stub, pki, caplog):
    for _ in range(2):
        with pytest.raises(ssl.SSLCertVerificationError):
            with_own_kubeconfig(wire, stub, pki).get(THINGS)
    wait_for(lambda: "give it the KUBECONFIG that kubeshim exports" in caplog.text)
    wire.through_proxy(f"https://127.0.0.1:{stub.port}").request("DELETE", f"{THINGS}/a?dryRun=True")
    assert [seen.path for seen in stub.seen] == [f"{THINGS}/a?dryRun=All"]


# Run by a user of its own. It prints the first line of the answer to each request.
ASKS = """
import os, socket, sys
os.setuid(int(sys.argv[1]))
for request in sys.argv[3:]:
    with socket.socket() as connection:
        connection.connect((b"127.0.0.1", int(sys.argv[2])))
        connection.sendall(request.encode() + b" HTTP/1.1\\r\\n\\r\\n")
        print(connection.recv(999).split()[1].decode())
"""


@pytest.mark.parametrize("listener", ["127.0.0.1", "::"])
@pytest.mark.parametrize("is_own_user", [True, False])
def test_only_kubeshims_own_user_gets_the_company_proxys_login(embed, start_stub, monkeypatch, listener, is_own_user):
    company = start_stub(hosts=())
    company.reply = lambda handler: handler.whole(b"", 407)
    url = f"http://me:pass@127.0.0.1:{company.port}"
    wire = embed("http://api.internal", {"HTTPS_PROXY": url, "HTTP_PROXY": url}, listener, proxy_url=url)
    user = os.geteuid()
    if not is_own_user and user == 0:
        user = 65534
    elif not is_own_user:
        # Only root can start another user's process, so here kubeshim is the one that is someone else.
        monkeypatch.setattr(os, "geteuid", lambda: user + 1)
    requests = ["GET http://api.internal/version"]
    if listener == "127.0.0.1":
        requests += ["CONNECT other.internal:443", "GET http://other.internal/"]

    subprocess.run([sys.executable, "-c", ASKS, str(user), str(wire.proxy_port), *requests], check=True)

    login = "Basic bWU6cGFzcw==" if is_own_user else None
    assert [seen.headers["Proxy-Authorization"] for seen in company.seen] == [login] * len(requests)


@pytest.mark.parametrize(("method", "code"), [("HEAD", 200), ("GET", 304)])
def test_an_answer_without_a_body_keeps_its_content_encoding(wire, start_stub, method, code):
    other = start_stub(hosts=())
    other.reply = lambda handler: handler.head(code, {"Content-Encoding": "gzip", "Content-Length": 20})
    answer = wire.through_proxy(f"http://127.0.0.1:{other.port}").request(method, "/archive")
    assert (answer.code, answer.headers["Content-Encoding"]) == (code, "gzip")
