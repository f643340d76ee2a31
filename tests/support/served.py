"""A real `kubeshim serve` process."""

import base64
import os
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from kubeshim.lab.api import Api
from kubeshim.lab.processes import KUBESHIM, clean_environment, tethered
from kubeshim.lab.waiting import wait_for

KINDS = ("cluster", "context", "user")


@dataclass(frozen=True, kw_only=True)
class Served(Api):
    """Calls made with it go to kubeshim's TLS endpoint for the current context."""

    process: "subprocess.Popen[bytes]"
    exports: Mapping[str, str]
    log_path: Path

    @property
    def kubeconfig(self) -> Path:
        return Path(self.exports["KUBECONFIG"])

    @property
    def proxy_url(self) -> str:
        return self.exports["HTTP_PROXY"]

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def log(self) -> str:
        return self.log_path.read_text()


@contextmanager
def serving(
    kubeconfig: str | Path, folder: Path, flags: Sequence[str | Path] = (), env: Mapping[str, str] | None = None
) -> Iterator[Served]:
    """Serve until the block ends. State goes into `folder`, so the same folder again is a restart."""
    env_file, log_path = folder / "env", folder / "log"
    env_file.unlink(missing_ok=True)
    command = [*KUBESHIM, "serve", "--kubeconfig", kubeconfig, "--env-file", env_file, *flags]
    environment = clean_environment(**{"XDG_STATE_HOME": str(folder), **(env or {})})
    with log_path.open("ab") as log, tethered(command, stdout=log, stderr=log, env=environment) as process:

        def exported() -> dict[str, str] | None:
            if process.poll() is not None:
                raise RuntimeError(f"kubeshim serve ended with status {process.returncode}:\n{log_path.read_text()}")
            if not env_file.exists():
                return None
            words = shlex.split(env_file.read_text().replace('"${PYTHONPATH:-/dev/null}"', "/dev/null"), comments=True)
            exports = dict(word.split("=", 1) for word in words if "=" in word)
            return exports if exports.keys() >= {"KUBECONFIG", "HTTP_PROXY", "HTTPS_PROXY"} else None

        exports = wait_for(exported, "kubeshim serve")
        api = api_of(Path(exports["KUBECONFIG"].split(os.pathsep)[0]), folder)
        yield Served(api.url, api.ca, api.token, process=process, exports=exports, log_path=log_path)


def api_of(kubeconfig: Path, folder: Path) -> Api:
    """The server and the token of a kubeconfig's current context. An inline CA is saved in `folder`."""
    document = yaml.safe_load(kubeconfig.read_bytes())
    named = {kind: {entry["name"]: entry[kind] for entry in document[f"{kind}s"]} for kind in KINDS}
    context = named["context"][document["current-context"]]
    cluster, user = named["cluster"][context["cluster"]], named["user"].get(context.get("user")) or {}
    ca = Path(cluster.get("certificate-authority") or folder / "served-ca.crt")
    if "certificate-authority-data" in cluster:
        ca.write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
    return Api(cluster["server"], ca, user.get("token"))
