"""One module a repair. No sockets, and no mitmproxy."""
