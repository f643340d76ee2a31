"""Everything that touches a socket, and the only importer of mitmproxy.

- `addon` is the path of one request, as mitmproxy hooks. Every way in shares it.
- `relay` runs the repairs across those hooks, `bodies` filters a stream, and `messages` converts in both directions.
- `routes` says which apiserver an address means, and `chaining` which company proxy lies before it.
- `handshakes` and `identity` keep the identity rule. `lookups` sends kubeshim's own requests under that rule.
- `layers` adds to mitmproxy's HTTP layer the few things that no hook can do, with `cuts` for a stream's boundaries
  and `extras` for what mitmproxy cannot parse.
- `server` embeds the addon, with `sessions` and `sockets` for I/O, and `bystanders` for other hosts' traffic.
- `stock` sets it up inside mitmdump, mitmproxy and mitmweb.
"""
