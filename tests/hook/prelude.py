"""What a test's script begins with. It runs in the client's interpreter, which may be Python 2.7."""
# ruff: noqa: F401, F821

import importlib
import json
import os
import sys

client, config, watch = (importlib.import_module(PACKAGE + part) for part in (".client", ".config", ".watch"))
is_asynchronous = PACKAGE != "kubernetes"
if is_asynchronous:
    import asyncio
    import inspect

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    exec("async def _call(f):\n result = f()\n return await result if inspect.isawaitable(result) else result")


def call(function, *args, **kwargs):
    if is_asynchronous:
        return loop.run_until_complete(_call(lambda: function(*args, **kwargs)))
    return function(*args, **kwargs)


def show(*values):
    for value in values:
        print(json.dumps(value))
    sys.stdout.flush()


def settings(token=None, **attributes):
    """Return a new Configuration."""
    configuration = type.__call__(client.Configuration)
    if token:
        configuration.api_key = dict.fromkeys(["authorization", "BearerToken"], "Bearer " + token)
    for name, value in attributes.items():
        setattr(configuration, name, value)
    return configuration


def loaded(path=None, context=None, **attributes):
    """Return a Configuration from a kubeconfig."""
    configuration = settings()
    call(config.load_kube_config, path, context, client_configuration=configuration)
    for name, value in attributes.items():
        setattr(configuration, name, value)
    return configuration


def connect(configuration=None):
    return call(client.ApiClient, configuration)


def outcome(function, *args, **kwargs):
    """Return the result, or the status or the class of what was raised."""
    try:
        return call(function, *args, **kwargs)
    except Exception as error:
        return getattr(error, "status", None) or type(error).__name__


def whoami(api):
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    create = client.CustomObjectsApi(api).create_cluster_custom_object
    answer = outcome(create, "authentication.k8s.io", "v1", "selfsubjectreviews", review)
    if isinstance(answer, dict):
        return answer["status"]["userInfo"]["username"]
    return answer


def old_version(api):
    """Return "repaired" if a removed API version answers, which it does only through kubeshim."""
    answer = outcome(client.CustomObjectsApi(api).list_namespaced_custom_object, "batch", "v1beta1", "none", "cronjobs")
    if isinstance(answer, dict):
        return "repaired"
    return answer
