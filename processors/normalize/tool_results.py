"""What a tool call's content says of the call: that it failed, or that the real content was withheld."""

import re
from typing import Any

import msgspec

from ...collector.agents import names
from ...collector.model.attributes import Attributes

_PLACEHOLDER = re.compile(r"[\W_]{1,3}(redacted|elided|hidden|masked|omitted|scrubbed)(\b|_).{0,40}", re.IGNORECASE)


class _Outcome(msgspec.Struct, gc=False):
    """The members of a result that may say that it failed. The parser skips the others, which may be large."""

    isError: Any = None
    is_error: Any = None
    exit_code: Any = None
    exitCode: Any = None
    returncode: Any = None


_OUTCOME = msgspec.json.Decoder(_Outcome)


def is_withheld(content: str) -> bool:
    """Such as `<redacted>`. It is the same for every call, so it must not make them look like a loop."""
    return not content.startswith("{") and _PLACEHOLDER.fullmatch(content) is not None


def reported_failure(attributes: Attributes) -> str:
    """The `error.type` of a command that exited with an error, or of a result that says it is one, as in MCP."""
    if attributes.integer("process.exit.code"):
        return "nonzero_exit"
    try:
        result = _OUTCOME.decode(attributes.text(names.TOOL_RESULT))
    except (msgspec.MsgspecError, RecursionError):
        return ""
    if result.isError is True or result.is_error is True:
        return "tool_error"
    codes = (result.exit_code, result.exitCode, result.returncode)
    return "nonzero_exit" if any(codes) and type(next(filter(None, codes))) is int else ""
