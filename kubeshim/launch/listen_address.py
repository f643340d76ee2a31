"""Where a listener is."""

from typing import NamedTuple, Self
from urllib.parse import urlsplit

_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class ListenAddress(NamedTuple):
    host: str = "127.0.0.1"
    # 0 asks for a free one.
    port: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read HOST:PORT or [IPV6]:PORT. Without a host it is loopback: listening further has to be asked for."""
        if text.isdigit():
            text = f":{text}"
        parts = urlsplit(f"//{text}")
        if parts.port is None or parts.path or parts.query or parts.username:
            raise ValueError(text)
        return cls(parts.hostname or cls().host, parts.port)

    def url(self, scheme: str) -> str:
        """Return the URL by which a client on this machine reaches it."""
        host = _WILDCARDS.get(self.host, self.host)
        if ":" in host:
            host = f"[{host}]"
        return f"{scheme}://{host}:{self.port}"
