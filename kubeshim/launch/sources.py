"""What `run`, `serve` and `doctor` start from: the user's own kubeconfig and variables."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path

from kubeshim.kubeconfig.loader import Kubeconfig, locate
from kubeshim.launch.folder import State, kubeconfig_name
from kubeshim.launch.plugin_wrapper import inherited_environment

logger = logging.getLogger(__name__)


def read_kubeconfig(paths: str | None, context: str, needs_current: bool = False) -> Kubeconfig:
    """Only what the user asked for has to be there. A script may choose another context, or name its server itself."""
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
        if (state := State.read(file.parent)).sources:
            restored = _without_hook(undo_exports(state, restored), file.parent)
    sources = [_source_of(file) for file in locate(paths, environ)]
    return os.pathsep.join(sources), restored


def undo_exports(state: State, environ: Mapping[str, str]) -> dict[str, str]:
    ours = {name for name, value in state.exported.items() if environ.get(name) == value}
    kept = {name: value for name, value in environ.items() if name not in ours}
    return kept | {name: value for name, value in state.replaced.items() if name in ours}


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
