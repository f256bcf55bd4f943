"""Approvals, shown in the order in which they happened: asked, decided, ran.

Runtimes report one in three ways: as one span under its call (`claude-code/waiting`), as a span for the question and
another for the answer, a turn later (`cloudflare-agents/think-approval`), or only in messages (`ai-sdk/v6-approval`).
"""

from collections import defaultdict
from collections.abc import Sequence

from ....collector.agents import messages, names
from ....collector.agents.facts import Decision
from ....collector.agents.messages import Fields
from ....collector.model.attributes import stringify
from ..queries.spans import Span
from ..store.rows import Role
from .entries import Entry
from .turns import Step


def call_id(span: Span) -> str:
    return span.attributes.text(names.TOOL_CALL_ID)


def by_call(steps: Sequence[Step]) -> dict[Span, list[Span]]:
    """For each tool call, its approvals that come after it among the steps, and so must be shown before their turn."""
    found: dict[Span, list[Span]] = defaultdict(list)
    calls: dict[str, Span] = {}
    for span, above in steps:
        if span.role == Role.TOOL and call_id(span):
            calls[call_id(span)] = span
        elif span.role == Role.APPROVAL:
            call = calls.get(call_id(span))
            if call and span.started <= call.ended:
                found[call].append(span)
            elif above and above.role == Role.TOOL and call_id(span) in ("", call_id(above)):
                found[above].append(span)
    return found


class Approvals:
    """Its methods return the entries to add. A request that is already on the page becomes the question."""

    def __init__(self) -> None:
        self._questions: dict[str | Span, Entry] = {}
        """By the call's id, or else its span."""
        self._answers_heard: set[str] = set()

    def note_request(self, id: str, request: Entry) -> None:
        if id:
            self._questions[id] = request

    def is_denied(self, call: Span) -> bool:
        question = self._questions.get(call_id(call) or call)
        was_denied = call.failed and question is not None and question.decision == Decision.DENIED
        return was_denied or call.attributes.text(names.APPROVAL_DECISION) == Decision.DENIED

    def of_span(self, span: Span, call: Span | None, depth: int) -> list[Entry]:
        """`span` is an approval, or a call that was denied."""
        key = call_id(call or span) or call or span
        known = self._questions.get(key)
        decision = Decision.DENIED if span is call else span.attributes.text(names.APPROVAL_DECISION)
        if known and known.decision and span is call:
            known.arguments = known.arguments or span.attributes.get(names.TOOL_ARGUMENTS)
            known.also.append(span.span)
            return []
        fresh = Entry.of_call("asked", call or span, depth)
        fresh.began, fresh.arguments = span.started, fresh.arguments or span.attributes.get(names.TOOL_ARGUMENTS)
        question, entries = self._ask(key, fresh)
        if decision in ("", Decision.PENDING):
            question.also.append(span.span)
            return entries
        return [*entries, _decided(question, decision, span, depth, span.ended)]

    def asked_in(self, output: list[Fields]) -> None:
        for part in output:
            request = self._questions.get(stringify(part.get("tool_call_id")))
            if request and part.get("type") == "tool_approval_request":
                request.kind = "asked"

    def answered_in(self, heard: list[Fields], span: Span, depth: int) -> list[Entry]:
        entries: list[Entry] = []
        for answer in messages.parts(messages.unanswered(heard), "tool_approval_response"):
            approval = stringify(answer.get("approval_id"))
            if approval not in self._answers_heard:
                self._answers_heard.add(approval)
                id = stringify(_part(heard, "tool_approval_request", "approval_id", approval).get("tool_call_id"))
                call = _part(heard, "tool_call", "id", id)
                question, new = self._ask(
                    id or span, Entry("asked", span, depth, stringify(call.get("name")), call.get("arguments"))
                )
                decision = Decision.APPROVED if answer.get("approved") is True else Decision.DENIED
                entries += (*new, _decided(question, decision, span, depth, span.started))
        return entries

    def _ask(self, key: str | Span, fresh: Entry) -> tuple[Entry, list[Entry]]:
        """Some providers use a call's id again, so a question that has its answer is not this one."""
        known = self._questions.get(key)
        if known and not known.decision:
            known.kind = "asked"
            known.arguments = fresh.arguments if known.arguments is None else known.arguments
            return known, []
        self._questions[key] = fresh
        return fresh, [fresh]


def _decided(question: Entry, decision: str, span: Span, depth: int, time: int) -> Entry:
    question.decision = decision
    return Entry("decided", span, depth, question.text, began=time, decision=decision, asked=question)


def _part(heard: list[Fields], kind: str, field: str, value: str) -> Fields:
    return next((part for part in reversed(messages.parts(heard, kind)) if part.get(field) == value), dict[str, str]())


def open_questions(entries: Sequence[Entry], time: int) -> list[Entry]:
    """What the last model call asked for, and nobody had decided by this time."""
    calls = (
        index
        for index, each in enumerate(entries)
        if each.kind in ("model", "reply") and each.span.role == Role.MODEL and not each.span.aside
    )
    last_call = max(calls, default=0)
    decided = {entry.asked for entry in entries if entry.kind == "decided" and entry.time < time}
    return [entry for entry in entries[last_call:] if entry.kind in ("asked", "request") and entry not in decided]
