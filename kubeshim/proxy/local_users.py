"""Only kubeshim's own user may go through a company proxy with its login."""

import ipaddress
import os
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from mitmproxy.connection import Client

from kubeshim.upstream.company_proxy import CompanyProxy
from kubeshim.upstream.sockets import HostPort


def as_lent_to(client: Client, proxy: CompanyProxy | None) -> CompanyProxy | None:
    """Any other client goes to the same proxy without a login, as it could by itself."""
    if proxy is None or proxy.user is None:
        return proxy
    if _owner_of(client.id, client.peername[:2], client.sockname[:2]) == os.geteuid():
        return proxy
    return CompanyProxy(proxy.scheme, proxy.address)


@lru_cache(maxsize=1024)
def _owner_of(client_id: str, source: HostPort, destination: HostPort) -> int | None:
    """Return the user who holds the client's end, if Linux lists it. The id keeps a reused port out of the cache."""
    ends = {(near, far) for near in _spellings(source) for far in _spellings(destination)}
    for table in "tcp", "tcp6":
        with suppress(OSError):
            for line in Path("/proc/net", table).read_text().splitlines()[1:]:
                _, near, far, _, _, _, _, user, _, inode, *_ = line.split()
                # A socket that its process has closed has no inode, and is listed as root's.
                if (near, far) in ends and inode != "0":
                    return int(user)
    return None


def _spellings(address: HostPort) -> list[str]:
    """The kernel writes an address as 32-bit words in hexadecimal. An IPv4 one may stand in either table."""
    ip = ipaddress.ip_address(address[0].removeprefix("::ffff:").partition("%")[0])
    forms = [ip.packed]
    if ip.version == 4:
        forms.append(ipaddress.IPv6Address(f"::ffff:{ip}").packed)
    words = ([int.from_bytes(form[at : at + 4], sys.byteorder) for at in range(0, len(form), 4)] for form in forms)
    return ["".join(f"{word:08X}" for word in each) + f":{address[1]:04X}" for each in words]
