"""Regenerates the schema of the built-in kinds from real apiservers: `make schema`."""

from kubeshim.api.documents import Object
from kubeshim.lab import programs
from kubeshim.lab.control_plane import ControlPlane
from kubeshim.schema.builtin import ARCHIVE
from tools.openapi import read_release

# Newest first: a resource is read from the first of these that serves it.
SERVERS = (programs.CURRENT, "1.31", "1.29", "1.25", "1.24", "1.21", "1.17")
EVERY_VERSION = "--runtime-config=api/all=true"
# From 1.32 on, some alpha and beta resources also wait for their feature gate.
FLAGS = {
    programs.CURRENT: [EVERY_VERSION, "--feature-gates=AllAlpha=true,AllBeta=true"],
    "1.17": ["--runtime-config=extensions/v1beta1/podsecuritypolicies=true"],
}


def main() -> None:
    releases: dict[str, Object] = {}
    for version in SERVERS:
        with ControlPlane(version, FLAGS.get(version, [EVERY_VERSION])) as cluster:
            document = cluster.api.get("/openapi/v2")
        known = {key for release in releases.values() for key in release["resources"]}
        releases[version] = read_release(document, known)
        print(f"{version}: {len(releases[version]['resources'])} resources", flush=True)
    ARCHIVE.write(dict(reversed(releases.items())))


if __name__ == "__main__":
    main()
