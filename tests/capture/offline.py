"""Exchanges told to a recorder directly, for what a real server cannot be made to say."""

import json
import subprocess
from contextlib import closing, contextmanager

from multidict import CIMultiDict

from kubeshim.api.documents import encode
from kubeshim.api.http import JSON, Request, Response
from kubeshim.capture.recorder import Recorder
from kubeshim.capture.report.exchanges import exchanges_in
from kubeshim.capture.report.from_capture import findings_of
from kubeshim.capture.report.inputs import InputFile
from kubeshim.capture.report.reader import Reader
from kubeshim.config.settings import Settings
from kubeshim.lab.processes import KUBESHIM
from kubeshim.pipeline import Exchange, Pipeline

PODS = "/api/v1/namespaces/shop/pods"
SECRETS = "/api/v1/namespaces/shop/secrets"
WIDGET = "/apis/lab.test/v1/namespaces/shop/widgets/w"


class Traffic:
    def __init__(self, recorder):
        self._pipeline = Pipeline(Settings(), [recorder])

    def open(self, url, method="GET", body=b"", headers=(), agent="script/1"):
        path, _, query = url.partition("?")
        headers = CIMultiDict({"User-Agent": agent, "Content-Type": JSON, **dict(headers)})
        request = Request(method=method, path=path, query=query, headers=headers, body=as_bytes(body))
        return Exchange(self._pipeline, request, upstream=None)

    def call(self, url, *, answer=b"", code=200, answer_headers=(), chunks=None, notes=(), error="", **request):
        exchange = self.open(url, **request)
        headers = CIMultiDict({"Content-Type": JSON, **dict(answer_headers)})
        exchange.response = Response(code=code, headers=headers, body=as_bytes(answer), stream=chunks)
        for note in notes:
            exchange.note(note)
        for chunk in chunks or ():
            exchange.relayed(chunk)
        exchange.close(error)


@contextmanager
def recording(path, part_bytes=64 << 20):
    with closing(Recorder(path, part_bytes)) as recorder:
        yield Traffic(recorder)


def as_bytes(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


def records(path, kind="exchange"):
    whole_lines = path.read_bytes().split(b"\n")[:-1]
    return [record for record in map(json.loads, whole_lines) if record["type"] == kind]


def report(*arguments, **options):
    return subprocess.run([*KUBESHIM, "report", *arguments], capture_output=True, text=True, **options)


def findings(path, target=None):
    reader = Reader([InputFile(path)])
    return json.loads(encode(findings_of(exchanges_in(reader, most_events=0), reader, target)))
