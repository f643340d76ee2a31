"""kubeshim serve [OPTIONS]"""

import argparse
import asyncio
import logging
import os
import signal
from collections.abc import Awaitable
from pathlib import Path

from kubeshim.cli import options
from kubeshim.errors import UserError
from kubeshim.launch.listen_address import ListenAddress
from kubeshim.launch.sources import read_kubeconfig
from kubeshim.observe.verdict import Verdict
from kubeshim.pipeline import Observer
from kubeshim.sidecar import pod
from kubeshim.sidecar.completion import wait_for_containers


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
    count = options.checked(int, "a number of containers", lambda count: count > 0)
    options.add(parser, "--exit-after", "N", "in a pod, stop once N other containers have ended", type=count)
    policy = options.checked(str, "Never or OnFailure", lambda policy: policy in ("Never", "OnFailure"))
    options.add(parser, "--restart-policy", "POLICY", "that pod's restartPolicy (default: Never)", type=policy)


def execute(arguments: argparse.Namespace) -> int:
    options.start_log(arguments, logging.INFO, as_service=True)
    settings = options.settings(arguments)
    in_cluster = options.switch(arguments, "in_cluster")
    if in_cluster and (arguments.kubeconfig or arguments.context):
        raise UserError("--in-cluster takes the cluster from the pod; leave out --kubeconfig and --context")
    if arguments.share_dir and not in_cluster:
        raise UserError("--share-dir needs --in-cluster")
    if arguments.exit_after and not in_cluster:
        raise UserError("--exit-after needs --in-cluster")
    if arguments.restart_policy and not arguments.exit_after:
        raise UserError("--restart-policy needs --exit-after")
    if in_cluster:
        config = pod.kubeconfig(os.environ)
    else:
        config = read_kubeconfig(arguments.kubeconfig, arguments.context, needs_current=bool(arguments.listen))
    # Imported late, so that --help and mistakes do not wait for the proxy.
    from kubeshim.launch.serve import Service

    admin = None
    verdict = Verdict()
    observers: list[Observer] = [verdict]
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
            with_hook=not options.switch(arguments, "no_hook"),
        )
        asyncio.run(_run(service.run(), arguments.exit_after, arguments.restart_policy == "OnFailure"))
    if in_cluster:
        verdict.tell()
    return 0


async def _run(service: Awaitable[None], exit_after: int | None, restart_on_failure: bool) -> None:
    async def stop_with_pod(containers: int) -> None:
        await wait_for_containers(containers, restart_on_failure)
        signal.raise_signal(signal.SIGTERM)

    # The event loop itself keeps only a weak reference to a task.
    watchers = []
    if exit_after:
        watchers.append(asyncio.create_task(stop_with_pod(exit_after)))
    await service


def _state_home() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))
