"""Seeded objects, and patches of every type for them.

Both are drawn from a sample. In a sample, a tuple offers a choice of values, a field whose name ends in ! is always
there, and a list offers any of its entries, in any order. The entries share merge keys wherever the server allows it.
"""

from kubeshim.patch.json_patch import pointer_to

TEXT = ("one", "two", "")
LABELS = {"a": TEXT, "b": TEXT, "x.io/c": TEXT}
METADATA = {
    "labels": LABELS,
    "annotations": LABELS,
    "finalizers": [f"x.io/{name}" for name in "abcde"],
    "ownerReferences": [{"apiVersion!": "v1", "kind!": "Pod", "name!": ("p", "q"), "uid!": uid} for uid in "1123"],
}
CONTAINER = {
    "image!": ("app:1", "app:2"),
    "args": list("xxyz"),
    "env": [{"name!": name, "value": TEXT} for name in "AABBCDE"],
    "ports": [
        {"containerPort!": port, "protocol!": protocol, "hostIP": ("10.0.0.1", "10.0.0.2")}
        for port in (53, 80)
        for protocol in ("UDP", "TCP")
    ],
    "securityContext": {"runAsUser": (1, 2), "capabilities": {"add": ["CHOWN", "KILL"]}},
}
POD = {
    "containers!": [{"name!": name, **CONTAINER} for name in ("app", "dns", "log")],
    "hostAliases": [{"ip!": f"10.0.0.{last}", "hostnames!": ["a", "b", "c"]} for last in (1, 1, 2, 3)],
    "topologySpreadConstraints": [
        {"topologyKey!": key, "whenUnsatisfiable!": when, "maxSkew!": (1, 2), "labelSelector": {"matchLabels": LABELS}}
        for key in ("zone", "rack")
        for when in ("DoNotSchedule", "ScheduleAnyway")
    ],
    "volumes": [
        ({"name!": name, "emptyDir!": {"medium": ("", "Memory")}}, {"name!": name, "configMap!": {"name!": "c"}})
        for name in "uvw"
    ],
    "tolerations": [{"key!": key, "operator!": "Exists"} for key in "aab"],
    "nodeSelector": LABELS,
}
FREE = {"size": (1, 2.5, True, "big"), "tags": list("aab"), "parts": [{"name": TEXT, "inner": LABELS}] * 3}

# By the resource's plural.
SAMPLES = {
    "podtemplates": {"metadata!": METADATA, "template!": {"metadata": {"labels": LABELS}, "spec!": POD}},
    "endpoints": {
        "metadata!": METADATA,
        "subsets": [{"addresses!": [{"ip!": "10.0.0.1"}, {"ip!": "10.0.0.2"}]}] * 2,
    },
    "services": {
        "spec!": {
            "clusterIP!": "None",
            "selector": LABELS,
            "ports!": [
                {"port!": port, "protocol!": protocol, "name!": f"{protocol.lower()}{port}", "targetPort": (1, "web")}
                for port in (53, 80, 443)
                for protocol in ("UDP", "TCP")
            ],
        }
    },
    "poddisruptionbudgets": {
        "spec!": {
            "minAvailable": (1, "50%"),
            "selector": {"matchLabels": LABELS, "matchExpressions": [{"key!": "a", "operator!": "Exists"}]},
        }
    },
    "widgets": {"metadata!": METADATA, "spec": {**FREE, "any": (FREE, [FREE, FREE], "text")}},
}


def draw(random, sample, share=0.6):
    """Return a value that has about this share of the sample's optional parts."""
    if isinstance(sample, tuple):
        return draw(random, random.choice(sample), share)
    if isinstance(sample, list):
        return [draw(random, entry, share) for entry in random.sample(sample, random.randint(1, len(sample)))]
    if isinstance(sample, dict):
        chosen = [key for key in sample if key.endswith("!") or random.random() < share]
        return {key.removesuffix("!"): draw(random, sample[key], share) for key in chosen}
    return sample


def merge_patch(random, sample, live, shape):
    patch = draw(random, sample, 0.4)
    for part, _ in _objects(patch, shape):
        _add_null(random, part)
    return patch


