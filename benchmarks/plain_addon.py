"""What a user would write for client 23.3.0: parse each answer, drop what the client rejects, and encode it again."""

import json

KNOWN = {"ContainersReady", "Initialized", "PodScheduled", "Ready"}


def filtered(body):
    document = json.loads(body)
    for pod in document.get("items") or [document.get("object", document)]:
        for part, name, key in ("status", "conditions", "type"), ("spec", "readinessGates", "conditionType"):
            if name in pod.get(part, ()):
                pod[part][name] = [entry for entry in pod[part][name] if entry[key] in KNOWN]
    return json.dumps(document).encode()


def responseheaders(flow):
    unfinished = b""

    def events(chunk):
        nonlocal unfinished
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        return [filtered(line) + b"\n" for line in lines]

    if "watch" in flow.request.query:
        flow.response.stream = events


def response(flow):
    if not flow.response.stream:
        flow.response.content = filtered(flow.response.content)
