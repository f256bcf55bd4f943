"""A turn's spans, retold as a conversation: each thing that was said or done, once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ....collector.agents import names
from ....collector.agents.health.record import Reason
from ....collector.model.attributes import Value, stringify
from ..queries.runs import Change
from ..queries.spans import Span
from ..store.rows import Role
from . import messages
from .tree import walk

_DEEPEST_INDENT = 3


@dataclass(slots=True)
class Entry:
    kind: Literal[
        "instructions", "prompt", "context", "model", "reply", "reasoning", "tool", "approval", "subagent", "failure"
    ]
    span: Span
    depth: int = 0
    """How many subagents deep."""
    text: str = ""
    """What was said, or a tool's name."""
    arguments: Value = None
    result: Value = None
    repeat: int = 0
    """Of a tool call: the how-manieth it is with these arguments and this result."""
    is_request: bool = False
    """A tool call that is known only from the model's asking for it."""

    @property
    def time(self) -> int:
        return self.span.ended if self.kind in ("reply", "failure") else self.span.started


class _Place(NamedTuple):
    agent: Span | None = None
    depth: int = 0
    in_tool: bool = False


class Retelling:
    """For the turns of one session, in order: instructions are told only when they change."""

    def __init__(self) -> None:
        self._instructions: set[str] = set()

    def turn(self, spans: Sequence[Span], prompt: Span | None, *, is_whole: bool) -> list[Entry]:
        self._entries: list[Entry] = []
        self._said: set[tuple[str, int, str]] = set()
        self._repeats = Counter[str]()
        tools = [span.attributes for span in spans if span.role == Role.TOOL]
        self._reported = {tool.text(names.TOOL_CALL_ID) or tool.text(names.TOOL_NAME) for tool in tools}
        self._awaiting: dict[str, Entry] = {}
        places: dict[Span | None, _Place] = {None: _Place()}
        open_agents: list[tuple[Span, int]] = []
        levels: dict[Span | None, int] = {None: 0}
        if prompt:
            self._hear(prompt, 0)
        for span, parent in walk(spans):
            levels[span] = levels[parent] + 1
            while open_agents and levels[open_agents[-1][0]] >= levels[span]:
                self._leave(*open_agents.pop())
                # The next agent at this depth may well be asked the same.
                deepest = open_agents[-1][1] if open_agents else -1
                self._said = {said for said in self._said if said[1] <= deepest}
            places[span] = self._tell(span, places[parent])
            if span.role == Role.AGENT:
                open_agents.append((span, places[span].depth))
        while open_agents and is_whole:
            self._leave(*open_agents.pop())
        return self._entries

    def _tell(self, span: Span, place: _Place) -> _Place:
        match span.role:
            case Role.AGENT:
                if place.in_tool or (place.agent is not None and place.agent.agent not in ("", span.agent)):
                    place = _Place(span, min(place.depth + 1, _DEEPEST_INDENT))
                    self._entries.append(Entry("subagent", span, place.depth, span.agent))
                self._hear(span, place.depth)
                return _Place(span, place.depth)
            case Role.MODEL:
                self._model(span, place.depth)
            case Role.TOOL:
                self._tool(span, place.depth)
                return place._replace(in_tool=True)
            case Role.APPROVAL:
                self._entries.append(Entry("approval", span, place.depth, span.attributes.text(names.TOOL_NAME)))
            case _:
                pass
        return place

    def _hear(self, span: Span, depth: int) -> None:
        """Take from a span's input what is new: instructions, the prompt, and results that no tool span had."""
        heard = messages.read(span, names.INPUT_MESSAGES)
        system = messages.parts([message for message in heard if message.get("role") == "system"])
        instructions = messages.spoken(messages.read(span, names.SYSTEM_INSTRUCTIONS) + system)
        if instructions and instructions not in self._instructions:
            self._instructions.add(instructions)
            self._entries.append(Entry("instructions", span, depth, instructions))
        self._prompt(Entry("prompt", span, depth, messages.prompt(heard)))
        for part in messages.parts(heard, "tool_call_response") if self._awaiting else ():
            if entry := self._awaiting.pop(stringify(part.get("id")), None):
                entry.result = part.get("response")

    def _prompt(self, entry: Entry) -> None:
        """A runtime may wrap the user's words in text of its own before the model gets them."""
        last = next((each for each in reversed(self._entries) if each.kind != "instructions"), None)
        if last and last.kind == "prompt" and last.text != entry.text and last.text in entry.text:
            self._said.add(("prompt", entry.depth, entry.text))
            entry.kind = "context"
        self._say(entry)

    def _model(self, span: Span, depth: int) -> None:
        if span.aside:
            self._entries.append(Entry("model", span, depth))
            return
        self._hear(span, depth)
        output = messages.read(span, names.OUTPUT_MESSAGES)
        thoughts = "\n\n".join(stringify(part.get("content")) for part in messages.parts(output, "reasoning"))
        self._say(Entry("reasoning", span, depth, thoughts.strip()))
        text = messages.spoken(messages.parts(output))
        self._said.add(("reply", depth, text))
        self._entries.append(Entry("reply" if text else "model", span, depth, text))
        for part in messages.parts(output, "tool_call"):
            id, name = stringify(part.get("id")), stringify(part.get("name"))
            if self._reported.isdisjoint((id or None, name)):
                self._awaiting[id] = Entry("tool", span, depth, name, part.get("arguments"), is_request=True)
                self._entries.append(self._awaiting[id])

    def _tool(self, span: Span, depth: int) -> None:
        attributes = span.attributes
        name = attributes.text(names.TOOL_NAME) or span.name
        entry = Entry(
            "tool", span, depth, name, attributes.get(names.TOOL_ARGUMENTS), attributes.get(names.TOOL_RESULT)
        )
        if fingerprint := attributes.text(names.TOOL_FINGERPRINT):
            self._repeats[fingerprint] += 1
            entry.repeat = self._repeats[fingerprint]
        if entry.result is None and (id := attributes.text(names.TOOL_CALL_ID)):
            self._awaiting[id] = entry
        self._entries.append(entry)

    def _leave(self, span: Span, depth: int) -> None:
        """An agent's span repeats what its model calls said, unless they were recorded without content."""
        output = messages.parts(messages.read(span, names.OUTPUT_MESSAGES))
        texts = {messages.spoken([part]) for part in output} - {""}
        if not any(("reply", depth, text) in self._said for text in texts):
            self._say(Entry("reply", span, depth, messages.spoken(output)))
        self._say(Entry("failure", span, depth, messages.error(span)))

    def _say(self, entry: Entry) -> None:
        key = (entry.kind, entry.depth, entry.text)
        if entry.text and key not in self._said:
            self._said.add(key)
            self._entries.append(entry)


