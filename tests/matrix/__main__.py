"""Run client releases against real apiservers, directly and through kubeshim, and write docs/compatibility.md."""

import argparse
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import astuple
from fnmatch import fnmatchcase

from kubeshim.clients.shipped import ARCHIVE, shipped_profiles
from kubeshim.lab.cache import cache_folder
from tests.matrix.cells import SERVERS, Cell, bench, measure, worker
from tests.matrix.excuses import unexplained
from tests.matrix.page import PAGE, write_page

RESULTS = cache_folder() / "matrix"
# Of Node's releases, the last for each Kubernetes release is run. The Go worker is built with one client-go.
_NODE = {profile.kubernetes_minor: profile.name for profile in shipped_profiles("client-node")}
# So it is with Java's, where strict and lenient builds count apart. fabric8 has few traits, and many releases.
_JAVA = {(profile.kubernetes_minor, profile.traits): profile.name for profile in shipped_profiles("client-java")}
_FABRIC8 = [
    f"fabric8-{version}"
    for version in ("4.0.7", "4.9.2", "4.13.3", "5.4.1", "5.12.4", "6.7.2", "6.13.5", "7.1.0", "7.9.1")
]
RELEASES = [*ARCHIVE.releases, "client-go-1.20", *_NODE.values(), *_JAVA.values(), *_FABRIC8]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.matrix", description=__doc__)
    parser.add_argument("releases", nargs="*", metavar="RELEASE", help="such as kubernetes-23.3.0, or '*asyncio-2*'")
    parser.add_argument(
        "--resume", action="store_true", help="keep each earlier result that has no unexplained failure"
    )
    arguments = parser.parse_args()
    chosen = [name for name in RELEASES if any(fnmatchcase(name, p) for p in arguments.releases or ["*"])]
    if not chosen:
        parser.error("the matrix has no release of such a name")
    if not arguments.resume:
        for release in chosen:
            result_file(release).unlink(missing_ok=True)
    if pending := [release for release in chosen if failures(saved(release)) or not saved(release)]:
        run(pending)

    results = {release: saved(release) for release in RELEASES}
    if found := [(release, failure) for release in chosen for failure in failures(results[release])]:
        report(found)
        return 1
    if all(result and not failures(result) for result in results.values()):
        write_page(results)
        print(f"Wrote {PAGE}")
    return 0


def run(releases):
    RESULTS.mkdir(parents=True, exist_ok=True)
    # The Go servers otherwise spend much of their time collecting garbage.
    os.environ.setdefault("GOGC", "400")
    started = time.monotonic()
    with ExitStack() as stack:
        benches = [stack.enter_context(bench(version)) for version in SERVERS]
        # One more than the servers, so that a release is installed and imported while the others make their calls.
        pool = ThreadPoolExecutor(len(benches) + 1)
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        for done, release in enumerate(pool.map(lambda release: run_release(release, benches), releases), 1):
            verdict = f"{count} unexplained" if (count := len(failures(saved(release)))) else "ok"
            print(f"{done}/{len(releases)} {time.monotonic() - started:4.0f} s  {release}: {verdict}", flush=True)


def run_release(release, benches):
    with worker(release) as client:
        result = {one.version: [astuple(cell) for cell in measure(client, one)] for one in benches}
    draft = result_file(release).with_suffix(".draft")
    draft.write_text(json.dumps(result))
    os.replace(draft, result_file(release))
    return release


def result_file(release):
    return RESULTS / f"{release}.json"


def saved(release):
    """Return the cells by server, or nothing if the release has not been run."""
    result = json.loads(result_file(release).read_text()) if result_file(release).exists() else {}
    return {server: [Cell(*cell) for cell in cells] for server, cells in result.items()}


def failures(result):
    return [f"{server} {cell.title}: {cell.shimmed}" for server, cells in result.items() for cell in unexplained(cells)]


def report(found):
    releases = {}
    for release, failure in found:
        releases.setdefault(failure, []).append(release)
    for failure, names in sorted(releases.items()):
        print(f"FAILED {failure}\n       in {names[0]}" + (f" and {len(names) - 1} more" if names[1:] else ""))


if __name__ == "__main__":
    sys.exit(main())
