"""Helm's release records: one Secret or ConfigMap for each revision, whose `release` key holds the manifest.

The value is JSON, compressed with gzip and written in base64. A Secret adds its own base64 to that.
"""

import gzip
import re
import zlib
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from hashlib import sha256
from urllib.parse import quote

from kubeshim.api.documents import Json, Object, dig, encode
from kubeshim.api.http import Request, Response
from kubeshim.api.limits import OverLimit, parse_limited
lazy from kubeshim.api.yaml_bodies import load_body

DRIVERS = ("secrets", "configmaps")
RECORD_PREFIX = "sh.helm.release.v1."
MAX_RELEASE_BYTES = 16 << 20
MAX_DOCUMENTS = 10_000
# Of the documents that have to be read. YAML is slow to read, and a small record can inflate to a great deal of it.
MAX_YAML_CHARACTERS = 512 << 10

# Helm puts this line between the documents of a manifest, which it has split in the same way.
_SEPARATOR = re.compile(r"(^---[ \t]*\r?\n)", re.MULTILINE)
_LABEL_VALUE = re.compile(r"[\w.-]{1,63}", re.ASCII)
# Go always sends a User-Agent, and old Node clients send none.
_NOT_HELM = re.compile(r"|(oc|okhttp|curl)/.*|.*/python")


def may_be_helm(request: Request, library: str) -> bool:
    """A program that embeds Helm may have any User-Agent, so every caller counts until it shows that it is not Helm."""
    if _NOT_HELM.fullmatch(request.headers.get("User-Agent", "")):
        return False
    if library:
        return library == "client-go"
    # Go's transport asks for one encoding or for none.
    return "," not in request.headers.get("Accept-Encoding", "")


class Release:
    """The content of one record."""

    def __init__(self, value: Json, driver: str) -> None:
        """Raise ValueError if the value is no release."""
        self._driver = driver
        try:
            if driver == "secrets":
                value = b64decode(value)
            inflater = zlib.decompressobj(wbits=31)
            text = inflater.decompress(b64decode(value), MAX_RELEASE_BYTES)
            if inflater.unconsumed_tail:
                raise OverLimit(f"a Helm release of over {MAX_RELEASE_BYTES >> 20} MiB is too large to be read")
        except (TypeError, zlib.error) as error:
            raise ValueError("not a Helm release") from error
        self._fields = parse_limited(text, "the Helm release")
        if not isinstance(self._fields, dict):
            raise ValueError("not a Helm release")

    def __getitem__(self, name: str) -> Json:
        return self._fields.get(name)

    def __setitem__(self, name: str, value: Json) -> None:
        self._fields[name] = value

    @property
    def manifest(self) -> str:
        return str(self["manifest"] or "")

    def value(self) -> str:
        value = b64encode(gzip.compress(encode(self._fields), compresslevel=6, mtime=0))
        if self._driver == "secrets":
            value = b64encode(value)
        return value.decode()


def release_in(record: Json, driver: str) -> Release | None:
    """Return None for what is no record of Helm's, or cannot be read."""
    if label(record, "owner") != "helm":
        return None
    try:
        return Release(dig(record, "data", "release"), driver)
    except ValueError, OverLimit:
        return None


def rendered_key(release: str) -> str:
    """Name the key under which kubeshim keeps what Helm wrote, beside a `release` that it has translated.

    The name holds a hash, so the copy no longer counts once someone else has changed the release.
    """
    return f"kubeshim-rendered-{sha256(release.encode()).hexdigest()[:16]}"


def restore_rendered(record: Object) -> None:
    """Turn a record back into what Helm wrote."""
    release = dig(record, "data", "release")
    if isinstance(release, str) and rendered_key(release) in record["data"]:
        record["data"]["release"] = record["data"].pop(rendered_key(release))


async def latest_record(
    look_up: Callable[[str], Awaitable[Response]], driver: str, namespace: str, name: str
) -> Object | None:
    """Return the record of a release's last revision, as Helm wrote it. None if the caller can see none."""
    if not _LABEL_VALUE.fullmatch(name) or not _LABEL_VALUE.fullmatch(namespace):
        return None
    selector = quote(f"owner=helm,name={name},status!=superseded", safe="")
    found = await look_up(f"/api/v1/namespaces/{namespace}/{driver}?labelSelector={selector}")
    records = [each for each in dig(found.json(), "items") or () if label(each, "version").isdecimal()]
    if not records:
        return None
    record: Object = max(records, key=lambda each: int(label(each, "version")))
    restore_rendered(record)
    return record


def label(record: Object, name: str) -> str:
    return str(dig(record, "metadata", "labels", name) or "")


def pieces(manifest: str) -> list[str]:
    """Split a manifest into its documents and the lines between them. Joined, they are the manifest again."""
    if manifest.count("\n---") > MAX_DOCUMENTS:
        raise OverLimit(f"a Helm manifest of over {MAX_DOCUMENTS:,} documents is too large to be read")
    return _SEPARATOR.split(manifest)


def check_size(texts: Sequence[str], kinds: Iterable[str]) -> None:
    """Raise OverLimit if these manifests have too much YAML for objects of these kinds."""
    wanted = (piece for piece in pieces("\n---\n".join(texts)) if _may_hold(piece, kinds))
    if sum(map(len, wanted)) > MAX_YAML_CHARACTERS:
        raise OverLimit(f"over {MAX_YAML_CHARACTERS >> 10} KiB of a Helm manifest would have to be read")


def _may_hold(piece: str, kinds: Iterable[str]) -> bool:
    # After an anchor, an alias or a tag, or in a block, any kind may follow.
    return bool(re.search(rf"""kind["']?\s*:\s*([&*!|>#]|["']?({"|".join(kinds)})\b)""", piece))


def read_piece(piece: str, *kinds: str) -> Json:
    """Return a piece's document, or None for one that cannot hold any of these kinds."""
    if not _may_hold(piece, kinds):
        return None
    return load_body(piece.encode())


def objects_in(document: Json) -> Iterator[Object]:
    """Yield a document, or the items of a list."""
    if isinstance(dig(document, "items"), list):
        for item in document["items"]:
            yield from objects_in(item)
    elif all(isinstance(dig(document, *path), str) for path in (["apiVersion"], ["kind"], ["metadata", "name"])):
        yield document
