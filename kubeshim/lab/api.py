"""Plain HTTP calls to an apiserver, or to anything that stands in front of one."""

import http.client
import json
import ssl
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from kubeshim.lab.certificates import Certificate
from kubeshim.lab.waiting import wait_for

JSON = "application/json"
MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
JSON_PATCH = "application/json-patch+json"
APPLY = "application/apply-patch+yaml"

Headers = Mapping[str, str]


@dataclass(frozen=True)
class Answer:
    code: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    def ok(self) -> Any:
        """The JSON of an answer that must be a success."""
        if self.code >= 300:
            raise RuntimeError(f"the server answered {self.code}: {self.body.decode(errors='replace')}")
        return self.json


@dataclass(frozen=True)
class Api:
    url: str
    ca: Path
    token: str | None = None
    certificate: Certificate | None = None
    user_agent: str = "kubeshim-lab"

    def as_user(self, token: str | None = None, certificate: Certificate | None = None) -> Self:
        """The same server with other credentials, or with none."""
        return replace(self, token=token, certificate=certificate)

    def as_client(self, release: str) -> Self:
        """The same server and credentials, with the User-Agent of that release of the Python client."""
        generator = "OpenAPI-Generator"
        if int(release.split(".")[0]) <= 10:
            generator = "Swagger-Codegen"
        return replace(self, user_agent=f"{generator}/{release}/python")

    def connect(self) -> http.client.HTTPConnection:
        url = urlsplit(self.url)
        if url.scheme == "http":
            return http.client.HTTPConnection(url.netloc, timeout=120)
        tls = ssl.create_default_context(cafile=self.ca)
        if self.certificate:
            tls.load_cert_chain(*self.certificate)
        return http.client.HTTPSConnection(url.netloc, timeout=120, context=tls)

    def send(
        self,
        connection: http.client.HTTPConnection,
        method: str,
        path: str,
        body: Any = None,
        content_type: str | None = JSON,
        headers: Headers | None = None,
    ) -> http.client.HTTPResponse:
        """Send one request on an open connection. A body of bytes goes as it is, and any other as JSON."""
        usual = {}
        if self.user_agent:
            usual["User-Agent"] = self.user_agent
        if self.token:
            usual["Authorization"] = f"Bearer {self.token}"
        if body is not None and content_type:
            usual["Content-Type"] = content_type
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        connection.request(method, urlsplit(self.url).path + path, body, {**usual, **(headers or {})})
        return connection.getresponse()

    def request(
        self, method: str, path: str, body: Any = None, content_type: str | None = JSON, headers: Headers | None = None
    ) -> Answer:
        with closing(self.connect()) as connection:
            response = self.send(connection, method, path, body, content_type, headers)
            return Answer(response.status, response.headers, response.read())

    @contextmanager
    def stream(self, path: str, headers: Headers | None = None) -> Iterator[http.client.HTTPResponse]:
        """An answer that is still arriving. Iterate over it for the lines of a watch or a log."""
        with closing(self.connect()) as connection, self.send(connection, "GET", path, headers=headers) as response:
            yield response

    def get(self, path: str) -> Any:
        return self.request("GET", path).ok()

    def create(self, path: str, body: Any) -> Any:
        return self.request("POST", path, body).ok()

    def replace(self, path: str, body: Any) -> Any:
        return self.request("PUT", path, body).ok()

    def patch(self, path: str, body: Any, content_type: str = MERGE) -> Any:
        return self.request("PATCH", path, body, content_type).ok()

    def delete(self, path: str) -> Any:
        return self.request("DELETE", path).ok()

    def install_crd(
        self, kind: str, group: str = "lab.test", *, status: bool = False, schema: Any = None, scope: str = "Namespaced"
    ) -> None:
        """Serve `<kind>s` at `<group>/v1`, unless that CRD exists, and wait until discovery lists it."""
        plural = f"{kind.lower()}s"
        version = {
            "name": "v1",
            "served": True,
            "storage": True,
            "schema": {"openAPIV3Schema": schema or {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            "subresources": {},
        }
        if status:
            version["subresources"] = {"status": {}}
        spec = {"group": group, "scope": scope, "names": {"plural": plural, "kind": kind}, "versions": [version]}
        crd = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
        answer = self.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
        if answer.code != 409:
            answer.ok()
        self.wait_until_served(f"{group}/v1", plural)

    def wait_until_served(self, group_version: str, plural: str) -> None:
        def listed() -> bool:
            answer = self.request("GET", f"/apis/{group_version}")
            return answer.code == 200 and any(entry["name"] == plural for entry in answer.json["resources"])

        wait_for(listed, f"{plural} in {group_version}")


def at(namespace: str, tail: str, group_version: str = "v1") -> str:
    """The path of something in a namespace, such as `at("default", "deployments/web", "apps/v1")`."""
    root = f"/apis/{group_version}"
    if group_version == "v1":
        root = "/api/v1"
    return f"{root}/namespaces/{namespace}/{tail}"
