"""A JDK, Maven, and the released Java clients. Each is downloaded on first use."""

import hashlib
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

from kubeshim.clients.java import PROBE
from kubeshim.errors import UserError
from kubeshim.lab.cache import cache_folder, cached
from kubeshim.lab.processes import clean_environment, finish, output_of
from kubeshim.lab.programs import conda_bin

ARTIFACTS = {"client-java": ("io.kubernetes", "client-java"), "fabric8": ("io.fabric8", "kubernetes-client")}
# These programs run briefly, so compiling less makes them finish sooner.
QUICK_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")

_MAVEN = "3.10.3"
_DEPENDENCY_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0"
_BUILD_CLASSPATH = f"{_DEPENDENCY_PLUGIN}:build-classpath"
_DISPLAY_UPDATES = "org.codehaus.mojo:versions-maven-plugin:2.26.1:display-dependency-updates"
_USUAL_RELEASES = {"client-java": "client-java-20.0.1", "fabric8": "fabric8-6.7.2"}
_WORKERS = {"client-java": "OfficialWorker", "fabric8": "Fabric8Worker"}
_WORKER_SOURCES = Path(__file__).parents[1] / "matrix" / "java"
# The authorities that this machine trusts, which conda-forge's JDK does not read by itself.
_SYSTEM_TRUST_STORES = ("/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts")


def java():
    return conda_bin("openjdk", "25") / "java"


def classpath(release):
    """Return the jars of a release such as client-java-20.0.1 or fabric8-6.7.2, joined as Java wants them."""
    if not _classpath_file(release).exists():
        fetch([release])
    return _classpath_file(release).read_text()


def worker_command(release):
    """Return the command that runs tests/matrix/java's worker with this release."""
    main = _WORKERS[_package_of(release)]
    sources = [PROBE, _WORKER_SOURCES / "Worker.java", _WORKER_SOURCES / f"{main}.java"]

    def compile_into(folder):
        against = classpath(_USUAL_RELEASES[_package_of(release)])
        output_of(f"compile {main}", [java().with_name("javac"), "-nowarn", "-d", folder, "-cp", against, *sources])

    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]
    classes = cached(f"java/{main}-{digest}", compile_into)
    # Without this the JVM prints a warning about Netty, which recent fabric8 releases use.
    options = [*QUICK_JVM, "--sun-misc-unsafe-memory-access=allow"]
    return [java(), *options, "-cp", f"{classes}{os.pathsep}{classpath(release)}", main]


def fetch(releases):
    """One run of Maven fetches them all, since it takes seconds to start."""
    missing = [release for release in releases if not _classpath_file(release).exists()]
    if not missing:
        return

    _repository().mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=_repository().parent) as name:
        folder = Path(name)
        for release in missing:
            (folder / release).mkdir()
            (folder / release / "pom.xml").write_text(pom(release, dependency(release)))
        modules = "".join(f"<module>{release}</module>" for release in missing)
        (folder / "pom.xml").write_text(pom("all", f"<modules>{modules}</modules>"))
        maven(f"fetch {', '.join(missing)}", folder, _BUILD_CLASSPATH, "-Dmdep.outputFile=classpath")
        for release in missing:
            os.replace(folder / release / "classpath", _classpath_file(release))


def versions(package):
    """Return the released versions of a client, oldest first. Looking for updates makes Maven fetch their list."""
    group, artifact = ARTIFACTS[package]
    with TemporaryDirectory() as folder:
        Path(folder, "pom.xml").write_text(pom("versions", dependency(_USUAL_RELEASES[package])))
        maven(f"list the releases of {package}", folder, "--update-snapshots", _DISPLAY_UPDATES)
    listing = _repository().joinpath(*group.split("."), artifact, "maven-metadata-central.xml")
    return [version.text for version in ElementTree.parse(listing).iter("version")]


def maven(purpose, folder, *arguments):
    home = cached(f"programs/maven-{_MAVEN}", _unpack_maven) / f"apache-maven-{_MAVEN}"
    _run_maven(home / "bin" / "mvn", purpose, folder, *arguments)


def _unpack_maven(folder):
    """conda-forge's Maven is a release behind, and fetches this one."""
    (folder / "pom.xml").write_text(pom("maven", ""))
    wanted = f"-Dartifact=org.apache.maven:apache-maven:{_MAVEN}:tar.gz:bin", f"-DoutputDirectory={folder}"
    _run_maven(conda_bin("maven", "3.9") / "mvn", "fetch Maven", folder, f"{_DEPENDENCY_PLUGIN}:unpack", *wanted)


def _run_maven(mvn, purpose, folder, *arguments):
    options = [
        *QUICK_JVM,
        *(f"-Djavax.net.ssl.trustStore={path}" for path in _SYSTEM_TRUST_STORES if Path(path).exists()),
    ]
    environment = clean_environment(JAVA_HOME=str(java().resolve().parents[1]), MAVEN_OPTS=" ".join(options))
    repository = f"-Dmaven.repo.local={_repository()}"
    command = [mvn, "--batch-mode", "--quiet", "--file", folder, repository, *arguments]
    result = finish(command, env=environment)
    if result.returncode:
        # Maven prints its errors on standard output.
        raise UserError(f"could not {purpose}: {result.stdout[:2000]}{result.stderr[:600]}")


def pom(name, content):
    about = f"<groupId>lab</groupId><artifactId>{name}</artifactId><version>1</version><packaging>pom</packaging>"
    return f"<project><modelVersion>4.0.0</modelVersion>{about}{content}</project>"


def dependency(release):
    package = _package_of(release)
    group, artifact = ARTIFACTS[package]
    version = release.removeprefix(f"{package}-")
    coordinates = f"<groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version>"
    return f"<dependencies><dependency>{coordinates}</dependency></dependencies>"


def _package_of(release):
    return next(package for package in ARTIFACTS if release.startswith(f"{package}-"))


def _repository():
    return cache_folder() / "java" / "repository"


def _classpath_file(release):
    return cache_folder() / "java" / f"{release}.classpath"
