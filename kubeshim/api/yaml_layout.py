"""Where each value of a YAML file stands in its text. Unlike PyYAML's nodes, these keep aliases and anchors."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml


@dataclass(slots=True)
class Node:
    kind: Literal["scalar", "alias", "list", "mapping"]
    start: int
    end: int
    # The anchor that the node defines or, for an alias, refers to.
    anchor: str | None
    text: str = ""
    # Whether it is a list or mapping that is laid out in lines, without brackets.
    is_block: bool = False
    # A mapping's keys and values alternate.
    children: list[Node] = field(default_factory=list)

    @property
    def pairs(self) -> list[tuple[Node, Node]]:
        return list(zip(self.children[::2], self.children[1::2], strict=True))


def documents(text: str) -> Iterator[tuple[Node, int]]:
    """Yield the root of each document that is not empty, and where the document ends."""
    roots = Node("list", 0, 0, None)
    open_nodes = [roots]
    event: Any
    for event in yaml.parse(text, yaml.CSafeLoader):
        start, end = event.start_mark.index, event.end_mark.index
        siblings = open_nodes[-1].children
        match event:
            case yaml.ScalarEvent():
                siblings.append(Node("scalar", start, end, event.anchor, event.value))
            case yaml.AliasEvent():
                siblings.append(Node("alias", start, end, event.anchor))
            case yaml.SequenceStartEvent():
                siblings.append(Node("list", start, end, event.anchor, is_block=not event.flow_style))
                open_nodes.append(siblings[-1])
            case yaml.MappingStartEvent():
                siblings.append(Node("mapping", start, end, event.anchor, is_block=not event.flow_style))
                open_nodes.append(siblings[-1])
            case yaml.CollectionEndEvent():
                node = open_nodes.pop()
                node.end = end
                if node.is_block:
                    # The parser's own mark lies after any comments that follow.
                    node.end = node.children[-1].end
            case yaml.DocumentEndEvent():
                root = roots.children.pop()
                if root.kind == "mapping":
                    yield root, end
