"""A run's ids on their way into a command, a URL or a path. They are telemetry, so they only ever arrive as text."""

import re
from pathlib import Path
from urllib.parse import quote, urlsplit

from ..agents.facts import Run
from ..runtime.storage.paths import user_path

_PLACEHOLDER = re.compile(r"\{(run|conversation|agent)\}")
_MOVES = (".", "..")


class UnusableIdError(Exception):
    """The message names the placeholder, and never quotes the id."""


def environment(run: Run) -> dict[str, str]:
    return {
        "AGENTCOL_RUN_ID": run.id,
        "AGENTCOL_AGENT_NAME": run.agent,
        "AGENTCOL_AGENT_ID": run.agent_id,
        "AGENTCOL_CONVERSATION_ID": run.conversation,
    }


def check_url(template: str) -> None:
    """Raises `ValueError`."""
    try:
        parts = urlsplit(template)
    except ValueError:
        parts = None
    if parts is None or parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("expected a URL that starts with http:// or https://")
    if "{" in parts.netloc:
        raise ValueError("a run's ids may stand in a URL's path and query, not in its host")


def fill_url(template: str, run: Run) -> str:
    return _PLACEHOLDER.sub(lambda match: quote(_id(match[1], run), safe=""), template)


def fill_path(template: str, run: Run) -> Path:
    """An id can be a name, or part of one, in the folder that the template gives it."""

    def name(match: re.Match[str]) -> str:
        text = _id(match[1], run)
        if "/" in text or "\0" in text:
            raise UnusableIdError(f"this run's {match[0]} cannot be part of a file's name")
        return text

    return Path(_PLACEHOLDER.sub(name, str(user_path(template))))


def _id(placeholder: str, run: Run) -> str:
    text = {"run": run.id, "conversation": run.conversation, "agent": run.agent}[placeholder]
    if not text or text in _MOVES:
        raise UnusableIdError(f"this run has no usable {{{placeholder}}}")
    return text
