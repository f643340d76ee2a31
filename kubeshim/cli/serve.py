"""kubeshim serve [OPTIONS]"""

import argparse
import asyncio
import logging
import os
from pathlib import Path

from kubeshim.cli import options
from kubeshim.errors import UserError
from kubeshim.launch.listen_address import ListenAddress
from kubeshim.launch.sources import read_kubeconfig
from kubeshim.sidecar import pod


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_proxy_options(parser)
    address = options.checked(ListenAddress.parse, "HOST:PORT")
    for flag, purpose in ("--listen", "the current cluster's TLS endpoint"), ("--proxy-listen", "the HTTP proxy"):
        options.add(parser, flag, "HOST:PORT", f"{purpose} (default: a free loopback port)", type=address)
    options.add(parser, "--admin-listen", "HOST:PORT", "serve /healthz, /readyz and /metrics", type=address)
    options.add(parser, "--env-file", "FILE", "write the export lines here too", type=Path)
    options.add(parser, "--state-dir", "DIR", "keep the CA here (default: ~/.local/state/kubeshim)", type=Path)
    seconds = options.checked(float, "a number of seconds", lambda seconds: 0 <= seconds < 1e6)
    options.add(parser, "--drain-seconds", "N", "on SIGTERM, wait this long (default: 20)", type=seconds, default=20)
    options.add_switch(parser, "--in-cluster", "take the cluster from the pod, as a sidecar")
    options.add(parser, "--share-dir", "DIR", "keep a service account folder here for the other containers", type=Path)


def execute(arguments: argparse.Namespace) -> int:
    options.start_log(arguments, logging.INFO, as_service=True)
    settings = options.settings(arguments)
    in_cluster = options.switch(arguments, "in_cluster")
    if in_cluster and (arguments.kubeconfig or arguments.context):
        raise UserError("--in-cluster takes the cluster from the pod; leave out --kubeconfig and --context")
    if arguments.share_dir and not in_cluster:
        raise UserError("--share-dir needs --in-cluster")
    if in_cluster:
        config = pod.kubeconfig(os.environ)
    else:
        config = read_kubeconfig(arguments.kubeconfig, arguments.context, needs_current=bool(arguments.listen))
    # Imported late, so that --help and mistakes do not wait for mitmproxy.
    from kubeshim.launch.serve import Service

    admin = None
    observers = []
    if arguments.admin_listen:
        from kubeshim.observe.metrics import Metrics

        metrics = Metrics()
        admin = arguments.admin_listen, metrics
        observers.append(metrics)
    with options.pipeline(arguments, settings, *observers) as pipeline:
        service = Service(
            pipeline=pipeline,
            config=config,
            context=arguments.context,
            state_dir=arguments.state_dir or _state_home() / "kubeshim",
            listen=arguments.listen or ListenAddress(),
            proxy_listen=arguments.proxy_listen or ListenAddress(),
            admin=admin,
            env_file=arguments.env_file,
            drain_seconds=arguments.drain_seconds,
            share_dir=arguments.share_dir,
        )
        asyncio.run(service.run())
    return 0


def _state_home() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))
