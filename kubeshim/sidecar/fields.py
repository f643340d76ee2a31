"""Reading the lists of a pod, and changing them so that the change can be undone."""

from typing import Self

from kubeshim.api.documents import Json, Object, dig, encode, parse
from kubeshim.errors import UserError

_UNDO_VARIABLE = "KUBESHIM_UNDO"


def entries(parent: Json, key: str) -> list[Object]:
    found = dig(parent, key) or []
    if not isinstance(found, list) or not all(isinstance(entry, dict) for entry in found):
        raise UserError(f"{key} must be a list of mappings")
    return found


def all_containers(spec: Json) -> list[Object]:
    return [*entries(spec, "initContainers"), *entries(spec, "containers")]


def named(found: list[Object], name: str) -> Object | None:
    """Return the last entry of that name. Of two variables, that is the one that counts."""
    return next((entry for entry in reversed(found) if entry.get("name") == name), None)


class Undo:
    """What `--remove` could not tell from the injected pod itself, such as that a container had `env: []`.

    It is kept in a variable of the sidecar. Most pods need none.
    """

    def __init__(self, notes: Object) -> None:
        self._notes = notes

    @classmethod
    def kept_in(cls, sidecar: Object) -> Self:
        notes = parse(str(dig(named(entries(sidecar, "env"), _UNDO_VARIABLE), "value")))
        if not isinstance(notes, dict):
            return cls({})
        return cls(notes)

    def keep_in(self, sidecar: Object) -> None:
        if not self._notes:
            return
        variable = named(entries(sidecar, "env"), _UNDO_VARIABLE)
        if variable is None:
            variable = {"name": _UNDO_VARIABLE}
            sidecar["env"] = [*entries(sidecar, "env"), variable]
        variable["value"] = encode(self._notes).decode()

    def note(self, owner: Object, key: str, value: Json) -> None:
        self._notes[_label(owner, key)] = value

    def noted(self, owner: Object, key: str) -> Json:
        return self._notes.get(_label(owner, key))

    def ensure(self, owner: Object, key: str, kind: type = list) -> Json:
        """Return a list or mapping that is about to gain an entry, and make it if need be."""
        if not owner.get(key):
            if key in owner:
                self.note(owner, key, owner[key])
            owner[key] = kind()
        if not isinstance(owner[key], kind):
            raise UserError(f"{key} must be a {kind.__name__}")
        return owner[key]

    def drop_if_empty(self, owner: Object, key: str) -> None:
        """The reverse of `ensure`, once the entry has been taken out again."""
        if owner[key]:
            return
        if _label(owner, key) in self._notes:
            owner[key] = self.noted(owner, key)
        else:
            del owner[key]


def _label(owner: Object, key: str) -> str:
    return f"{owner.get('name', '')}/{key}"
