"""kubeshim's side of the import hook: the copy that scripts import, and the socket on which it asks kubeshim."""

import asyncio
import os
from collections.abc import Collection
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec

from kubeshim import files, hook
from kubeshim.api.documents import Object, encode
from kubeshim.call import Note
from kubeshim.catalog import REPAIRS, enabled_repairs
from kubeshim.config.settings import Settings
from kubeshim.errors import UserError
from kubeshim.hook.channel import SOCKET, socket_path
from kubeshim.hook.sitecustomize import PACKAGE
from kubeshim.launch.script_routes import RouteQuestion, ScriptRoutes
from kubeshim.pipeline import Pipeline

_SOURCE = Path(hook.__file__).parent
# A question may hold a whole bundle of authorities.
_LONGEST_QUESTION = 4 << 20


class _HookNote(msgspec.Struct, tag="note"):
    job: str
    detail: str
    outcome: Literal["repaired", "reported"]


def install(private: Path, settings: Settings) -> Path:
    """Copy the hook, with the jobs that are on, and return the entry for PYTHONPATH."""
    enabled = enabled_repairs(settings, settings.client(""), None)
    entry = private / "hook"
    for source in _SOURCE.rglob("*.py"):
        copy = entry / PACKAGE / source.relative_to(_SOURCE)
        if source.name == "sitecustomize.py":
            copy = entry / source.name
        if _is_off(source, enabled):
            copy.unlink(missing_ok=True)
            continue
        for folder in entry, entry / PACKAGE, copy.parent:
            folder.mkdir(0o700, exist_ok=True)
        files.write(copy, source.read_bytes())
    return entry


async def listen(private: Path, pipeline: Pipeline, routes: ScriptRoutes) -> asyncio.Server:
    """Whoever can reach this socket can read the kubeconfig beside it, so a question grants nothing new."""
    serve = partial(_serve, pipeline, routes)
    with socket_path(str(private)) as path:
        # The path holds only inside this block, so asyncio must not try to remove it later.
        server = await asyncio.start_unix_server(serve, path, limit=_LONGEST_QUESTION, cleanup_socket=False)
    os.chmod(private / SOCKET, 0o600)
    return server


def _is_off(source: Path, enabled: Collection[str]) -> bool:
    return source.parent.name == "jobs" and source.stem != "__init__" and source.stem.replace("_", "-") not in enabled


async def _serve(
    pipeline: Pipeline, routes: ScriptRoutes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with closing(writer), suppress(OSError):
        try:
            question = msgspec.json.decode(await reader.readline(), type=RouteQuestion | _HookNote)
            answer = await _answer(question, pipeline, routes)
        except UserError as error:
            answer = {"error": str(error)}
        except ValueError, msgspec.DecodeError:
            answer = {"error": "kubeshim cannot read the client's settings"}
        writer.write(encode(answer) + b"\n")
        await writer.drain()


async def _answer(question: RouteQuestion | _HookNote, pipeline: Pipeline, routes: ScriptRoutes) -> Object:
    if isinstance(question, RouteQuestion):
        return {"url": await routes.url_for(question)}
    if question.job in REPAIRS:
        pipeline.hooked(Note(question.job, question.detail, question.outcome))
    return {}
