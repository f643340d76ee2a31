"""Runs in a client release's own interpreter: one job a line on stdin, one outcome a line on stdout."""

import ast
import asyncio
import importlib
import inspect
import json
import os
import sys
import traceback

k8s = importlib.import_module(sys.argv[1])
for name in ("client", "config", "watch"):
    importlib.import_module(f"{k8s.__name__}.{name}")


def evaluate(source, scope):
    """Run the source, and return the value of its last statement if that is an expression."""
    body = ast.parse(source).body
    last = body.pop().value if isinstance(body[-1], ast.Expr) else ast.Constant(None, lineno=1, col_offset=0)
    exec(compile(ast.Module(body, []), "<script>", "exec"), scope)
    return eval(compile(ast.Expression(last), "<script>", "eval"), scope)


async def settled(value):
    return await value if inspect.isawaitable(value) else value


def plain(value):
    serialiser = k8s.client.ApiClient.__new__(k8s.client.ApiClient)
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, set | map | filter) or inspect.isgenerator(value):
        return list(value)
    return serialiser.sanitize_for_serialization(value)


async def perform(job):
    await settled(k8s.config.load_kube_config(job["kubeconfig"]))
    scope = {"k8s": k8s, "client": k8s.client, "config": k8s.config, "watch": k8s.watch, **job["values"]}
    return json.dumps({"result": await settled(evaluate(job["source"], scope))}, default=plain)


def failure(error):
    body = getattr(error, "body", None)
    details = {
        "type": type(error).__name__,
        "message": str(error),
        "status": getattr(error, "status", None),
        "reason": str(getattr(error, "reason", "")),
        "body": body.decode(errors="replace") if isinstance(body, bytes) else body,
        "headers": dict(getattr(error, "headers", None) or {}),
        "trace": traceback.format_exc(),
    }
    return json.dumps({"failure": details}, default=str)


def main():
    outcomes = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        try:
            outcome = asyncio.run(perform(json.loads(line)))
        except Exception as error:
            outcome = failure(error)
        print(outcome, file=outcomes, flush=True)


main()
