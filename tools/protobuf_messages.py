"""Regenerates the descriptions of the built-in kinds' protobuf messages from their Go modules: `make protobuf`."""

from kubeshim.api.documents import encode
from kubeshim.api.protobuf.messages import DESCRIPTIONS
from tools.go_types import RELEASES, Field, read_release

ENVELOPE = "runtime.Unknown"


def main() -> None:
    # A field keeps its number for good, so one description serves the clients of every release.
    messages: dict[str, dict[int, Field]] = {}
    pending = [ENVELOPE]
    for minor in RELEASES:
        types = read_release(minor)
        for name, fields in types.messages.items():
            messages.setdefault(name, {}).update({field.number: field for field in fields})
        # Clients write objects, and never lists of them.
        pending += [kind for kind in types.kinds if not kind.endswith("List")]

    lines = {}
    while pending:
        name = pending.pop()
        if name in messages and name not in lines:
            fields = sorted(messages[name].values())
            lines[name] = f'"{name}":{encode([tuple(field) for field in fields]).decode()}'
            pending += [field.type for field in fields]
    DESCRIPTIONS.write_text("{\n" + ",\n".join(sorted(lines.values())) + "\n}\n")
    print(f"{len(lines)} messages")


if __name__ == "__main__":
    main()
