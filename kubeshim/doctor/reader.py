"""The doctor's only way to the cluster. It can send nothing but a GET."""

import asyncio
from collections.abc import Mapping

from cryptography.hazmat.primitives.serialization import Encoding

from kubeshim import __version__
from kubeshim.api.documents import dig
from kubeshim.api.http import JSON, Headers, Request, Response
from kubeshim.api.status import failure
from kubeshim.doctor.credentials import Credentials
from kubeshim.errors import Refusal
from kubeshim.kubeconfig.cluster import Cluster
from kubeshim.upstream.client import ApiserverClient
from kubeshim.upstream.identity import Identity
from kubeshim.upstream.pool import Pool
from kubeshim.upstream.routes import Apiserver, Routes

# The code of an answer that never came.
NO_ANSWER = 599

_AT_ONCE = 6


class ApiReader:
    def __init__(self, cluster: Cluster, environ: Mapping[str, str]) -> None:
        self._apiserver = Apiserver(cluster, Routes(environ))
        self._pool = Pool()
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self.use(Credentials())

    def use(self, credentials: Credentials) -> None:
        self._identity = Identity(self._apiserver)
        if pair := credentials.pair:
            self._identity = Identity(self._apiserver, pair.chain[0].public_bytes(Encoding.DER), pair=pair)
        usual = ("Accept", JSON), ("User-Agent", f"kubeshim-doctor/{__version__}")
        self._headers = Headers([*usual, *credentials.headers])

    async def get(self, path: str, query: str = "", seconds: float = 15) -> Response:
        request = Request(method="GET", path=path, query=query, headers=self._headers)
        try:
            async with self._slots, asyncio.timeout(seconds):
                return await ApiserverClient(self._pool, self._identity, self._apiserver.proxy).send(request)
        except TimeoutError:
            message = f"the apiserver at {self._apiserver.authority} gave no answer in {seconds} seconds"
            return failure(NO_ANSWER, message)
        except Refusal as refusal:
            return failure(NO_ANSWER, str(refusal))

    async def aclose(self) -> None:
        self._pool.close()


def why(answer: Response) -> str:
    """Say why an answer is not the document that was asked for."""
    message = dig(answer.json(), "message")
    if answer.code == NO_ANSWER:
        return str(message).removeprefix("kubeshim: ")
    if message:
        return f"the server answered {answer.code}: {message}"
    return f"the server answered {answer.code}, and not with the expected JSON"
