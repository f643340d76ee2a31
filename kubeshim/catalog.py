"""Every repair, gathered from the records in `kubeshim.repairs`. `kubeshim repairs` prints them in this order."""

from functools import lru_cache
from importlib import import_module
from pkgutil import iter_modules

from kubeshim import repairs
from kubeshim.api.paths import Target
from kubeshim.clients.recognise import Client
from kubeshim.config.settings import Settings
from kubeshim.record import Repair


def _gather() -> dict[str, Repair]:
    found: dict[str, Repair] = {}
    for module in iter_modules(repairs.__path__, f"{repairs.__name__}."):
        name = module.name
        if module.ispkg:
            name += ".record"
        record: Repair = import_module(name).RECORD
        if record.name in found:
            raise ValueError(f"{name} declares {record.name}, which is the name of another repair")
        found[record.name] = record
    return {record.name: record for record in sorted(found.values(), key=_place)}


def _place(record: Repair) -> tuple[bool, int, int, str]:
    return record.step is not None, record.stage, record.rank, record.name


# From the client's side to the server's.
REPAIRS = _gather()


def enabled_repairs(settings: Settings, client: Client, target: Target | None) -> frozenset[str]:
    """Return the names of the repairs that are on for this call."""
    return _enabled(settings.switches_for(client, target))


@lru_cache(maxsize=256)
def _enabled(switches: frozenset[tuple[str, bool]]) -> frozenset[str]:
    states = dict(switches)
    return frozenset(name for name, record in REPAIRS.items() if states.get(name, record.on_by_default))
