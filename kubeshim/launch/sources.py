"""What `run`, `serve` and `doctor` start from: the user's own kubeconfig and variables."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path

from kubeshim.kubeconfig import proxies
from kubeshim.kubeconfig.loader import Kubeconfig, locate
from kubeshim.launch.folder import State, kubeconfig_name
from kubeshim.launch.plugin_wrapper import inherited_environment, undo_exports

logger = logging.getLogger(__name__)


def read_kubeconfig(paths: str | None, context: str, needs_current: bool = False) -> Kubeconfig:
    """A fault is an error only in what the user asked for: a script may choose another context, or its own server."""
    config = Kubeconfig.read(*before_serve(paths, inherited_environment()), context)
    if context or needs_current or (paths and not config.entries["cluster"]):
        config.check()
    elif (config.documents or config.environ.get("KUBECONFIG")) and (problem := config.problem()):
        logger.warning("%s", problem)
    return config


def before_serve(paths: str | None, environ: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Return the kubeconfig paths and the variables as they were before a shell took in the exports of a `serve`.

    Otherwise a command started in that shell would take that `serve` for its cluster and its proxy.
    """
    restored = dict(environ)
    for file in locate(None, environ):
        state = State.read(file.parent)
        if state.sources:
            restored = _without_hook(undo_exports(restored, state.exported, state.replaced), file.parent)
    sources = [_source_of(file) for file in locate(paths, environ)]
    return os.pathsep.join(sources), restored


def proxy_variables(environ: Mapping[str, str]) -> list[str]:
    """Return HTTP_PROXY and HTTPS_PROXY, and each lower-case name that is set, which most programs would prefer."""
    return [name for name in proxies.VARIABLES if name.isupper() or environ.get(name)]


def _without_hook(environ: dict[str, str], private: Path) -> dict[str, str]:
    entries = environ.get("PYTHONPATH", "").split(os.pathsep)
    if str(private / "hook") in entries:
        environ["PYTHONPATH"] = os.pathsep.join(entry for entry in entries if entry != str(private / "hook"))
    return environ


def _source_of(file: Path) -> str:
    """Return the user's file behind one that a `serve` generated, and any other file as it is."""
    for index, source in enumerate(State.read(file.parent).sources.split(os.pathsep)):
        if source and file.name == kubeconfig_name(index):
            return source
    return str(file)