def worth_telling(changes: Iterable[Change]) -> list[Change]:
    """By time. That a run has just begun is no news in its own conversation."""
    told = (each for each in changes if each.record.reason is not Reason.WINDOW_OPEN or each.record.alert)
    return sorted(told, key=lambda change: change.time)


def with_changes(entries: list[Entry], changes: list[Change], until: float) -> Iterator[Entry | Change]:
    """Put the changes of health from before `until` among the entries, by time. They are taken from the list."""
    for entry in entries:
        while changes and changes[0].time < min(entry.time, until):
            yield changes.pop(0)
        yield entry
    while changes and changes[0].time < until:
        yield changes.pop(0)


def is_open(spans: Sequence[Span]) -> bool:
    """A span is sent when it ends, so the root of a turn that goes on is missing."""
    return bool(spans[0].parent) and spans[0].role != Role.AGENT and all(span.span != spans[0].parent for span in spans)


def missing_content(entries: Sequence[Entry], *, may_yet_come: bool) -> list[str]:
    """The classes of content of which these entries should have some, and have none."""
    tools = [entry for entry in entries if entry.kind == "tool"]
    kinds = {entry.kind for entry in entries}
    finished = [entry for entry in tools if not (entry.span.failed or entry.is_request)]
    lacking = {
        "messages": not may_yet_come and "model" in kinds and kinds.isdisjoint(("prompt", "reply")),
        "tool arguments": tools and all(entry.arguments is None for entry in tools),
        "tool results": finished and all(entry.result is None for entry in tools),
    }
    return [name for name, is_missing in lacking.items() if is_missing]
