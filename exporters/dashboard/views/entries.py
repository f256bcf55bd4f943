"""The lines of a replay, what they lack, and the changes of health that stand between them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from ....collector.agents import names
from ....collector.model.attributes import Value, stringify
from ..queries.report import Totals
from ..queries.runs import Change
from ..queries.spans import Span
from ..status import NEEDS_ATTENTION, Status
from ..store.rows import Role
from ..store.schema import stored_key
from .health import awaits_approval
from .turns import Part, Slowest, Step, slowest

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


@dataclass(frozen=True, eq=False)
class ShownTurn:
    """A turn as it stands on a page, or one page's part of a long one."""

    part: Part
    steps: Sequence[Step]
    """Of the whole turn, as its figures are."""
    period: range
    """The changes of health from these times stand in it."""
    usage: Mapping[bytes, Totals]
    """By span."""
    is_open: bool
    entries: list[Entry]

    @cached_property
    def started(self) -> int:
        return min(span.started for span, _ in self.steps)

    @property
    def duration(self) -> int:
        return max(span.ended for span, _ in self.steps) - self.started

    @cached_property
    def totals(self) -> Totals:
        return Totals.of([self.usage[span.span] for span, _ in self.steps if span.span in self.usage])

    @cached_property
    def slowest(self) -> Slowest | None:
        return slowest(self.steps)

    @property
    def span(self) -> bytes:
        """At which its trace opens. Empty for the top."""
        return self.steps[self.part.first].span.span if self.part.first or self.part.turn.position else b""

    @property
    def has_failed(self) -> bool:
        return any(span.failed and span.role == Role.AGENT for span, above in self.steps if above is None)

    @property
    def is_whole(self) -> bool:
        return not self.is_open and self.part.end - self.part.first == len(self.steps)

    @property
    def lacks_answer(self) -> bool:
        """It has ended with a model call, and what that said was not recorded."""
        last = next((entry for entry in reversed(self.entries) if not entry.span.aside), None)
        if self.is_open or self.part.end < len(self.steps) or last is None or last.kind != "model":
            return False
        return not last.span.failed and names.OUTPUT_MESSAGES not in last.span.attributes

    def lines(self, changes: Iterable[Change]) -> list[Entry | Change]:
        """Its entries, with its changes of health among them by time."""
        pending = sorted((each for each in changes if each.time in self.period), key=lambda each: each.time)[::-1]
        lines: list[Entry | Change] = []
        for entry in (*self.entries, None):
            while pending and (entry is None or pending[-1].time < entry.time):
                if awaits_approval(pending[-1].record):
                    _mark_as_asked(lines)
                lines.append(pending.pop())
            lines += [entry] if entry else []
        return lines


def _mark_as_asked(lines: Sequence[Entry | Change]) -> None:
    """AI SDK 6 does not say that a call needs approval (`v6-approval`), but the wait that follows does."""
    for entry in reversed(lines):
        if not isinstance(entry, Entry) or entry.kind != "request" or entry.result is not None:
            return
        entry.kind = "asked"


def of_span(entries: Sequence[Entry], span: Span, sought: str) -> Entry | None:
    """The one that has the words of a search, else the call or the subagent itself. None for the turn's own span."""
    found = [entry for entry in entries if entry.span is span or span.span in entry.also]
    words = re.findall(r"[^\W_]+", sought.casefold())
    matching = (entry for entry in found if words and all(word in entry.text.casefold() for word in words))
    if span.role == Role.AGENT:
        return next(matching, next((entry for entry in found if entry.kind == "subagent"), None))
    own = (entry for entry in found if entry.kind in ("tool", "model", "reply"))
    return next(matching, next(own, next(iter(found), None)))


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


def worth_showing(history: Sequence[Change], *, has_approvals: bool) -> Iterator[Change]:
    """Of one run. That it works, or has ended a turn, is news only after trouble.

    A wait for approval that is over has its own entries. It is timed by its arrival, so it would stand after them.
    """
    was_urgent = False
    for change in history:
        if (
            has_approvals
            and awaits_approval(change.record)
            and change.status is Status.WAITING
            and change is not history[-1]
        ):
            continue
        if was_urgent or change.status not in _ROUTINE:
            yield change
        was_urgent = change.status in NEEDS_ATTENTION
