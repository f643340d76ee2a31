"""Child processes that cannot outlive this one."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from kubeshim.errors import UserError

Command = Sequence[str | Path]

KUBESHIM = (sys.executable, "-m", "kubeshim")

# A watcher in the child's process group blocks on a pipe that only this process writes to. However this process
# ends, the kernel closes the pipe, and the watcher kills the group.
TETHER = '( (trap "" HUP INT TERM; read _ </dev/fd/{pipe}; kill -KILL 0) >/dev/null 2>&1 & ); exec "$@"'


@contextmanager
def tethered(command: Command, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Start a command as Popen does. It and its descendants are killed when the block, or this process, ends."""
    watched, held = os.pipe()
    with open(watched), open(held, "w"):
        shell = ["/bin/sh", "-c", TETHER.format(pipe=watched), "sh", *command]
        options.setdefault("stdin", subprocess.DEVNULL)
        with subprocess.Popen(shell, pass_fds=[watched], start_new_session=True, **options) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def finish(command: Command, **options: Any) -> subprocess.CompletedProcess[str]:
    """Run a tethered command to its end, and capture what it prints."""
    with tethered(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
        stdout, stderr = (stream.decode(errors="replace") for stream in process.communicate())
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def output_of(purpose: str, command: Command, **options: Any) -> str:
    result = finish(command, **options)
    if result.returncode:
        raise UserError(f"could not {purpose}: {' '.join(result.stderr.split())[-600:]}")
    return result.stdout


def clean_environment(**additions: str) -> Mapping[str, str]:
    """The environment, without what would send a child's traffic anywhere but where it is told."""
    unwanted = ("KUBECONFIG", "KUBESHIM_", "KUBERNETES_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
    return {name: value for name, value in os.environ.items() if not name.upper().startswith(unwanted)} | additions
