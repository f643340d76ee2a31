"""Every use of what mitmproxy does not publish. tests/proxy/test_contract.py names what a new release has changed.

mitmproxy's layers do no I/O: they turn events into commands. kubeshim uses them towards the client, for proxy
requests, TLS and HTTP/1. `layers` hands a request over to a coroutine, which answers it through `downstream`.
A `host` runs those layers: `session` in the embedded server, or `stock_host` in mitmproxy itself, which also gets
to see each request, through `shown_flows`.
"""
