"""The little of telemetry's text that health keeps."""

import re
from hashlib import blake2b

from ...collector.agents.facts import Run

_REFERENCE_LENGTH = 120
_ID_LENGTH = 512
_FOLDERS = re.compile(r"(?<![\w./:~-])(?:[A-Za-z]:|~)?[/\\](?:[^\s/\\]+[/\\])+")


def reference(text: str) -> str:
    """One short line that names something, with an absolute path cut to its file's name."""
    line = _FOLDERS.sub("…/", text.strip()[: 4 * _REFERENCE_LENGTH].partition("\n")[0].strip())
    return line if len(line) <= _REFERENCE_LENGTH else line[: _REFERENCE_LENGTH - 1] + "…"


def bounded(run: Run) -> Run:
    """Different ids stay different."""
    ids = (run.agent, run.id, run.agent_id, run.conversation)
    return run if max(map(len, ids)) <= _ID_LENGTH else Run(*map(_shorten, ids))


def _shorten(text: str) -> str:
    if len(text) <= _ID_LENGTH:
        return text
    return f"{text[: _ID_LENGTH - 17]}…{blake2b(text.encode(), digest_size=8).hexdigest()}"
