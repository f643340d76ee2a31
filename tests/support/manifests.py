"""One small application, as a manifest for any of its kinds' API versions."""

import json

EXTENSIONS, NETWORKING = "extensions/v1beta1", "networking.k8s.io/v1"


def manifest(api_version, kind, spec, name="x", **metadata):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def ingress(api_version=EXTENSIONS, port=80, **metadata):
    spec = {"backend": {"serviceName": "web", "servicePort": port}}
    if api_version == NETWORKING:
        spec = {"defaultBackend": {"service": {"name": "web", "port": {"number": port}}}}
    return manifest(api_version, "Ingress", spec, **metadata)


def deployment(api_version=EXTENSIONS, image="app:1", **fields):
    spec = {"template": _pod(image), **fields}
    if api_version == "apps/v1":
        spec["selector"] = {"matchLabels": {"app": "x"}}
    return manifest(api_version, "Deployment", spec)


def cron_job(api_version="batch/v1beta1", image="app:1", **fields):
    job = {"spec": {"template": _pod(image, restartPolicy="Never")}}
    return manifest(api_version, "CronJob", {"schedule": "0 3 * * *", "jobTemplate": job, **fields})


def as_text(*documents):
    return "".join(f"---\n{json.dumps(document)}\n" for document in documents)


def _pod(image, **fields):
    return {"metadata": {"labels": {"app": "x"}}, "spec": {"containers": [{"name": "app", "image": image}], **fields}}
