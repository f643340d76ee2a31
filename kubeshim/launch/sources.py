"""What `run` and `serve` start from: the user's own kubeconfig and variables."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path

from kubeshim.kubeconfig.loader import Kubeconfig, locate
from kubeshim.launch.bootstrap.plugin import inherited_environment
from kubeshim.launch.folder import State, kubeconfig_name

logger = logging.getLogger(__name__)


def read_kubeconfig(paths: str | None, context: str, needs_current: bool = False) -> Kubeconfig:
    """A broken current context stops kubeshim only if the user asked for it. A script may well choose another."""
    config = Kubeconfig.read(*_before_serve(paths, inherited_environment()), context)
    if context or needs_current or not config.entries["cluster"]:
        config.check()
    elif problem := config.problem():
        logger.warning("%s", problem)
    return config


def _before_serve(paths: str | None, environ: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Return the kubeconfig paths and the variables as they were before a shell took in the exports of a `serve`.

    Otherwise a `serve` restarted in that shell would have itself as its cluster and as its proxy.
    """
    restored = dict(environ)
    for file in locate(None, environ):
        if (state := State.read(file.parent)).sources:
            restored = undo_exports(state, restored)
    sources = [_source_of(file) for file in locate(paths, environ)]
    return os.pathsep.join(sources), restored


def undo_exports(state: State, environ: Mapping[str, str]) -> dict[str, str]:
    ours = {name for name, value in state.exported.items() if environ.get(name) == value}
    kept = {name: value for name, value in environ.items() if name not in ours}
    return kept | {name: value for name, value in state.replaced.items() if name in ours}


def _source_of(file: Path) -> str:
    """Return the user's file behind one that a `serve` generated, and any other file as it is."""
    for index, source in enumerate(State.read(file.parent).sources.split(os.pathsep)):
        if source and file.name == kubeconfig_name(index):
            return source
    return str(file)
