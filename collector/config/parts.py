"""The part of a file that a command uses. The rest may name secrets that only the running collector is given."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from .document import Node
from .model import type_of

Part: TypeAlias = Callable[[Node], Node]

_STORAGE = "file_storage"


def whole(root: Node) -> Node:
    return root


def processing(root: Node) -> Node:
    """The processors, their order and their key."""
    root = _without(root, "", "receivers", "exporters", "extensions")
    root = _without(root, "service", "extensions", "telemetry", "cluster")
    return _without(root, "service.pipelines.*", "receivers", "exporters")


def storage(root: Node) -> Node:
    """What decides the data directory."""
    root = _without(root, "", "receivers", "processors", "exporters")
    root = _without(root, "service", "pseudonym_key", "telemetry", "cluster")
    root = _without(root, "service.pipelines.*", "receivers", "processors", "exporters")
    return _storage_alone(root)


def history(root: Node, *, keyed: bool = False, processed: bool = False) -> Node:
    """The data directory and the dashboard, but for its secrets. If asked, also the key and the processors."""
    root = _without(root, "", "receivers", *(() if processed else ("processors",)))
    root = _without(root, "service", "telemetry", "cluster", *(() if keyed else ("pseudonym_key",)))
    root = _without(root, "service.pipelines.*", "receivers", *(() if processed else ("processors",)))
    for path in (["exporters"], ["service", "pipelines", "*", "exporters"]):
        root = _edit(root, path, partial(_alone, "dashboard"))
    unread = Node("not needed to read the file", root.line)
    root = _edit(root, ["exporters", "*", "token"], lambda _: unread)
    root = _edit(
        root,
        ["exporters", "*", "tls"],
        lambda tls: tls if tls.is_null else replace(tls, value={"cert_file": unread, "key_file": unread}),
    )
    return _storage_alone(_without(root, "exporters.*", "sending_queue"))


def _storage_alone(root: Node) -> Node:
    return _edit(
        _edit(root, ["extensions"], partial(_alone, _STORAGE)), ["service", "extensions"], partial(_alone, _STORAGE)
    )


def _alone(type: str, ids: Node) -> Node:
    """Of the components that are defined, or of those that are listed."""
    if isinstance(ids.value, dict):
        return replace(ids, value={id: node for id, node in ids.value.items() if type_of(id) == type})
    listed = ids.value if isinstance(ids.value, list) else [ids]
    return replace(ids, value=[id for id in listed if type_of(str(id.value)) == type] or "", quoted=False)


def _without(root: Node, path: str, *keys: str) -> Node:
    def rest(node: Node) -> Node:
        if not isinstance(node.value, dict):
            return node
        return replace(node, value={key: child for key, child in node.value.items() if key not in keys})

    return _edit(root, path.split(".") if path else [], rest)


def _edit(node: Node, path: list[str], change: Part) -> Node:
    """A `*` in the path is every key."""
    if not path:
        return change(node)
    if not isinstance(node.value, dict):
        return node
    edited = {key: _edit(child, path[1:], change) for key, child in node.value.items() if path[0] in (key, "*")}
    return replace(node, value=node.value | edited)
