"""Run a test's function inside a released client's own interpreter."""

import ast
import functools
import inspect
import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from kubeshim.lab.processes import clean_environment, tethered
from kubeshim.lab.releases import client_python


class ClientError(Exception):
    """What the script raised. `type` is the exception's class name; the rest is set for an ApiException."""

    def __init__(self, type, message, status, reason, body, headers, trace):
        super().__init__(f"{type}: {message}")
        self.add_note(trace)
        self.type, self.message, self.status, self.reason = type, message, status, reason
        self.body, self.headers = body, headers

    @property
    def json(self):
        return json.loads(self.body)


class Client:
    """One release, with a worker process that stays up so that a call costs no start-up."""

    def __init__(self, release, package, folder):
        self.release, self.package = release, package
        self.python = client_python(release, package)
        self._folder = folder
        self._stack = ExitStack()
        self._worker = None

    def run(self, via, script, *arguments):
        """Load the kubeconfig of `via` (a cluster, a shim or a path), and return `script(k8s, *arguments)` as JSON.

        The script is a function, which may be async or a lambda, or source text whose last expression is the result.
        """
        values = {"arguments": arguments}
        source = (
            script if isinstance(script, str) else f"{_portable(script, values, 'script')}\nscript(k8s, *arguments)"
        )
        job = {"kubeconfig": str(getattr(via, "kubeconfig", via)), "source": inspect.cleandoc(f"\n{source}")}
        outcome = self._exchange(json.dumps({**job, "values": values}, default=_path_text))
        if "failure" in outcome:
            raise ClientError(**outcome["failure"])
        return outcome["result"]

    def fails(self, via, script, *arguments):
        """The ClientError of a script that must raise."""
        try:
            result = self.run(via, script, *arguments)
        except ClientError as error:
            return error
        raise AssertionError(f"the script succeeded, with {result!r}")

    def close(self):
        self._stack.close()
        self._worker = None

    def _exchange(self, job):
        if self._worker is None:
            command = [self.python, "-I", Path(__file__).with_name("worker.py"), self.package]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            environment = clean_environment(TMPDIR=str(self._folder))
            self._worker = self._stack.enter_context(tethered(command, env=environment, **pipes))
        try:
            self._worker.stdin.write(f"{job}\n".encode())
            self._worker.stdin.flush()
            return json.loads(self._worker.stdout.readline())
        except BaseException:
            # After a time-out its late answer would be taken for the next job's.
            self.close()
            raise


def _portable(function, values, name, seen=None):
    """Source that binds `name` to the function, and the modules and functions that it uses. Data goes into `values`."""
    seen = set() if seen is None else seen
    node = _definition(function.__code__)
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    visible = function.__globals__ | {variable: cell.cell_contents for variable, cell in cells}
    lines = []
    for used in sorted({n.id for n in ast.walk(node) if isinstance(n, ast.Name)} & visible.keys() - seen):
        seen.add(used)
        value = visible[used]
        if inspect.ismodule(value):
            lines.append(f"import {value.__name__} as {used}")
        elif inspect.isfunction(value) and value.__module__.startswith(("tests", "test_", "kubeshim")):
            lines.append(_portable(value, values, used, seen))
        elif isinstance(value, str | int | float | list | tuple | dict | Path | None):
            values[used] = value
        elif (inspect.isclass(value) or inspect.isroutine(value)) and value.__module__ in sys.stdlib_module_names:
            lines.append(f"from {value.__module__} import {value.__name__} as {used}")
    text = ast.unparse(node)
    return "\n".join([*lines, f"{name} = {text}" if isinstance(node, ast.Lambda) else f"{text}\n{name} = {node.name}"])


def _definition(code):
    def starts_here(node):
        first = min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", ()))])
        return first == code.co_firstlineno and getattr(node, "name", "<lambda>") == code.co_name

    def holds_the_code(node):
        spots = [(line, start) for line, _, start, end in code.co_positions() if start or end]
        return all((node.lineno, node.col_offset) <= spot <= (node.end_lineno, node.end_col_offset) for spot in spots)

    candidates = [node for node in _functions_in(code.co_filename) if starts_here(node)]
    return candidates[0] if len(candidates) == 1 else [*filter(holds_the_code, candidates)][-1]


@functools.cache
def _functions_in(filename):
    nodes = ast.walk(ast.parse(Path(filename).read_text()))
    return [node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)]


def _path_text(value):
    if not isinstance(value, Path):
        raise TypeError(f"a script can be given only JSON data, not {value!r}")
    return str(value)
