"""Talks to kubeshim: one line of JSON each way, over a socket in the folder that only kubeshim's user can enter."""

import errno
import json
import os
import socket
from contextlib import closing, contextmanager

FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
SOCKET = "hook.sock"

_LONGEST_SOCKET_PATH = 100
_SECONDS = 60

_notes_sent = set()


class Gone(IOError):
    """kubeshim does not answer. Going round it would switch its repairs off behind the script's back."""


def applied(job, detail):
    """Have the summary show that a job did something. Only the first call in a process costs anything."""
    _note(job, detail, "repaired")


def report(job, detail):
    """Have kubeshim warn the user."""
    _note(job, detail, "reported")


def ask(message):
    try:
        with closing(socket.socket(socket.AF_UNIX)) as connection:
            connection.settimeout(_SECONDS)
            with socket_path(FOLDER) as path:
                connection.connect(path)
            connection.sendall(json.dumps(message).encode("ascii") + b"\n")
            with closing(connection.makefile("rb")) as answers:
                return json.loads(answers.readline().decode("utf-8"))
    except (EnvironmentError, ValueError) as error:
        if getattr(error, "errno", None) == errno.EACCES:
            raise
        raise Gone("kubeshim does not answer in %s (%s); start it again, or drop its PYTHONPATH" % (FOLDER, error))


@contextmanager
def socket_path(folder):
    """Yield a path to the socket that is short enough to bind or connect to."""
    path = os.path.join(folder, SOCKET)
    if len(path) <= _LONGEST_SOCKET_PATH:
        yield path
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield "/proc/self/fd/%d/%s" % (descriptor, SOCKET)
    finally:
        os.close(descriptor)


def _note(job, detail, outcome):
    if (job, detail) in _notes_sent:
        return
    _notes_sent.add((job, detail))
    try:
        ask({"type": "note", "job": job, "detail": detail, "outcome": outcome})
    except EnvironmentError:
        # There is nobody to tell.
        pass
