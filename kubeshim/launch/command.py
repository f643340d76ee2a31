"""Running the user's command so that it, and whoever started kubeshim, can hardly tell that kubeshim is between them.

The command shares kubeshim's process group, so the terminal and job control treat it as usual. A signal to that group,
such as Ctrl-C, therefore reaches it already, and only a signal to kubeshim alone is passed on.
"""

import asyncio
import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

from kubeshim.errors import UserError

_PASSED_ON = (
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
)


class CannotRun(UserError):
    def __init__(self, program: str, error: OSError) -> None:
        # The statuses are those of a shell.
        if isinstance(error, FileNotFoundError):
            cause = "command not found"
            self.exit_status = 127
        else:
            cause = str(error.strerror)
            self.exit_status = 126
        super().__init__(f"cannot run {program!r}: {cause}")


class Command:
    """Create it before anything that needs cleaning up: until `run`, a signal cancels the creating task."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments = arguments
        self._task = asyncio.current_task()
        self._process: subprocess.Popen[bytes] | None = None
        self._group_signals = _GroupSignals()
        self._file_limits = allow_many_connections()
        self.interrupted_by = 0
        # With SIGCHLD ignored, as it may be inherited, the system would throw the command's exit status away.
        self._on_child_exit = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # An ignored signal, as under nohup, stays ignored until the command has started and inherited that.
        self._catch([number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN])

    async def run(self, environment: Mapping[str, str]) -> int:
        """Return the exit status, or minus the signal that killed the command."""
        with self._group_signals:
            try:
                self._process = self._start(environment)
            except OSError as error:
                raise CannotRun(self._arguments[0], error) from error
            self._catch(_PASSED_ON)
            return await asyncio.to_thread(self._process.wait)

    def _start(self, environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
        def start(words: Sequence[str]) -> subprocess.Popen[bytes]:
            # Descriptors that kubeshim inherited are the command's. Python's own close by themselves.
            return subprocess.Popen(words, env=environment, close_fds=False, preexec_fn=self._restore_inherited)

        try:
            return start(self._arguments)
        except OSError as error:
            if error.errno != errno.ENOEXEC or not (script := shutil.which(self._arguments[0])):
                raise
            # To a shell, and to env, a file with no #! line is a shell script.
            return start(["/bin/sh", script, *self._arguments[1:]])

    def _restore_inherited(self) -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, self._file_limits)
        signal.signal(signal.SIGCHLD, self._on_child_exit)

    def _catch(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            asyncio.get_running_loop().add_signal_handler(number, self._pass_on, number)

    def _pass_on(self, number: int) -> None:
        if self._process is None:
            self.interrupted_by = number
            if self._task:
                self._task.cancel()
        elif self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                was_sent_to_group = self._group_signals.was_sent_to_group(number)
                if not was_sent_to_group or os.getpgid(self._process.pid) != os.getpgrp():
                    os.kill(self._process.pid, number)


class _GroupSignals:
    """Tells whether a signal was sent to the whole process group, which the signal itself does not say.

    It keeps an idle `cat` in the group. If a signal has killed that process too, the group got it.
    """

    def __init__(self) -> None:
        self._cat: subprocess.Popen[bytes] | None = None
        # The signals that have killed a cat. Two that arrive together may be handled in either order.
        self._received: list[int] = []

    def __enter__(self) -> None:
        self._start_cat()

    def __exit__(self, *_: object) -> None:
        if self._cat:
            self._cat.kill()
            self._cat.communicate()

    def was_sent_to_group(self, number: int) -> bool:
        if self._cat and not _is_alive(self._cat):
            self._cat.communicate()
            self._received.append(-self._cat.returncode)
            self._start_cat()
        if number not in self._received:
            return False
        self._received.remove(number)
        return True

    def _start_cat(self) -> None:
        # Without a cat, as in some containers, every signal is passed on.
        self._cat = None
        with suppress(OSError):
            self._cat = subprocess.Popen(
                ["cat"], bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, preexec_fn=_reset_signals
            )
            if sys.platform == "linux":
                resource.prlimit(self._cat.pid, resource.RLIMIT_CORE, (0, 0))


def _reset_signals() -> None:
    """Each signal has to kill the cat, also one that was inherited as ignored, as SIGINT is in a background job."""
    for number in _PASSED_ON:
        signal.signal(number, signal.SIG_DFL)


def _is_alive(cat: subprocess.Popen[bytes]) -> bool:
    """Ask for an echo. Unlike `poll`, that also tells of a fatal signal that is still on its way."""
    assert cat.stdin and cat.stdout
    cat.send_signal(signal.SIGCONT)
    with suppress(BrokenPipeError):
        cat.stdin.write(b".")
    return bool(cat.stdout.read(1))


def allow_many_connections() -> tuple[int, int]:
    """Each watch takes two descriptors, and the usual soft limit is 1,024. Return the limits as they were."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = hard
    if hard == resource.RLIM_INFINITY:
        wanted = max(soft, 65536)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return soft, hard


def exit_like_command(status: int) -> int:
    """Die of the command's signal, if it died of one: a shell stops a loop only for a child that Ctrl-C killed."""
    if status >= 0:
        return status
    with suppress(OSError):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(-status, signal.SIG_DFL)
    signal.raise_signal(-status)
    # The first process of a container cannot kill itself.
    return 128 - status
