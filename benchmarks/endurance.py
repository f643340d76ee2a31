"""Keep `kubeshim serve` under mixed and unruly traffic, restart it and the apiserver, and check what is left."""

import argparse
import statistics
import sys
import threading
import time
import traceback
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import NamedTuple

import psutil

from benchmarks import faults, other_clients
from benchmarks import traffic as clients
from benchmarks.contenders import Contender
from benchmarks.page import print_head, print_machine, print_row, verdict, write_page
from kubeshim.lab.api import at
from kubeshim.lab.control_plane import ControlPlane
from kubeshim.lab.waiting import wait_for
from tests.support.served import serving

# Shares of the run. kubeshim restarts early, so that one process lives through all that follows.
KUBESHIM_RESTART, EARLY_WINDOW, APISERVER_RESTART, LATE_WINDOW = 0.1, (0.3, 0.5), 0.5, (0.8, 1.0)
MEMORY_GROWTH = 1.1
MOST_MEGABYTES = 250
# Clients come and go, and upstream connections are pooled.
SPARE_FILES = 40


class Sample(NamedTuple):
    megabytes: float
    files: int


class Run:
    def __init__(self, cluster, seconds):
        self.cluster, self.seconds = cluster, seconds
        self.kubeshim = ExitStack()
        self.capture = cluster.folder / "capture.jsonl"
        self.samples, self.faults = {}, []

    def start_kubeshim(self):
        flags = ["--capture", self.capture, "--capture-size", "4"]
        self.served = self.kubeshim.enter_context(serving(self.cluster.kubeconfig, self.cluster.folder, flags))

    def restart_kubeshim(self):
        self.kubeshim.close()
        self.start_kubeshim()

    def restart_apiserver(self):
        self.cluster.restart_apiserver()
        self.cluster.api.wait_until_served("lab.test/v1", "widgets")
        widgets = at("default", "widgets", "lab.test/v1")
        wait_for(lambda: self.cluster.api.request("GET", widgets).code == 200, "custom objects")

    def sample(self):
        process = psutil.Process(self.served.pid)
        return Sample(process.memory_info().rss / 1e6, process.num_fds())

    def window(self, start, end):
        inside = [sample for share, sample in self.samples.items() if start <= share <= end]
        return Sample(*map(statistics.median, zip(*inside, strict=True))) if inside else Sample(0, 0)

    @contextmanager
    def running(self, traffic, loops):
        def guarded(loop):
            try:
                loop()
            except Exception:
                self.faults.append(traceback.format_exc())

        threads = [threading.Thread(target=guarded, args=[loop], daemon=True) for loop in loops]
        for thread in threads:
            thread.start()
        yield
        traffic.finished.set()
        wait_for(lambda: not any(thread.is_alive() for thread in threads), "the clients to finish")

    def follow_the_plan(self, traffic):
        """The clock stands still during a restart, so that a short run still has traffic between the two."""
        restarts = [(KUBESHIM_RESTART, self.restart_kubeshim), (APISERVER_RESTART, self.restart_apiserver)]
        for second in range(1, self.seconds + 1):
            time.sleep(1)
            share = second / self.seconds
            self.samples[share] = sample = self.sample()
            if second % 30 == 0:
                print(f"{second} s: {sample.megabytes:.0f} MB, {sample.files} open files", file=sys.stderr)
            if restarts and share >= restarts[0][0]:
                traffic.outage.set()
                traffic.outages += 1
                restarts.pop(0)[1]()
                traffic.outage.clear()

    def checks(self):
        """Each is a description, what was seen, and whether it holds."""
        self.start_kubeshim()
        unused = self.sample()
        traffic = clients.Traffic(self.cluster, self.served, self.capture)
        status, write_back = clients.StatusContest(traffic), clients.WriteBackContest(traffic)
        churn, scripts = clients.Churn(traffic), [clients.Script(traffic, release) for release in clients.RELEASES]
        others = [clients.read, clients.stall, clients.never_read] * 2 + [
            clients.drop,
            *faults.LOOPS,
            *other_clients.LOOPS,
        ]
        loops = [*status.loops(), *write_back.loops(), *[write_back.watch] * 3, churn.write]
        loops += [*(script.run for script in scripts), *(partial(loop, traffic) for loop in others)]
        with self.running(traffic, loops):
            self.follow_the_plan(traffic)
        with suppress(TimeoutError):
            wait_for(lambda: self.sample().files <= unused.files + SPARE_FILES, seconds=60)
        early, late, idle = self.window(*EARLY_WINDOW), self.window(*LATE_WINDOW), self.sample()

        for what, count in traffic.counts.items():
            yield what, f"{count:,}", None
        yield "No client saw a wrong answer", f"{len(self.faults)} did", not self.faults
        for contest in status, write_back:
            yield f"Twenty writers lost no update: {contest.label}", "", contest.intact()
        yield "CronJobs are as the acknowledged writes imply", "", churn.intact()
        yield "Scripts' replaces kept what their clients cannot see", "", all(script.intact() for script in scripts)
        memory = f"{early.megabytes:.0f} MB early, {late.megabytes:.0f} MB late"
        yield "Memory is flat", memory, late.megabytes <= early.megabytes * MEMORY_GROWTH
        peak = Contender(self.served, self.served.pid).peak_megabytes()
        yield f"Memory never passed {MOST_MEGABYTES} MB", f"{peak:.0f} MB", peak <= MOST_MEGABYTES
        files = f"{early.files:.0f} early, {late.files:.0f} late"
        yield "Open files are flat", files, late.files <= early.files + SPARE_FILES
        files = f"{unused.files} before, {idle.files} after"
        yield "Files are closed once the clients have gone", files, idle.files <= unused.files + SPARE_FILES
        _, *crashes = self.served.log.split("Traceback")
        self.faults += [f"In kubeshim's log: Traceback{crash[:3000]}" for crash in crashes[:3]]
        yield "kubeshim logged no traceback", f"{len(crashes)} logged", not crashes


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.endurance", description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="how long the traffic lasts (default: 600)")
    parser.add_argument("--write", action="store_true", help="put the table into docs/performance.md")
    arguments = parser.parse_args()
    seconds = arguments.seconds
    if seconds < 10:
        parser.error("--seconds must be at least 10")
    print_machine()
    # The server then ends each watch after 5 to 10 seconds.
    with ControlPlane(flags=["--min-request-timeout=5"]) as cluster:
        run = Run(cluster, seconds)
        try:
            with run.kubeshim:
                checks = list(run.checks())
        finally:
            print(*dict.fromkeys(run.faults), sep="\n", file=sys.stderr)
    print_head(f"In {seconds} seconds", "Seen", "Holds")
    for what, seen, holds in checks:
        print_row(what, seen, verdict(holds))
    if arguments.write:
        write_page("make endurance")
    return int(any(holds is False for *_, holds in checks))


if __name__ == "__main__":
    sys.exit(main())
