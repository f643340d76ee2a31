"""The private folder. A run has a temporary one; `serve` keeps one, and finds it again after a restart.

kubeconfig, kubeconfig-2, ...   one generated file for each of the user's
trust.crt                       kubeshim's CA
state.json                      see State
keys/                           client keys from credential plugins
plugin.py                       a copy of plugin_wrapper.py
hook/, hook.sock                a copy of kubeshim.hook, and its socket to kubeshim
"""

import fcntl
import hashlib
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

import msgspec

from kubeshim import files
from kubeshim.api.documents import Object, encode
from kubeshim.errors import UserError

_PLUGIN_WRAPPER = Path(__file__).with_name("plugin_wrapper.py")
_RUN_PREFIX = "kubeshim-run-"


class State(msgspec.Struct):
    """What the plugin wrapper, the hook and a later `serve` need to know."""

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
    with _creating("a temporary folder"):
        created = tempfile.TemporaryDirectory(prefix=_RUN_PREFIX, ignore_cleanup_errors=True)
    with created as name, _lock(Path(name)):
        _remove_abandoned(Path(name).parent)
        yield _prepared(Path(name))


def _remove_abandoned(parent: Path) -> None:
    """A killed run leaves its folder, with copies of credentials.

    A live run takes its lock before it writes plugin.py, so a folder that has that file and no lock is abandoned.
    """
    for folder in parent.glob(f"{_RUN_PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.geteuid() and (folder / "plugin.py").exists():
                with _lock(folder, fcntl.LOCK_NB):
                    shutil.rmtree(folder)


@contextmanager
def kept(home: Path, key: str) -> Iterator[Path]:
    """Yield the first folder of this key that no running `serve` holds."""
    for number in itertools.count(1):
        with ExitStack() as stack:
            try:
                folder = stack.enter_context(locked(home / f"{name_for(key)}-{number}", fcntl.LOCK_NB))
            except BlockingIOError:
                continue
            yield _prepared(folder)
            return


@contextmanager
def locked(folder: Path, flags: int = 0) -> Iterator[Path]:
    """Yield a private folder, created if need be, while no other kubeshim holds it."""
    with _creating(f"the folder {folder}", "; choose another --state-dir"):
        for each in (folder.parent, folder):
            each.mkdir(0o700, parents=True, exist_ok=True)
        if folder.lstat().st_uid != os.geteuid():
            raise PermissionError(0, "it belongs to another user")
        folder.chmod(0o700)
    with _lock(folder, flags):
        yield folder.absolute()


@contextmanager
def _lock(folder: Path, flags: int = 0) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
        yield
    finally:
        os.close(descriptor)


def kubeconfig_name(index: int) -> str:
    if index == 0:
        return "kubeconfig"
    return f"kubeconfig-{index + 1}"


def name_for(key: str) -> str:
    return hashlib.sha256(os.fsencode(key)).hexdigest()[:12]


def _prepared(folder: Path) -> Path:
    with _creating(f"the folder {folder}"):
        (folder / "keys").mkdir(0o700, exist_ok=True)
    files.write(folder / "plugin.py", _PLUGIN_WRAPPER.read_bytes())
    return folder


@contextmanager
def _creating(what: str, advice: str = "") -> Iterator[None]:
    """Turn an OSError into a message for the user."""
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot create {what}: {error.strerror}{advice}") from error
