"""The client release of a Go or Node program. Its User-Agent does not tell, and its files do. Nothing is run."""

import mmap
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kubeshim.api.documents import dig, parse
from kubeshim.clients.profile import Profile
from kubeshim.clients.shipped import shipped_release

# Go records each module in the executable, and on the next line any that replaced it: `go version -m` prints them.
_GO_API = b"\ndep\tk8s.io/api\t"
# The version of the replacement if there is one, and otherwise the module's own.
_GO_VERSION = re.compile(rb"(?:[^\n]*\n=>\t\S+\t|(?![^\n]*\n=>))v0\.(\d+)\.")
# These send what their user wrote, and not what their structs hold.
_COMMAND_LINE_TOOLS = ("kubectl", "oc")

_NODE_COMMANDS = ("node", "nodejs", "npm", "npx", "pnpm", "ts-node", "tsx", "yarn")
_NODE_MANIFEST = "node_modules/@kubernetes/client-node/package.json"
_NODE_SHEBANG = re.compile(rb"#![^\n]*\bnode\b")
_SCRIPT_SUFFIXES = (".js", ".cjs", ".mjs", ".ts")


class ProgramClient(NamedTuple):
    profile: Profile
    # Patterns for the User-Agents that the program sends. It may start others, which have clients of their own.
    user_agents: tuple[str, ...]


def client_of(words: Sequence[str]) -> ProgramClient | None:
    """Return None for any other command, and for a release that has no profile."""
    program = Path(shutil.which(words[0]) or words[0])
    # A file that cannot be read or mapped is for the command itself to complain about.
    with suppress(OSError, ValueError):
        if program.name in _NODE_COMMANDS:
            scripts = [Path(word) for word in words[1:] if word.endswith(_SCRIPT_SUFFIXES)]
            return _node_client(next(filter(Path.is_file, scripts), Path()))
        if program.suffix in _SCRIPT_SUFFIXES or program.is_dir():
            return _node_client(program)
        if program.is_file() and program.name not in _COMMAND_LINE_TOOLS:
            with program.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                if _NODE_SHEBANG.match(content[:200]):
                    return _node_client(program)
                return _go_client(program, content)
    return None


def _go_client(program: Path, content: mmap.mmap) -> ProgramClient | None:
    place = content.rfind(_GO_API)
    if place < 0:
        return None
    start = place + len(_GO_API)
    version = _GO_VERSION.match(content[start : start + 500])
    if version and (profile := shipped_release("client-go", f"1.{version[1].decode()}")):
        # Helm and its like have a User-Agent of their own, and send what their user wrote.
        return ProgramClient(profile, (f"{program.name}/* kubernetes/*",))
    return None


def _node_client(script: Path) -> ProgramClient | None:
    """Look where Node does: beside the script, and then in each folder above."""
    script = script.resolve()
    for folder in (script, *script.parents):
        manifest = folder / _NODE_MANIFEST
        if manifest.is_file():
            if profile := shipped_release("client-node", str(dig(parse(manifest.read_bytes()), "version"))):
                # Before 1.0 the client sends no User-Agent, and then that of its HTTP library.
                return ProgramClient(profile, ("", "node-fetch*"))
            return None
    return None
