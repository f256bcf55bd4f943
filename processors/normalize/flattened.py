"""Lists and objects that a source has spread over many attributes: `prompt.0.role`, `prompt.0.content`."""

from collections.abc import Iterable
from typing import Any

from ...collector.model.attributes import Attributes, Value
from .values import as_object

_DEEPEST = 12


def unflatten(attributes: Attributes, keys: Iterable[str], prefix: str) -> list[Value]:
    """The items under `prefix`, in the order of their numbers. A name with dots in it becomes nested objects."""
    root: dict[str, Any] = {}
    start = len(prefix)
    for key in keys:
        if key.startswith(prefix):
            *path, name = key[start:].split(".", _DEEPEST)
            node = root
            for step in path:
                if type(node.get(step)) is not dict:
                    node[step] = {}
                node = node[step]
            node.setdefault(name, attributes.text(key) or attributes.get(key))
    return numbered(root)


def numbered(value: Value) -> list[Value]:
    """The members of an unflattened object that are items of a list."""
    if not (members := as_object(value)):
        return []
    return [members[key] for key in sorted(filter(str.isdecimal, members), key=lambda key: (len(key), key))]
