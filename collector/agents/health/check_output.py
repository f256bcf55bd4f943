"""A failed check's output is for the agent alone. It is marked, since the agent's own telemetry may repeat it."""

import re

MARK = "agentcol-check-output"
# A runtime may have cut the text before the closing tag.
_ENCLOSED = re.compile(rf"<{MARK}>.*?(?:</{MARK}>|\Z)", re.DOTALL)


def enclose(output: str) -> str:
    return f"<{MARK}>\n{output.replace(MARK, '…')}\n</{MARK}>"


def without_check_output(text: str) -> str:
    """Also where the text is JSON."""
    return _ENCLOSED.sub("[not stored]", text)
