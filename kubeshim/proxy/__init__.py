"""The side that faces clients, and the only importer of mitmproxy.

- `addon` takes the requests that are for an apiserver, and learns from `handshakes` whose they are.
- `relay` is the path of one such request, top to bottom. `delivery` takes its answer back to the client.
- `server` opens the listeners, and `embedded` runs the addon behind them, with `other_hosts` as its HTTP proxy.
- `stock` sets the addon up in mitmdump and mitmweb.
- `budget` and `connections` limit what clients can hold, and `local_users` who gets a company proxy's login.
- `internals` holds every use of what mitmproxy does not publish.
"""
