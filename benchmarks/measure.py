"""Interleaved timing, and what the rows share."""

import functools
import statistics
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import NamedTuple

from benchmarks.objects import many_pods

STRICT_CLIENT = "23.3.0"
JAVA_CLIENT = "Kubernetes Java Client/20.0.0-SNAPSHOT"


class Cost(NamedTuple):
    """Milliseconds."""

    wall: float
    cpu: float


class Bench:
    def __init__(self, cluster, scale, rounds):
        self.cluster, self.scale, self.rounds = cluster, scale, rounds
        # For work that takes seconds.
        self.few_rounds = (rounds + 1) // 2
        # For work that is so short that a few samples are mostly noise.
        self.many_rounds = 3 * rounds
        self.pods = functools.cache(lambda count, needs_repair: many_pods(cluster, count, needs_repair))

    def scaled(self, count):
        return max(2, round(count * self.scale))

    @contextmanager
    def started(self, starters, server=None):
        """Fresh processes for each row, so that no row inherits another's memory. Calls go as the strict client's."""
        with ExitStack() as stack:
            running = {
                name: stack.enter_context(start(self.cluster, server or self.cluster.api))
                for name, start in starters.items()
            }
            yield {name: replace(one, api=one.api.as_client(STRICT_CLIENT)) for name, one in running.items()}

    def interleaved(self, contenders, sample, rounds=None):
        """Each contender's samples. Every round starts with the next contender, so that none gains from its place."""
        names = list(contenders)
        samples = {name: [] for name in names}
        for number in range(rounds or self.rounds):
            first = number % len(names)
            for name in names[first:] + names[:first]:
                samples[name].append(sample(contenders[name]))
        return samples

    def costs(self, contenders, work, repeat=1, rounds=None, warm_up=None):
        """The median cost of `work(api, connection)`, on a kept-alive connection, after one call or `warm_up`."""
        with ExitStack() as stack:
            connections = {one: stack.enter_context(closing(one.api.connect())) for one in contenders.values()}

            def sample(one):
                wall, cpu = time.perf_counter(), one.cpu()
                for _ in range(repeat):
                    work(one.api, connections[one])
                return Cost((time.perf_counter() - wall) * 1000 / repeat, (one.cpu() - cpu) * 1000 / repeat)

            for one, connection in connections.items():
                (warm_up or work)(one.api, connection)
            return medians(self.interleaved(contenders, sample, rounds))


def medians(samples):
    return {name: Cost(*map(statistics.median, zip(*costs, strict=True))) for name, costs in samples.items()}


def drain(response):
    """Read a successful answer as cheaply as possible."""
    assert response.status < 300, f"{response.status}: {response.read()[:500]}"
    while response.read(1 << 20):
        pass


def getting(path, headers=None):
    return lambda api, connection: drain(api.send(connection, "GET", path, headers=headers))
