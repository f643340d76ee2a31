"""Runs a credential plugin as it would have run without kubeshim. It is copied, and uses the standard library alone.

The generated kubeconfig calls `plugin.py DESCRIPTION ARGUMENT...`, where the description holds the command, the
folder of its kubeconfig and its install hint. The plugin gets its real cluster and the user's own variables. If it
returns a certificate, kubeshim gets the key: many plugins make a new one each time, so kubeshim could not ask again.
"""

import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

FOLDER = Path(__file__).resolve().parent
MOST_KEY_PAIRS = 256


def main(described: str, *arguments: str) -> int:
    command, origin, install_hint = json.loads(unquote(described))
    # Some clients run a plugin in the kubeconfig's folder.
    if Path.cwd() == FOLDER:
        os.chdir(origin)
    if os.sep in command and Path(origin, command).exists():
        command = os.path.join(origin, command)
    try:
        done = subprocess.run([command, *arguments], env=original_environment(), stdout=subprocess.PIPE)
    except OSError as error:
        print(f"cannot run the credential plugin {command}: {error.strerror}\n{install_hint}".strip(), file=sys.stderr)
        return 127
    with suppress(ValueError, LookupError, TypeError):
        status = json.loads(done.stdout)["status"]
        save_key_pair(status["clientCertificateData"], status["clientKeyData"])
    sys.stdout.buffer.write(done.stdout)
    if done.returncode < 0:
        return 128 - done.returncode
    return done.returncode


def inherited_environment() -> dict[str, str]:
    """Return the variables that this process was started with. In the C locale, Python adds LC_CTYPE to its own."""
    try:
        block = os.fsdecode(Path("/proc/self/environ").read_bytes())
    except OSError:
        return dict(os.environ)
    variables: dict[str, str] = {}
    for name, equals, value in (entry.partition("=") for entry in block.split("\0")):
        if name and equals:
            variables.setdefault(name, value)
    return variables


def undo_exports(
    environ: Mapping[str, str], exported: Mapping[str, str], replaced: Mapping[str, str]
) -> dict[str, str]:
    """Put each variable that still has kubeshim's value back as it was before."""
    restored = dict(environ)
    for name, value in exported.items():
        if restored.get(name) == value:
            del restored[name]
            if name in replaced:
                restored[name] = replaced[name]
    return restored


def original_environment() -> dict[str, str]:
    state = json.loads((FOLDER / "state.json").read_bytes())
    environment = undo_exports(inherited_environment(), state["exported"], state["replaced"])
    with suppress(ValueError, LookupError, TypeError):
        info = json.loads(environment["KUBERNETES_EXEC_INFO"])
        info["spec"]["cluster"] = real_cluster(info["spec"]["cluster"], state["routes"])
        environment["KUBERNETES_EXEC_INFO"] = json.dumps(info)
    return environment


def real_cluster(seen: dict[str, Any], routes: dict[str, dict[str, Any]]) -> dict[str, Any]:
    real = routes[seen.pop("server")]
    seen.pop("certificate-authority-data", None)
    return seen | real


def save_key_pair(certificate: str, key: str) -> None:
    """Put them where kubeshim's keyring looks, the key first, and drop the oldest pairs."""
    keys = FOLDER / "keys"
    name = hashlib.sha256(certificate.encode()).hexdigest()
    for text, suffix in (key, ".key"), (certificate, ".crt"):
        draft = keys / f"{os.getpid()}.draft"
        draft.touch(0o600)
        draft.write_text(text)
        draft.replace(keys / f"{name}{suffix}")
    # Another plugin may be tidying up at the same time.
    with suppress(FileNotFoundError):
        for old in sorted(keys.glob("*.crt"), key=lambda file: file.lstat().st_mtime)[:-MOST_KEY_PAIRS]:
            old.unlink()
            old.with_suffix(".key").unlink()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
