"""Listening, stopping, and the certificate authority."""

import queue
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import psutil
import pytest

from kubeshim.errors import UserError
from kubeshim.kubeconfig import authority
from kubeshim.kubeconfig.authority import CertificateAuthority
from kubeshim.lab.waiting import wait_for
from tests.proxy.rig import THINGS, forwarded, looked_up


def test_a_busy_port_is_an_error(wire, loop):
    with pytest.raises(UserError, match=f"cannot listen on 127.0.0.1:{wire.proxy_port}: Address already in use"):
        loop.run(wire.server.listen_as_proxy(port=wire.proxy_port))


def test_only_the_two_loopback_ports_are_open_and_no_key_is_logged(serve, cluster, tmp_path):
    served = serve(env={"SSLKEYLOGFILE": str(tmp_path / "keys"), "MITMPROXY_SSLKEYLOGFILE": str(tmp_path / "keys")})
    sockets = [(each.type, each.laddr.ip) for each in psutil.Process(served.pid).net_connections() if not each.raddr]
    assert sockets == [(socket.SOCK_STREAM, "127.0.0.1")] * 2
    served.get("/version")
    assert not (tmp_path / "keys").exists()


def test_http_2_is_not_offered(wire):
    with closing(wire.connect()) as connection:
        connection._context.set_alpn_protocols(["h2", "http/1.1"])
        connection.connect()
        assert connection.sock.selected_alpn_protocol() != "h2"


@pytest.mark.parametrize("through_proxy", [False, True])
@pytest.mark.parametrize("is_look_up", [False, True])
def test_stopping_lets_a_request_finish_and_ends_the_rest(wire, stub, loop, repair_with, through_proxy, is_look_up):
    api, answers, events = wire.through_proxy() if through_proxy else wire, queue.Queue(), queue.Queue()
    repair_with(forwarded)
    with closing(api.connect()) as idle, ThreadPoolExecutor() as pool:
        api.send(idle, "GET", THINGS).read()
        stub.reply = lambda handler: handler.chunked(iter((events if "watch" in handler.path else answers).get, None))
        with api.stream(f"{THINGS}?watch=1") as watch:
            events.put(b'{"half": ')
            assert watch.read(9) == b'{"half": '
            if is_look_up:
                repair_with(looked_up)
            slow = pool.submit(api.get, THINGS)
            wait_for(lambda: len(stub.seen) == 3)
            stopped = loop.start(wire.server.stop(grace=250))
            assert idle.sock.recv(1) == b""
            assert not wire.server.accepting
            events.put(b'"an event"}\n')
            assert watch.read() == b'"an event"}\n'
        for chunk in (b"{}", None):
            answers.put(chunk)
        assert slow.result() == {}
        stopped.result(60)
    events.put(None)


@pytest.mark.parametrize("is_look_up", [False, True])
def test_stopping_is_bounded(wire, stub, loop, repair_with, is_look_up):
    if is_look_up:
        repair_with(looked_up)
    stub.reply = lambda handler: handler.rfile.read()
    with ThreadPoolExecutor() as pool:
        stuck = pool.submit(wire.get, THINGS)
        wait_for(lambda: stub.seen)
        loop.run(wire.server.stop(grace=0.05))
        assert isinstance(stuck.exception(), OSError)


def test_the_authority_is_private_and_survives_a_restart(tmp_path):
    folder = tmp_path / "state"
    assert (
        CertificateAuthority.kept_in(folder).pem
        == CertificateAuthority.kept_in(folder).pem
        != CertificateAuthority.new().pem
    )
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [0o700, 0o600]
    (folder / "authority.pem").write_text("damaged")
    with pytest.raises(UserError, match="damaged; delete it"):
        CertificateAuthority.kept_in(folder)


def test_a_leaf_is_renewed_before_it_expires(wire, monkeypatch):
    def leaf():
        with closing(wire.connect()) as connection:
            connection.connect()
            return connection.sock.getpeercert(binary_form=True)

    first = leaf()
    assert leaf() == first
    monkeypatch.setattr(authority, "_RENEWAL_MARGIN", timedelta(days=91))
    assert leaf() != first
