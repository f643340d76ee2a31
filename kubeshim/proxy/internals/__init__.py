"""Every use of what mitmproxy does not publish. tests/proxy/test_contract.py names what a new release has changed.

mitmproxy's layers do no I/O: they turn events into commands. kubeshim uses them towards the client, for proxy
requests, TLS and HTTP/1. `layers` hands a request over to a coroutine, which answers it through `downstream`.
`session` and `stock_host` are the two things that can run those layers: the embedded server, and mitmproxy itself,
which also gets to see each request, through `shown_flows`.
"""
