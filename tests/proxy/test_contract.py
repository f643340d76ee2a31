"""What kubeshim takes from mitmproxy's internals. When a new release changes one, this names it."""

import ast
import inspect
import pkgutil
from pathlib import Path

import pytest

import kubeshim

# mitmproxy imports an LDAP library that uses names which are deprecated.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

PACKAGE = Path(kubeshim.__file__).parent
PUBLISHED = {f"mitmproxy{name}" for name in ("", ".addonmanager", ".connection", ".exceptions", ".http", ".tls")}

# Functions and classes that are called or overridden, with the parameters that kubeshim relies on.
SIGNATURES = {
    "mitmproxy.addonmanager:AddonManager.trigger_event": "self event",
    "mitmproxy.addons.proxyserver:Proxyserver.listen_addrs": "self",
    "mitmproxy.addons.tlsconfig:TlsConfig.get_cert": "self conn_context",
    "mitmproxy.addons.tlsconfig:TlsConfig.running": "self",
    "mitmproxy.hooks:UpdateHook": "flows",
    "mitmproxy.http:MessageData.__post_init__": "self",
    "mitmproxy.proxy.commands:CloseConnection": "connection",
    "mitmproxy.proxy.commands:CloseTcpConnection": "connection half_close",
    "mitmproxy.proxy.commands:SendData": "connection data",
    "mitmproxy.proxy.commands:StartHook.args": "self",
    "mitmproxy.proxy.context:Context.fork": "self",
    "mitmproxy.proxy.events:ConnectionClosed": "connection",
    "mitmproxy.proxy.events:DataReceived": "connection data",
    "mitmproxy.proxy.events:MessageInjected": "flow message",
    "mitmproxy.proxy.layer:Layer.handle_event": "self event",
    "mitmproxy.proxy.layer:NextLayer.data_client": "self",
    "mitmproxy.proxy.layers.http:Http1Server.mark_done": "self request response",
    "mitmproxy.proxy.layers.http:Http1Server.read_body": "self event",
    "mitmproxy.proxy.layers.http:HttpLayer": "context mode",
    "mitmproxy.proxy.layers.http:HttpLayer._handle_event": "self event",
    "mitmproxy.proxy.layers.http:HttpLayer.event_to_child": "self child event",
    "mitmproxy.proxy.layers.http:HttpLayer.make_stream": "self stream_id",
    "mitmproxy.proxy.layers.http:HttpStream": "context stream_id",
    "mitmproxy.proxy.layers.http:HttpStream.handle_connect_regular": "self",
    "mitmproxy.proxy.layers.http:HttpStream.start_request_stream": "self",
    "mitmproxy.proxy.layers.http:HttpStream.state_consume_request_body": "self event",
    "mitmproxy.proxy.layers.http:HttpStream.state_wait_for_request_headers": "self event",
    "mitmproxy.proxy.layers.http:ResponseEndOfMessage": "stream_id",
    "mitmproxy.proxy.layers.modes:TransparentProxy": "context",
    "mitmproxy.proxy.layers:ClientTLSLayer": "context",
    "mitmproxy.proxy.mode_servers:ProxyConnectionHandler.server_event": "self event",
    "mitmproxy.proxy.mode_specs:ProxyMode.parse": "spec",
    "h11._readers:ChunkedReader.__call__": "self buf",
    "h11._receivebuffer:ReceiveBuffer.maybe_extract_lines": "self",
}

# Attributes that a constructor sets, and that kubeshim reads or replaces.
ATTRIBUTES = {
    "mitmproxy.addons.proxyserver:Proxyserver": "connections",
    "mitmproxy.proxy.layers.http:Http1Server": "stream_id",
    "mitmproxy.proxy.layers.http._http1:Http1Connection": "buf",
    "mitmproxy.proxy.layers.http:HttpLayer": "connections streams",
    "mitmproxy.proxy.layers.http:HttpStream": "client_state stream_id",
    "mitmproxy.proxy.server:ConnectionHandler": "timeout_watchdog transports",
    "mitmproxy.proxy.server:TimeoutWatchdog": "timeout",
}


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_signature_is_unchanged(name):
    found = pkgutil.resolve_name(name)
    if inspect.isclass(found):
        parameters = list(inspect.signature(found.__init__).parameters)[1:]
    else:
        parameters = list(inspect.signature(found).parameters)
    assert parameters == SIGNATURES[name].split()


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_the_attributes_are_still_set(name):
    assert set(ATTRIBUTES[name].split()) <= set(pkgutil.resolve_name(name).__init__.__code__.co_names)


def test_only_one_package_imports_internals():
    importers = set()
    for file in PACKAGE.rglob("*.py"):
        imported = {node.module for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.ImportFrom)}
        if any(name.startswith(("mitmproxy", "h11._")) for name in imported - PUBLISHED - {None}):
            importers.add(file.parent.relative_to(PACKAGE).as_posix())
    assert importers == {"proxy/internals"}


def test_loading_the_addon_patches_nothing_in_mitmproxy():
    from h11 import _readers, _receivebuffer
    from mitmproxy.proxy.layers.http import _http1

    import kubeshim.proxy.stock  # noqa: F401

    assert (_http1.ChunkedReader, _http1.ReceiveBuffer) == (_readers.ChunkedReader, _receivebuffer.ReceiveBuffer)
