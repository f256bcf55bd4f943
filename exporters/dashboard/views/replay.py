"""A turn's spans, shown as a conversation: each thing that was said or done, once."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ....collector.agents import messages, names
from ....collector.model.attributes import stringify
from ..queries.spans import Span
from ..store.rows import Role
from .approvals import Approvals, by_call, call_id
from .entries import Entry
from .turns import Step

_DEEPEST_INDENT = 3
_NEIGHBORS = 100
"""How far beyond the page's own steps a call may lie from the model's asking for it, or from its approval."""


class _Place(NamedTuple):
    span: Span | None = None
    agent: Span | None = None
    depth: int = 0
    in_tool: bool = False
    is_subagent: bool = False

    def below(self, span: Span) -> "_Place":
        if span.role != Role.AGENT:
            return _Place(span, self.agent, self.depth, self.in_tool or span.role == Role.TOOL)
        is_subagent = self.in_tool or (self.agent is not None and self.agent.agent not in ("", span.agent))
        return _Place(span, span, min(self.depth + is_subagent, _DEEPEST_INDENT), is_subagent=is_subagent)


class Conversation:
    """For the turns of one page, in order: instructions are shown only when they change, and approvals span turns."""

    def __init__(self) -> None:
        self._instructions: set[str] = set()
        self._approvals = Approvals()

    def turn(self, steps: Sequence[Step], first: int, end: int, prompt: Span | None = None) -> list[Entry]:
        """Of the steps from `first` and before `end`. The others only say whose steps these are."""
        nearby = steps[max(first - _NEIGHBORS, 0) : end + _NEIGHBORS]
        tools = (span for span, _ in nearby if span.role == Role.TOOL)
        self._reported = {call_id(tool) or tool.attributes.text(names.TOOL_NAME) for tool in tools}
        self._approvals_of = by_call(nearby)
        self._entries: list[Entry] = []
        self._said: set[tuple[str, int, str]] = set()
        self._repeats = Counter[str]()
        self._awaiting: dict[str, Entry] = {}
        if prompt and not first:
            self._hear(prompt, 0)
        shown_with_calls = {approval for approvals in self._approvals_of.values() for approval in approvals}
        path = [_Place()]
        for index, (span, above) in enumerate(steps[:end]):
            self._climb(path, above, is_shown=index > first)
            if index == first:
                self._entries += (_subagent(each, is_continued=True) for each in path if each.is_subagent)
            path.append(path[-1].below(span))
            if index >= first and span not in shown_with_calls:
                self._add(span, path[-1])
        self._climb(path, steps[end].above if end < len(steps) else None, is_shown=True)
        return self._entries

    def _climb(self, path: list[_Place], above: Span | None, *, is_shown: bool) -> None:
        while len(path) > 1 and path[-1].span is not above:
            place = path.pop()
            if is_shown and place.span and place.span.role == Role.AGENT:
                self._leave(place.span, place.depth)
                # The next agent at this depth may well be asked the same.
                deepest = path[-1].depth if path[-1].agent else -1
                self._said = {said for said in self._said if said[1] <= deepest}

    def _add(self, span: Span, place: _Place) -> None:
        if span.role == Role.AGENT:
            self._entries += [_subagent(place)] if place.is_subagent else []
            self._hear(span, place.depth)
        elif span.role == Role.MODEL:
            self._model(span, place.depth)
        elif span.role == Role.TOOL:
            self._tool(span, place.depth)
        else:
            self._entries += self._approvals.of_span(span, None, place.depth)

    def _hear(self, span: Span, depth: int) -> None:
        """Take from a span's input what is new: instructions, the prompt, decisions, and results without a span."""
        heard = messages.read(span.attributes, names.INPUT_MESSAGES)
        system = messages.parts(messages.of_role(heard, "system"))
        instructions = messages.spoken(messages.read(span.attributes, names.SYSTEM_INSTRUCTIONS) + system)
        if instructions and instructions not in self._instructions:
            self._instructions.add(instructions)
            self._entries.append(Entry("instructions", span, depth, instructions))
        self._entries += self._approvals.answered_in(heard, span, depth)
        prompt = messages.spoken(messages.parts(messages.of_role(messages.unanswered(heard), "user")))
        self._prompt(Entry("prompt", span, depth, prompt))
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
        output = messages.read(span.attributes, names.OUTPUT_MESSAGES)
        thoughts = "\n\n".join(stringify(part.get("content")) for part in messages.parts(output, "reasoning"))
        self._say(Entry("reasoning", span, depth, thoughts.strip()))
        text = messages.spoken(messages.parts(output))
        self._said.add(("reply", depth, text))
        self._entries.append(Entry("reply" if text else "model", span, depth, text))
        for part in messages.parts(output, "tool_call"):
            id, name = stringify(part.get("id")), stringify(part.get("name"))
            if self._reported.isdisjoint((id or None, name)):
                self._awaiting[id] = request = Entry("request", span, depth, name, part.get("arguments"))
                self._approvals.note_request(id, request)
                self._entries.append(request)

    def _tool(self, span: Span, depth: int) -> None:
        for approval in self._approvals_of.get(span, ()):
            self._entries += self._approvals.of_span(approval, span, depth)
        if self._approvals.is_denied(span):
            self._entries += self._approvals.of_span(span, span, depth)
            return
        entry = Entry.of_call("tool", span, depth)
        entry.began = max((span.started, *(each.ended for each in self._approvals_of.get(span, ()))))
        if fingerprint := span.attributes.text(names.TOOL_FINGERPRINT):
            self._repeats[fingerprint] += 1
            entry.repeat = self._repeats[fingerprint]
        if entry.result is None and (id := call_id(span)):
            self._awaiting[id] = entry
        self._entries.append(entry)

    def _leave(self, span: Span, depth: int) -> None:
        """An agent's span repeats what its model calls said, unless they were recorded without content."""
        output = messages.parts(messages.read(span.attributes, names.OUTPUT_MESSAGES))
        self._approvals.asked_in(output)
        texts = {messages.spoken([part]) for part in output} - {""}
        if not any(("reply", depth, text) in self._said for text in texts):
            self._say(Entry("reply", span, depth, messages.spoken(output)))
        self._say(Entry("failure", span, depth, span.error))

    def _say(self, entry: Entry) -> None:
        key = (entry.kind, entry.depth, entry.text)
        if entry.text and key not in self._said:
            self._said.add(key)
            self._entries.append(entry)


def _subagent(place: _Place, *, is_continued: bool = False) -> Entry:
    assert place.span
    return Entry("subagent", place.span, place.depth, place.span.agent + (", continued" if is_continued else ""))
