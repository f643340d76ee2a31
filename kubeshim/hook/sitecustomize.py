"""Starts the hook once a Kubernetes client is imported. Every Python process runs this file, so it does little."""

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
PACKAGE = "_kubeshim_hook"
CLIENTS = frozenset(["kubernetes", "kubernetes_asyncio", "openshift", "pykube"])


class Finder(object):
    """Lets a client's module load as usual, and then has it patched."""

    def __init__(self):
        self.importing = set()
        self.frame = None

    def wants(self, name):
        if CLIENTS.isdisjoint(name.split(".")) or name in self.importing:
            return False
        if self.frame is None:
            try:
                self.frame = __import__(PACKAGE + ".frame", fromlist=["frame"])
            except ImportError:
                # The process has outlived its run, or has become a user who cannot read kubeshim's folder.
                return False
        return self.frame.wants(name)

    def unhooked(self, name, action):
        """Run an import function, and leave the name to the other finders meanwhile."""
        self.importing.add(name)
        try:
            return action(name)
        finally:
            self.importing.discard(name)

    def find_spec(self, name, path=None, target=None):
        if not self.wants(name):
            return None
        import importlib.util

        spec = self.unhooked(name, importlib.util.find_spec)
        if spec and hasattr(spec.loader, "exec_module"):
            execute = spec.loader.exec_module

            def execute_and_patch(module):
                execute(module)
                # One loader may serve many modules.
                if module.__name__ == name:
                    self.frame.patch(module)

            spec.loader.exec_module = execute_and_patch
        return spec

    if sys.version_info[0] == 2:

        def find_module(self, name, path=None):
            if self.wants(name):
                return self
            return None

        def load_module(self, name):
            self.unhooked(name, __import__)
            self.frame.patch(sys.modules[name])
            return sys.modules[name]


def install():
    package = sys.modules[PACKAGE] = type(sys)(PACKAGE)
    package.__path__ = [os.path.join(HERE, PACKAGE)]
    # Python 2 empties a module that nothing refers to.
    package.starter = sys.modules["sitecustomize"]
    sys.meta_path.insert(0, Finder())


def run_hidden_sitecustomize():
    """Python imports only the first sitecustomize on its path, so this one imports the next."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if "sitecustomize" not in str(error):
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


if __name__ == "sitecustomize":
    # Where one kubeshim runs inside another, the inner one comes first on the path, and it alone patches.
    if PACKAGE not in sys.modules:
        install()
    run_hidden_sitecustomize()
