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
from kubeshim.observe.verdict import Verdict
from kubeshim.pipeline import Observer
from kubeshim.sidecar import pod
lazy from kubeshim.launch.serve import Service
lazy from kubeshim.observe.metrics import Metrics


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_proxy_options(parser)
    options.add_address(parser, "--listen", "the current cluster's TLS endpoint (default: a free loopback port)")
    options.add_address(parser, "--proxy-listen", "the HTTP proxy (default: a free loopback port)")
    options.add_address(parser, "--admin-listen", "serve /healthz, /readyz and /metrics")
    options.add(parser, "--env-file", "FILE", "write the export lines here too", type=Path)
    options.add(parser, "--state-dir", "DIR", "keep the CA here (default: ~/.local/state/kubeshim)", type=Path)
    seconds = options.checked(float, "a number of seconds", lambda seconds: 0 <= seconds < 1e6)
    options.add(parser, "--drain-seconds", "N", "on SIGTERM, wait this long (default: 20)", type=seconds, default=20)
    options.add_switch(parser, "--in-cluster", "take the cluster from the pod, as a sidecar")
    options.add(parser, "--share-dir", "DIR", "keep a service account folder here for the other containers", type=Path)
    count = options.checked(int, "a number of containers", lambda count: count > 0)
    options.add(parser, "--exit-after", "N", "in a pod, stop once N other containers have ended", type=count)
    policy = options.one_of("Never", "OnFailure")
    options.add(parser, "--restart-policy", "POLICY", "that pod's restartPolicy (default: Never)", type=policy)


def execute(arguments: argparse.Namespace) -> int:
    options.start_log(arguments, logging.INFO, as_service=True)
    settings = options.settings(arguments)
    in_cluster = options.switch(arguments, "in_cluster")
    _check_combination(arguments, in_cluster)
    if in_cluster:
        config = pod.kubeconfig(os.environ)
    else:
        config = read_kubeconfig(arguments.kubeconfig, arguments.context, needs_current=bool(arguments.listen))
    admin = None
    verdict = Verdict()
    observers: list[Observer] = [verdict]
    if arguments.admin_listen:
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
            with_hook=not options.switch(arguments, "no_hook"),
            exit_after=arguments.exit_after,
            restart_on_failure=arguments.restart_policy == "OnFailure",
        )
        asyncio.run(service.run())
    if in_cluster:
        verdict.tell()
    return 0


def _check_combination(arguments: argparse.Namespace, in_cluster: bool) -> None:
    if in_cluster and (arguments.kubeconfig or arguments.context):
        raise UserError("--in-cluster takes the cluster from the pod; leave out --kubeconfig and --context")
    if arguments.share_dir and not in_cluster:
        raise UserError("--share-dir needs --in-cluster")
    if arguments.exit_after and not in_cluster:
        raise UserError("--exit-after needs --in-cluster")
    if arguments.restart_policy and not arguments.exit_after:
        raise UserError("--restart-policy needs --exit-after")


def _state_home() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))
