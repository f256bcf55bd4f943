"""The lines of a replay, what they lack, and the changes of health that stand between them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from ....collector.agents import names
from ....collector.model.attributes import Value, stringify
from ..queries.runs import Change
from ..queries.spans import Span
from ..status import NEEDS_ATTENTION, Status
from ..store.rows import Role
from ..store.schema import stored_key
from .health import awaits_approval, wait_began

Kind: TypeAlias = Literal[
    "instructions", "prompt", "context", "model", "reply", "reasoning", "subagent", "failure",
    "tool", "request", "asked", "decided",
]  # fmt: skip
"""A `request` is a tool call that is known only from the model's output. Once it needs approval, it is `asked`."""

_CLASSES = {"messages": "messages", "arguments": "tool arguments", "result": "tool results"}
_ROUTINE = (Status.WORKING, Status.UNCERTAIN, Status.ENDED)


@dataclass(slots=True, eq=False)
class Entry:
    kind: Kind
    span: Span
    depth: int = 0
    """How many subagents deep."""
    text: str = ""
    """What was said, or a tool's name."""
    arguments: Value = None
    result: Value = None
    repeat: int = 0
    """Of a tool call: how many with these arguments and this result there have been, itself included."""
    began: int = 0
    """If that is later than the start of its span, as for a call that was first approved."""
    decision: str = ""
    asked: "Entry | None" = None
    """Of a decision: what it is about."""
    also: list[bytes] = field(default_factory=list[bytes])
    """Further spans that it stands for."""

    @classmethod
    def of_call(cls, kind: Kind, span: Span, depth: int = 0) -> "Entry":
        get = span.attributes.get
        name = span.attributes.text(names.TOOL_NAME) or span.name
        return cls(kind, span, depth, name, get(names.TOOL_ARGUMENTS), get(names.TOOL_RESULT))

    @property
    def key(self) -> str:
        """Its own on the page, and the same after an update. One span may ask for several calls."""
        call = stored_key(self.text, stringify(self.arguments)) if self.kind in ("request", "asked") else 0
        return f"{self.kind}-{(self.span.span or self.span.trace).hex()}-{call % 2**16:x}"

    @property
    def time(self) -> int:
        return self.span.ended if self.kind in ("reply", "failure") else max(self.began, self.span.started)


def of_span(entries: Sequence[Entry], span: Span, sought: str) -> Entry | None:
    """The one that has the words of a search, else the call or the subagent itself. None for the turn's own span."""
    found = [entry for entry in entries if entry.span is span or span.span in entry.also]
    words = re.findall(r"[^\W_]+", sought.casefold())
    matching = (entry for entry in found if words and all(word in entry.text.casefold() for word in words))
    if span.role == Role.AGENT:
        return next(matching, next((entry for entry in found if entry.kind == "subagent"), None))
    own = (entry for entry in found if entry.kind in ("tool", "model", "reply"))
    return next(matching, next(own, next(iter(found), None)))


def lacks_answer(entries: Sequence[Entry]) -> bool:
    """Of a turn that has ended: its last act was a model call, and what that said was not recorded."""
    last = next((entry for entry in reversed(entries) if not entry.span.aside), None)
    if last is None or last.kind != "model" or last.span.failed:
        return False
    return names.OUTPUT_MESSAGES not in last.span.attributes


def missing_content(entries: Sequence[Entry], *, has_whole_turn: bool) -> dict[str, str]:
    """The classes of content of which these entries should have some and have none, each with its name on the page."""
    tools = [entry for entry in entries if entry.kind == "tool"]
    kinds = {entry.kind for entry in entries}
    lacking = {
        "messages": has_whole_turn and "model" in kinds and kinds.isdisjoint(("prompt", "reply")),
        "arguments": tools and all(entry.arguments is None for entry in tools),
        "result": any(not entry.span.failed for entry in tools) and all(entry.result is None for entry in tools),
    }
    return {part: name for part, name in _CLASSES.items() if lacking[part]}


def worth_telling(history: Sequence[Change]) -> Iterator[Change]:
    """Of one run. That it works, or has ended a turn, is news only after trouble, or a wait that has no entries."""
    for before, change in zip((None, *history), history, strict=False):
        was_urgent = before and before.status in NEEDS_ATTENTION and not awaits_approval(before.record)
        if change.status is Status.WAITING:
            yield change._replace(time=wait_began(change))
        elif change.status not in _ROUTINE or was_urgent:
            yield change


def with_changes(entries: Sequence[Entry], changes: Sequence[Change]) -> list[Entry | Change]:
    """By time. AI SDK 6 does not say that a call needs approval (`v6-approval`), but the wait that follows does."""
    told: list[Entry | Change] = []
    pending = list(reversed(changes))
    for entry in (*entries, None):
        while pending and (entry is None or pending[-1].time < entry.time):
            for earlier in reversed(told) if awaits_approval(pending[-1].record) else ():
                if not isinstance(earlier, Entry) or earlier.kind != "request" or earlier.result is not None:
                    break
                earlier.kind = "asked"
            told.append(pending.pop())
        told += [entry] if entry else []
    return told
