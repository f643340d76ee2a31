"""Sends a script that loads a kubeconfig of its own through kubeshim.

`kubeshim run` copies this file into its private folder and puts it on PYTHONPATH. It runs in the script's interpreter,
which may be as old as Python 2.7.
"""
# mypy: ignore-errors
# ruff: noqa: UP004, UP024, UP036, SIM105

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
FOLDER = os.path.dirname(HERE)


class LoaderWatcher(object):
    """An import hook that lets the client's kube_config module load as usual, and then patches it."""

    def __init__(self):
        self.importing = set()

    def wants(self, name):
        return name.endswith(".config.kube_config") and "kubernetes" in name and name not in self.importing

    def unwatched(self, name, action):
        self.importing.add(name)
        try:
            return action(name)
        finally:
            self.importing.discard(name)

    def find_spec(self, name, path=None, target=None):
        if not self.wants(name):
            return None
        import importlib.util

        spec = self.unwatched(name, importlib.util.find_spec)
        if spec and hasattr(spec.loader, "exec_module"):
            execute = spec.loader.exec_module

            def execute_and_patch(module):
                execute(module)
                if module.__name__ == name:
                    patch(module)

            spec.loader.exec_module = execute_and_patch
        return spec

    if sys.version_info[0] == 2:

        def find_module(self, name, path=None):
            return self if self.wants(name) else None

        def load_module(self, name):
            self.unwatched(name, __import__)
            patch(sys.modules[name])
            return sys.modules[name]


def patch(module):
    """Every way of loading a kubeconfig ends in _set_config, and so does every refresh of its credentials."""
    loader_class = getattr(module, "KubeConfigLoader", None)
    set_config = getattr(loader_class, "_set_config", None)
    if set_config is None:
        return

    def set_redirected_config(loader, *args, **kwargs):
        try:
            redirect(loader)
        except EnvironmentError:
            # The script has outlived its run.
            pass
        return set_config(loader, *args, **kwargs)

    loader_class._set_config = set_redirected_config


def redirect(loader):
    loaded = vars(loader)
    if "host" not in loaded or loaded.get("_kubeshim_saw") == signature(loaded):
        return
    import json

    with open(os.path.join(FOLDER, "state.json")) as file:
        routes = json.load(file)["routes"]
    url = loader.host if loader.host in routes else route_to(loader.host, loader._cluster.value, routes)
    if url:
        if loaded.get("cert_file"):
            hand_over(loader.cert_file, loaded.get("key_file") or loader.cert_file)
        loader.host = str(url)
        loader.ssl_ca_cert = os.path.join(FOLDER, "trust.crt")
        loaded.pop("tls_server_name", None)
        loaded.pop("proxy", None)
    loaded["_kubeshim_saw"] = signature(loaded)


def signature(loaded):
    return loaded["host"], loaded.get("cert_file"), loaded.get("key_file")


def route_to(server, cluster, routes):
    """Behind a gateway or a tunnel, several clusters share a server URL. Where in doubt, the script is left alone."""
    found = [url for url in sorted(routes) if canonical(routes[url]["server"]) == canonical(server)]
    for key in ("tls-server-name", "proxy-url"):
        same = [url for url in found if (routes[url].get(key) or "") == (cluster.get(key) or "")]
        # Old clients know neither key, so their kubeconfigs often lack them.
        if same or cluster.get(key) or len({routes[url].get(key) for url in found}) > 1:
            found = same
    return found[0] if found else None


def canonical(server):
    scheme, _, rest = server.strip().rpartition("://")
    scheme = scheme.lower() or "https"
    authority, _, prefix = rest.partition("/")
    default_port = ":443" if scheme == "https" else ":80"
    if authority.endswith(default_port):
        authority = authority[: -len(default_port)]
    return scheme, authority.lower(), prefix.strip("/")


def hand_over(certificate, key):
    """Tell kubeshim where this client's key is. Links follow a rotation, and leave no copy."""
    import errno
    import hashlib

    paths = os.path.abspath(key), os.path.abspath(certificate)
    name = hashlib.sha256(repr(paths).encode("utf-8")).hexdigest()
    for path, suffix in (paths[0], ".key"), (paths[1], ".crt"):
        try:
            os.symlink(path, os.path.join(FOLDER, "keys", name + suffix))
        except OSError as error:
            if error.errno != errno.EEXIST:
                raise


def run_hidden_sitecustomize():
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    this = sys.modules.pop("sitecustomize")
    # Python 2 empties a module that nothing refers to.
    WATCHER.module = this
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if "sitecustomize" not in str(error):
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


if __name__ == "sitecustomize":
    WATCHER = LoaderWatcher()
    sys.meta_path.insert(0, WATCHER)
    run_hidden_sitecustomize()