def strategic_patch(random, sample, live, shape):
    patch = draw(random, sample, 0.3)
    parts = list(_objects(patch, shape))[1:]
    for part, its_shape in random.sample(parts, min(len(parts), random.randint(0, 3))):
        lists = [key for key in part if isinstance(part[key], list) and not key.startswith("$")]
        if lists and random.random() < 0.7:
            key = random.choice(lists)
            _add_list_directives(random, part, key, its_shape.child(key))
        else:
            _add_object_directive(random, part, its_shape)
    return patch


def json_patch(random, sample, live, shape):
    """Most operations name places that the live object has, or that another such object would have."""
    places = [*_places(live), *_places(draw(random, sample))]
    # The server's own fields would only draw the same few errors.
    places = [(path, value) for path, value in places if path[0] != "metadata" or set(path[1:2]) & set(METADATA)]
    places = [(path, value) for path, value in places if path[0] not in ("kind", "apiVersion")]
    operations = []
    for _ in range(random.choice((1, 1, 2, 3))):
        path, value = random.choice(places)
        alike = [other for other, _ in places if _fields(other) == _fields(path)]
        op = random.choice(("add", "add", "remove", "replace", "move", "copy", "test"))
        operation = {"op": op, "path": _pointer(random, path)}
        if op in ("move", "copy"):
            operation["from"] = _pointer(random, random.choice(alike))
        elif op != "remove":
            operation["value"] = random.choices((value, None), (9, 1))[0]
        operations.append(operation)
    return operations


PATCHES = {"json": json_patch, "merge": merge_patch, "strategic": strategic_patch}


def _add_null(random, part):
    optional = [key for key in part if key not in ("metadata", "template", "spec", "containers", "name", "image")]
    if optional and random.random() < 0.08:
        part[random.choice(optional)] = None


def _add_object_directive(random, part, shape):
    choice = random.random()
    if choice < 0.4 and not shape.name.endswith("ObjectMeta"):
        part["$patch"] = random.choice(("replace", "replace", "delete", "delete", "merge"))
    elif choice < 0.8 and not shape.name.endswith("ObjectMeta"):
        part["$retainKeys"] = [key for key in (*part, "containers", "env") if random.random() < 0.9]
    elif optional := [key for key in part if key not in ("name", "image", "containers")]:
        part[random.choice(optional)] = None


def _add_list_directives(random, part, key, shape):
    entries = part[key]
    if not shape.merge_key:
        if not all(isinstance(entry, str) for entry in entries):
            return
        names = list(entries)
        if random.random() < 0.5:
            # The server's result for a value that is both written and deleted is left to chance.
            deleted = entries.pop()
            part[key] = entries = [entry for entry in entries if entry != deleted]
            part[f"$deleteFromPrimitiveList/{key}"] = [deleted]
    else:
        names = [{shape.merge_key: entry.get(shape.merge_key)} for entry in entries]
        for index in range(len(entries)):
            if random.random() < 0.25:
                entries[index] = {**names[index], "$patch": "delete"}
        if random.random() < 0.15:
            entries.insert(random.randint(0, len(entries)), {"$patch": "replace"})
    if random.random() < 0.6:
        part[f"$setElementOrder/{key}"] = names
        part[key] = [entry for entry in entries if random.random() < 0.7]
        if random.random() < 0.2:
            random.shuffle(names)
        if not part[key]:
            del part[key]


def _objects(value, shape):
    if isinstance(value, dict):
        yield value, shape
        for key, part in list(value.items()):
            yield from _objects(part, shape.child(key))
    elif isinstance(value, list):
        for entry in value:
            yield from _objects(entry, shape.entry)


def _places(value, path=()):
    parts = ()
    if isinstance(value, dict):
        parts = value.items()
    elif isinstance(value, list):
        parts = enumerate(value)
    for step, part in parts:
        yield (*path, step), part
        yield from _places(part, (*path, step))


def _fields(path):
    return [isinstance(step, int) or step in LABELS or step for step in path]


def _pointer(random, path):
    steps = []
    for step in path:
        if isinstance(step, int):
            step = random.choices((step, "-", -1, -step - 1, f"0{step}", f"+{step}"), (14, 2, 1, 1, 1, 1))[0]
        steps.append(str(step))
    return pointer_to(*steps)
