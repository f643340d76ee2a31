"""Shows all that a script could observe of the objects that its client parses. It runs behind `prelude.py`."""
# ruff: noqa: F821

import copy
import datetime
import logging
import pickle
import time


def parts(value):
    """Return every model and time in a value, in a fixed order."""
    if isinstance(value, list):
        return [part for entry in value for part in parts(entry)]
    if isinstance(value, dict):
        return parts([value[key] for key in sorted(value)])
    if hasattr(value, "attribute_map"):
        return [value] + parts([getattr(value, name) for name in sorted(value.attribute_map)])  # noqa: RUF005
    return [value] * isinstance(value, datetime.datetime)


def described(part):
    if isinstance(part, datetime.datetime):
        return [repr(part), str(part), part.tzname(), str(part.utcoffset())]
    attributes = vars(getattr(part, "local_vars_configuration", outcome))
    # The hook's other jobs keep notes of their own there.
    attributes = {name: value for name, value in attributes.items() if not name.startswith("_kubeshim")}
    # Addresses and the CA's temporary file differ between processes.
    plain = [(name, repr(value)) for name, value in attributes.items() if name != "ssl_ca_cert"]
    plain = [pair for pair in plain if " at 0x" not in pair[1]]
    return [type(part).__name__, sorted(vars(part)), sorted(attributes), sorted(plain)]


def distinct(values):
    return sorted({json.dumps(value) for value in values})


def observe(api, items):
    show(repr(items), json.dumps(api.sanitize_for_serialization(items), sort_keys=True))
    for other in (items, copy.deepcopy(items), outcome(lambda: pickle.loads(pickle.dumps(items)))):
        show(other == items, distinct(map(described, parts(other))))

    models = [part for part in parts(items) if hasattr(part, "attribute_map")]
    own = [model.local_vars_configuration for model in models if hasattr(model, "local_vars_configuration")]
    show(len({id(each) for each in own}), len({id(each.api_key) for each in own}))
    # Only the model whose validation is switched off takes a missing field.
    for configuration in own[1:2]:
        configuration.client_side_validation = False
    for model in models[:40]:
        show([outcome(setattr, model, name, None) for name in sorted(model.attribute_map)])
    for configuration in own[1:2]:
        configuration.client_side_validation = True


def lists(api):
    for name in sorted(name for name in dir(client) if name.endswith("Api") and name != "CustomObjectsApi"):
        group = getattr(client, name)(api)
        for method in sorted(dir(group)):
            is_list = method.startswith("list_") and "_with" not in method and "namespaced" not in method
            if is_list and (not METHODS or method in METHODS):
                yield getattr(group, method)


def main():
    call(config.load_kube_config)
    api = connect()
    # Release 36.0.0 does not send the kubeconfig's token.
    api.set_default_header("Authorization", "Bearer " + TOKEN)
    for zone in ZONES:
        os.environ["TZ"] = zone
        time.tzset()
        for method in lists(api):
            logging.getLogger("urllib3").setLevel(logging.ERROR)
            answer = outcome(method, label_selector=SELECTOR)
            show(logging.getLogger("urllib3").level)
            if hasattr(answer, "items"):
                show({"parsed": len(answer.items or ())})
                observe(api, answer.items)
            else:
                show(answer)


main()
