"""What a tool call's content says of the call: that it failed, or that the real content was withheld."""

import re

from ...collector.agents import names
from ...collector.model.attributes import Attributes, Value
from .values import as_object, first

_EXIT_CODES = ("exit_code", "exitCode", "returncode")
_ERROR_FLAGS = ("isError", "is_error")
_MENTION = re.compile("|".join((*_EXIT_CODES, *_ERROR_FLAGS)))
_PLACEHOLDER = re.compile(r"[\W_]{1,3}(redacted|elided|hidden|masked|omitted|scrubbed)(\b|_).{0,40}", re.IGNORECASE)


def is_withheld(content: str) -> bool:
    """Such as `<redacted>`. It is the same for every call, so it must not make them look like a loop."""
    return not content.startswith("{") and _PLACEHOLDER.fullmatch(content) is not None


def reported_failure(attributes: Attributes) -> str:
    """The `error.type` of a command that exited with an error, or of a result that says it is one, as in MCP."""
    code: Value = attributes.integer("process.exit.code")
    if not code and _MENTION.search(attributes.text(names.TOOL_RESULT)):
        result = as_object(attributes.json(names.TOOL_RESULT))
        if first(result, *_ERROR_FLAGS) is True:
            return "tool_error"
        code = first(result, *_EXIT_CODES)
    return "nonzero_exit" if type(code) is int and code != 0 else ""
