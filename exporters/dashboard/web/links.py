"""The pages' addresses. Names come from telemetry and may be `..` or hold a slash, so they stand in the query."""

from collections.abc import Mapping
from urllib.parse import urlencode


def link(path: str, parameters: Mapping[str, object]) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value}, errors="replace")
    return f"{path}?{query}" if query else path


def agent(name: str) -> str:
    return link("/agents", {"agent": name})


def run(agent: str, id: str) -> str:
    return link("/run", {"agent": agent, "id": id})


def state(agent: str, id: str, change: bytes) -> str:
    """A run as it was."""
    return link("/run", {"agent": agent, "id": id, "at": change.hex()})


def session(agent: str, id: str) -> str:
    return link("/session", {"agent": agent, "id": id})


def replay(agent: str, session: str, trace: bytes, span: bytes = b"", sought: str = "") -> str:
    """A session at one of its turns, or at one step or change of health. `sought` is what a search found there."""
    place = {"trace": trace.hex(), "span": span.hex(), "q": sought}
    return link("/session", {"agent": agent, "id": session} | place) + "#chosen"


def trace(id: bytes, span: bytes = b"", show: str = "") -> str:
    return link("/trace", {"id": id.hex(), "span": span.hex(), "show": show}) + ("#chosen" if span else "")
