"""The one way to a server, for a first attempt, a resend and a look-up alike.

- `client` is the apiserver as one caller reaches it: `routes` says which apiserver, and `identity` as whom.
- `pool` sends a request on a connection that is kept for that identity, and `connection` opens one.
- `company_proxy`, `tls` and `http1` are the protocols, over `sockets`.
"""
