"""The private folder. A run has a temporary one; `serve` keeps one, and finds it again after a restart.

kubeconfig, trust.crt   what clients load
state.json              see State
keys/                   client keys that kubeshim is handed while it runs
plugin.py, hook/        copies from kubeshim.launch.bootstrap
"""

import fcntl
import hashlib
import itertools
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

import msgspec

from kubeshim.api.documents import Object, encode
from kubeshim.errors import UserError
from kubeshim.kubeconfig.loader import locate
from kubeshim.launch import files

_BOOTSTRAP = Path(__file__).with_name("bootstrap")


class State(msgspec.Struct):
    """What the bootstrap programs, and a later `serve`, need to know."""

    # The real cluster behind each of kubeshim's URLs, in the words of a kubeconfig.
    routes: dict[str, Object] = {}
    # The variables that lead to kubeshim, and the values that they took the place of.
    exported: dict[str, str] = {}
    replaced: dict[str, str] = {}
    # For `serve` alone: the files behind the generated kubeconfig, and each listener's port.
    sources: str = ""
    ports: dict[str, int] = {}

    @classmethod
    def read(cls, folder: Path) -> Self:
        with suppress(OSError, msgspec.DecodeError):
            # A kubeconfig may lie in a folder such as /tmp, where anyone could put a state.json beside it.
            if (folder / "state.json").lstat().st_uid == os.geteuid():
                return msgspec.json.decode((folder / "state.json").read_bytes(), type=cls)
        return cls()

    def write(self, folder: Path) -> None:
        files.write(folder / "state.json", encode(self))


@contextmanager
def temporary() -> Iterator[Path]:
    with _explained("a temporary folder"):
        folder = tempfile.TemporaryDirectory(prefix="kubeshim-", ignore_cleanup_errors=True)
    with folder as name:
        yield _furnished(Path(name))


@contextmanager
def kept(home: Path, purpose: str) -> Iterator[Path]:
    """Yield the first folder for this purpose that no running `serve` holds."""
    for number in itertools.count(1):
        with ExitStack() as stack:
            try:
                folder = stack.enter_context(locked(home / f"{name_for(purpose)}-{number}", fcntl.LOCK_NB))
            except BlockingIOError:
                continue
            yield _furnished(folder)
            return


@contextmanager
def locked(folder: Path, flags: int = 0) -> Iterator[Path]:
    """Yield a private folder, created if need be, while no other kubeshim holds it."""
    with _explained(f"the folder {folder}", "; choose another --state-dir"):
        for each in (folder.parent, folder):
            each.mkdir(0o700, parents=True, exist_ok=True)
        if folder.lstat().st_uid != os.geteuid():
            raise PermissionError(0, "it belongs to another user")
        folder.chmod(0o700)
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
        yield folder.absolute()
    finally:
        os.close(descriptor)


def name_for(purpose: str) -> str:
    return hashlib.sha256(os.fsencode(purpose)).hexdigest()[:12]


def before_serve(paths: str | None, environ: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Return the kubeconfig paths and the variables as they were before a shell took in the exports of a `serve`.

    Otherwise a `serve` restarted in that shell would have itself as its cluster and as its proxy.
    """
    restored = dict(environ)
    for file in locate(None, environ):
        if (state := State.read(file.parent)).sources:
            restored = undo_exports(state, restored)
    sources = [_sources_of(file) for file in locate(paths, environ)]
    return os.pathsep.join(sources), restored


def undo_exports(state: State, environ: Mapping[str, str]) -> dict[str, str]:
    ours = {name for name, value in state.exported.items() if environ.get(name) == value}
    kept = {name: value for name, value in environ.items() if name not in ours}
    return kept | {name: value for name, value in state.replaced.items() if name in ours}


def _sources_of(file: Path) -> str:
    return (file.name == "kubeconfig" and State.read(file.parent).sources) or str(file)


def _furnished(folder: Path) -> Path:
    with _explained(f"the folder {folder}"):
        for name in ("keys", "hook"):
            (folder / name).mkdir(0o700, exist_ok=True)
    for copy in (folder / "plugin.py", folder / "hook" / "sitecustomize.py"):
        files.write(copy, (_BOOTSTRAP / copy.name).read_bytes())
    return folder


@contextmanager
def _explained(what: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot create {what}: {error.strerror}{advice}") from error
