"""A conversion as the view uses it, with what all removed versions share: their name, and the fields that they lack."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from kubeshim.api.documents import Object, clone, dig
from kubeshim.api.paths import Target
from kubeshim.api.wildcards import EACH
from kubeshim.call import Lens, Need, Note, Write
from kubeshim.errors import Refusal
from kubeshim.repairs.removed_versions.applies import Applier
from kubeshim.repairs.removed_versions.conversion import REPAIR, Conversion
from kubeshim.schema.builtin import shape_of
from kubeshim.schema.shapes import Shape
from kubeshim.view.patterns import Pattern, find, pattern_of, touches
from kubeshim.view.shapes import lacks_fields, project, walk

# Pod templates and schemas are too large to search in every item of a list, so their newer fields stay in sight.
_SHARED_TYPES = (".core.v1.", ".meta.v1.", ".JSONSchemaProps")


class Translation(Lens):
    repair = REPAIR

    def __init__(self, old: Target, new: Target, conversion: Conversion, applier: Applier | None = None) -> None:
        self._old = old
        self._old_version = old.api_version
        self._new_version = new.api_version
        if new.subresource == "scale":
            self._new_version = "autoscaling/v1"
        self._conversion = conversion
        self._applier = applier
        self._shape = shape_of(old)
        self._gap = _gap(self._shape, shape_of(new), conversion.converts)

    def show(self, live: Object, note: Callable[[Note], None]) -> None:
        self.show_envelope(live)
        self._conversion.to_old(live)
        for parent, names in self._gap.hidden.items():
            for _, holder in find(live, parent):
                for name in names.intersection(holder):
                    del holder[name]

    def show_envelope(self, part: Object) -> None:
        if part.get("apiVersion") == self._new_version:
            part["apiVersion"] = self._old_version

    def need(self, write: Write) -> Need:
        if write.form == "replace":
            return self._need_of_replace()
        hidden = [(*parent, name) for parent, names in self._gap.hidden.items() for name in names]
        # A patch that sets a list drops these without naming them.
        in_lists = [path for path in hidden if EACH in path and not self._is_converted(path)]
        if write.form == "apply" and not in_lists:
            return Need.NONE
        if self._touches(write, (*in_lists, *self._conversion.entangled)):
            return Need.REQUIRED
        touched = self._touches(write, (*self._conversion.differs, *hidden))
        # The paths of a JSON patch cannot be converted one by one, as the parts of another patch can.
        if write.form == "json" and (touched or touches(write, ("apiVersion",))):
            return Need.REQUIRED
        if touched:
            return Need.WANTED
        return Need.NONE

    def _need_of_replace(self) -> Need:
        if not self._gap.exists:
            return Need.NONE
        if self._old.subresource:
            # Roles often grant only `update` on a subresource, and a status is its writer's to state in full.
            return Need.WANTED
        return Need.REQUIRED

    def forget(self, view: Object, write: Write) -> None:
        if write.form != "replace":
            return
        # A body that has a newer field anywhere comes from a client that can see it.
        known = {pattern_of(path) for path in project(clone(write.body), self._shape)}
        for path in project(clone(view), self._shape):
            if pattern_of(path) in known:
                continue
            parent = path[:-1]
            del dig(view, *parent)[path[-1]]
            # A manifest that has no security context does not ask to drop profiles of which it cannot speak.
            is_emptied_context = parent[-1:] == ("securityContext",) and not dig(view, *parent)
            if is_emptied_context and not find(write.body, pattern_of(parent)):
                del dig(view, *parent[:-1])[parent[-1]]

    def restore(self, body: Object, write: Write, live: Object | None) -> None:
        if body.get("apiVersion"):
            # Old servers let a patch name another version, and scripts patch with whatever manifest they have.
            if body["apiVersion"] != self._old_version and write.form not in ("merge", "strategic"):
                cause = f"apiVersion: the body's is not the URL's, {self._old_version}; give both the same version"
                raise Refusal(REPAIR, cause, 400)
            body["apiVersion"] = self._new_version
        if write.form in ("merge", "strategic") and self._conversion.converts:
            self._drop_nulls_of_renamed_fields(body)
        # With the live object at hand, a patch has been evaluated, and the body is a whole object.
        is_whole = write.form in ("create", "replace") or (live is not None and write.form != "apply")
        if self._applier:
            live = self._applier.live
            self._applier.default(body, self._conversion)
        elif is_whole:
            self._conversion.default(body, live)
        self._conversion.to_new(body, write, live)

    def _touches(self, patch: Write, paths: Iterable[Pattern]) -> bool:
        return any(touches(patch, path, self._shape) for path in paths)

    def _is_converted(self, path: Pattern) -> bool:
        return any(path[: len(parent)] == parent for parent in self._conversion.differs)

    def _drop_nulls_of_renamed_fields(self, patch: Object) -> None:
        """After a manifest has gone back to this version, `kubectl apply` and Helm send `defaultBackend: null`.

        An old server ignored that. The successor would delete what this version calls `backend`.
        """
        for holder, shape, _ in walk(patch, self._shape):
            if shape.form == "object" and isinstance(holder, dict):
                for name in self._conversion.converts.intersection(holder).difference(shape.fields):
                    if holder[name] is None:
                        del holder[name]


class _Gap(NamedTuple):
    """The fields that only the successor has."""

    # Those of the kind's own types, by the path of their parent.
    hidden: dict[tuple[str, ...], frozenset[str]]
    # Whether there are any, those in the shared types included.
    exists: bool


@cache
def _gap(old: Shape, new: Shape, converted: frozenset[str]) -> _Gap:
    hidden: dict[tuple[str, ...], frozenset[str]] = {}
    in_shared_types = False
    pending: list[tuple[tuple[str, ...], Shape, Shape]] = [((), old, new)]
    for path, before, after in pending:
        if any(mark in before.name for mark in _SHARED_TYPES):
            in_shared_types |= path != ("metadata",) and lacks_fields(before, after)
        elif before.form == after.form == "list":
            pending.append(((*path, EACH), before.entry, after.entry))
        elif before.form == after.form == "object":
            if names := after.fields.keys() - before.fields.keys() - converted:
                hidden[path] = frozenset(names)
            pending += [((*path, name), field, after.child(name)) for name, field in before.fields.items()]
    return _Gap(hidden, bool(hidden) or in_shared_types)
