"""Applies each job's patches to a client's modules as they load.

A job is a module in `jobs`, named after its repair. Its table PATCHES maps the last two parts of a module's name, such
as "client.rest", to a function that patches that module. One entry thus serves `kubernetes`, `kubernetes_asyncio` and
`kubernetes.aio`. A patch that raises has stepped aside, so it looks up all that it needs before it changes anything.
"""

import functools
import importlib
import os
import sys
from contextlib import contextmanager

from . import channel

if sys.version_info >= (3, 5):
    from . import asynchronous

_PACKAGE = __name__.rpartition(".")[0]
# The jobs and their patches, by the ending of a module's name. None until a client is imported.
_patches = None


def wants(name):
    if _patches is None:
        _load_jobs()
    return _ending(name) in _patches


def patch(module):
    for job, apply_patch in _patches[_ending(module.__name__)]:
        with stepping_aside(job, module.__name__):
            apply_patch(module)


class Unsupported(Exception):
    """What a job raises for something that it cannot do exactly. The message is shown, so it holds no secret."""


@contextmanager
def stepping_aside(job, where):
    """If the block raises, say so and go on: the client then behaves as it does without the job."""
    try:
        yield
    except Unsupported as error:
        channel.report(job, "stepped aside in %s: %s" % (where, error))
    except channel.Gone:
        raise
    except Exception as error:
        channel.report(job, "stepped aside in %s, which it does not understand (%s)" % (where, type(error).__name__))


def wrap(owner, name):
    """Decorate `replacement(original, ...)`, to put it in place of a class's method or a module's function."""
    original = getattr(owner, name)

    def install(replacement):
        @functools.wraps(original)
        def wrapper(*args, **kwargs):
            return replacement(original, *args, **kwargs)

        if sys.version_info >= (3, 5):
            setattr(owner, name, asynchronous.as_coroutine_if_needed(original, wrapper))
        else:
            setattr(owner, name, wrapper)

    return install


def after(owner, name):
    """Decorate a job's `follower(result, ...)`, to run after a method, or once its coroutine has finished."""

    def install(follower):
        @wrap(owner, name)
        def followed(original, *args, **kwargs):
            def follow(result):
                with stepping_aside(_job_in(follower.__module__), owner.__module__):
                    follower(result, *args, **kwargs)
                return result

            result = original(*args, **kwargs)
            if hasattr(result, "__await__"):
                return asynchronous.then(result, follow)
            return follow(result)

    return install


def package_of(module):
    """Return the client's package, for one of its modules that PATCHES names."""
    return sys.modules[module.__name__.rsplit(".", 2)[0]]


def is_asynchronous(module):
    return package_of(module).__name__.endswith(("_asyncio", ".aio"))


def is_release(module, release):
    package = package_of(module)
    return package.__name__ == "kubernetes" and getattr(package, "__version__", None) == release


def _job_in(module_name):
    return module_name.rpartition(".")[2].replace("_", "-")


def _ending(name):
    return ".".join(name.split(".")[-2:])


def _load_jobs():
    global _patches
    _patches = {}
    _finish_imports(sys.modules[__name__])
    jobs = importlib.import_module(_PACKAGE + ".jobs")
    for name, extension in sorted(map(os.path.splitext, os.listdir(jobs.__path__[0]))):
        if extension != ".py" or name == "__init__":
            continue
        job = _job_in(name)
        with stepping_aside(job, "Python %d.%d" % sys.version_info[:2]):
            module = importlib.import_module(jobs.__name__ + "." + name)
            _finish_imports(module)
            for ending, apply_patch in module.PATCHES.items():
                _patches.setdefault(ending, []).append((job, apply_patch))


def _finish_imports(module):
    """Under `-X lazy_imports=all` an import waits until its name is read, so this reads each of a module's names.

    Later the script may have become another user, or have outlived its run, and the hook's files are out of reach.
    """
    for name in list(vars(module)):
        value = getattr(module, name)
        if isinstance(value, type(sys)) and value.__name__.startswith(_PACKAGE + "."):
            _finish_imports(value)
