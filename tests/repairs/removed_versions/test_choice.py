"""Where a call goes, on servers that the lab cannot start: one of 1.26 to 1.28, and one that sheds load."""

import asyncio

from multidict import CIMultiDict

from kubeshim.api.discovery import Discovery
from kubeshim.api.documents import encode
from kubeshim.api.http import JSON, Request, Response
from kubeshim.config.settings import Settings
from kubeshim.pipeline import Exchange, Pipeline
from kubeshim.repairs.removed_versions import translate

GROUP = "/apis/flowcontrol.apiserver.k8s.io"


class Server:
    """Serves flow schemas in the given versions, and says in each list which path it came from."""

    def __init__(self, *versions):
        self.versions = versions
        self.discovery = Discovery()
        self.busy = False

    async def send(self, request, stream=False):
        if not request.path.endswith("/flowschemas"):
            return self._answer(request, {"resources": [{"name": "flowschemas"}]}, 429 if self.busy else 200)
        return self._answer(request, {"metadata": {"from": request.path}, "items": []}, 200)

    def _answer(self, request, document, code):
        if code == 200 and request.path.removeprefix(f"{GROUP}/").partition("/")[0] not in self.versions:
            code, document = 404, {}
        return Response(code=code, headers=CIMultiDict({"Content-Type": JSON}), body=encode(document))

    def source(self):
        request = Request(method="GET", path=f"{GROUP}/v1beta1/flowschemas", headers=CIMultiDict())
        answer = asyncio.run(Exchange(Pipeline(Settings()), request, self).answer())
        return answer.json()["metadata"]["from"].split("/")[3] if answer.ok else answer.code


def test_the_successor_is_one_that_the_server_has():
    assert Server("v1beta1", "v1").source() == "v1beta1"
    assert Server("v1beta3", "v1").source() == "v1"
    assert Server().source() == 404


def test_an_upgrade_that_removes_the_interim_successor_is_followed():
    server = Server("v1beta3")
    assert server.source() == "v1beta3"
    server.versions = ("v1",)
    assert server.source() == "v1"


def test_a_failed_look_up_does_not_end_the_translation(monkeypatch):
    monkeypatch.setattr(translate, "DISCOVERY_SECONDS", 1e-9)
    server = Server("v1")
    assert server.source() == "v1"
    server.busy = True
    assert server.source() == "v1"
