"""`${env:NAME:-default}`, `${NAME}` and `${file:PATH}` in values, as the OpenTelemetry Collector reads them."""

import os
import re

from ..runtime.storage.paths import user_path
from .document import MAX_BYTES, Node
from .problems import Problems, shown

_REFERENCE = re.compile(r"\$\$|\$\{((?:[^{}$]|\$(?!\{)|\$\{[^{}]*\})*+)\}")
_SCHEME = re.compile(r"([A-Za-z][\w+.-]*):(?!-)(.*)", re.DOTALL)
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def is_reference(text: str) -> bool:
    """Whether the whole text is one reference, whose value may then be of any type."""
    return text != "$$" and _REFERENCE.fullmatch(text) is not None


def expand(node: Node, text: str, problems: Problems) -> Node:
    """What a reference brings is never expanded again, so a secret may hold any character."""

    def substitute(match: re.Match[str]) -> str:
        if match[1] is None:
            return "$"
        reference = _SCHEME.fullmatch(match[1])
        scheme, target = (reference[1], reference[2]) if reference else ("env", match[1])
        if scheme == "env":
            return variable(target)
        if scheme == "file":
            return file(_REFERENCE.sub(substitute, target))
        problems.error(node.line, f"`${{{shown(scheme)}:...}}` is not supported; use `env` or `file`")
        return ""

    def variable(target: str) -> str:
        name, has_default, default = target.partition(":-")
        if not _VARIABLE.fullmatch(name):
            problems.error(node.line, "expected `${env:NAME}` or `${env:NAME:-default}`; write `$$` for a plain `$`")
        elif name in os.environ:
            return os.environ[name]
        elif not has_default:
            problems.warn(node.line, f"the environment variable {name} is not set, so its value is empty", once=True)
        return _REFERENCE.sub(substitute, default)

    def file(path: str) -> str:
        try:
            with user_path(path).open(encoding="utf-8-sig") as stream:
                content = stream.read(MAX_BYTES + 1)
        except (OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else "it is not a text file in UTF-8"
            problems.error(node.line, f"cannot read the file of `${{file:...}}`: {reason}")
            return ""
        if len(content) > MAX_BYTES:
            problems.error(node.line, f"the file of `${{file:...}}` is larger than {MAX_BYTES // 1024} KiB")
        return content.rstrip("\n")

    return Node(_REFERENCE.sub(substitute, text), node.line, node.quoted and not is_reference(text), expanded=True)
