"""The one way to a server, for a first attempt, a resend and a look-up alike.

- `client` is the apiserver as one caller reaches it: `routes` says which apiserver, and `identity` as whom.
- `pool` opens a `connection` or reuses one that it kept for that identity, and `answer` is one request on it.
- `company_proxy`, `tls` and `http1` are the protocols, over `sockets`.
"""
