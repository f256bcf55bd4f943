"""OpenCode's turns. Each is one trace, but its root is often lost at exit (`opencode/edit-content`), so one is built.

The AI SDK's span around each model call is only a step of the turn. A step that asks for no tool call ends the turn.
"""

import re

from .....collector.agents import names
from .....collector.agents.facts import Fact, Kind, Role
from .....collector.model.attributes import read_value, stringify, to_json
from .....collector.model.records import EventRecord, Record, SpanRecord
from .....collector.model.times import MILLISECOND
from ...adapter import Arrival
from ...values import as_list, dig
from ..mapping.adapter import Mapped

_SESSION = "ai.telemetry.metadata.sessionId"
_PARENT_SESSION = "ai.request.headers.x-parent-session-id"
# A log's body is a message and its fields, which look like JSON but hold `undefined`.
_SUBAGENT_CREATED = re.compile(r'created \{"id":"(\w+)".*?"parentID":"\w+".*?"agent":"([^"]+)"')
_MAIN_CALL_BEGINS = re.compile(r'stream \{.*?"session.id":"(\w+)".*?"mode":"primary"')
_LONGEST_LOG = 2000
# A model call may end a moment after its step, and must not pass for work after the turn's end.
_OVERHANG = 10 * MILLISECOND


class OpenCode(Mapped):
    priority = 10  # Before the AI SDK's adapter.

    def normalize(self, record: Record, arrival: Arrival) -> None:
        super().normalize(record, arrival)
        if isinstance(record, EventRecord):
            self._log(record)
        elif isinstance(record, SpanRecord) and record.facts[0].kind is not Kind.HOUSEKEEPING:
            fact = record.facts[0]
            if fact.kind is Kind.TURN:
                self._step(record, fact)
            else:
                self._place(fact, record, self._subagent_of(record))

    def arrange(self, arrival: Arrival) -> None:
        """A call that offers no tools makes a title or a summary, so its step ends no turn."""
        for call in arrival.batch.spans:
            is_model_call = call.source == self.source and call.facts[0].kind is Kind.MODEL
            if is_model_call and names.TOOL_DEFINITIONS not in call.attributes and (step := arrival.parent_of(call)):
                del step.facts[1:]

    def _step(self, step: SpanRecord, as_turn: Fact) -> None:
        attributes, subagent = step.attributes, self._subagent_of(step)
        history = as_list(attributes.json(names.INPUT_MESSAGES))
        attributes.remove((names.OPERATION, names.INPUT_MESSAGES, *names.TOTALS.values()))
        attributes.update({names.AGENT_NAME: "" if subagent else _main_agent(step)})
        step.message.name, step.message.parent_span_id = "step", b""
        step.facts = [Fact(Kind.CONTACT, step.time, as_turn.start)]
        if "tool_call" in as_list(attributes.get(names.FINISH_REASONS)):
            attributes.remove(names.CONTENT)  # Its model call has it too.
        else:
            # The turn's root takes its prompt and answer from this step. After a failure OpenCode may try again.
            prompts = [message for message in history if dig(message, "role") == "user"]
            attributes.update({names.INPUT_MESSAGES: to_json(prompts[-1:]) if prompts else None})
            end = Fact(
                Kind.TURN_END, step.time + _OVERHANG, role=Role.BUILDS, failed=as_turn.failed, inferred=as_turn.inferred
            )
            end.outcome_implied = as_turn.failed
            step.facts.append(end)
        for fact in step.facts:
            self._place(fact, step, subagent)

    def _log(self, log: EventRecord) -> None:
        line = " ".join(map(stringify, as_list(read_value(log.message.body))))[:_LONGEST_LOG]
        if created := _SUBAGENT_CREATED.match(line):
            # Nothing else has a subagent's name.
            log.attributes[names.AGENT_NAME] = created[2]
            log.facts = [Fact(Kind.TURN_START, log.time, role=Role.ADDS)]
            self._place(log.facts[0], log, created[1])
        elif begun := _MAIN_CALL_BEGINS.match(line):
            # A step that starts a subagent ends after it, and the run must not take the subagent's name meanwhile.
            log.attributes.update({names.AGENT_NAME: _main_agent(log), names.CONVERSATION_ID: begun[1]})
            log.facts = [Fact(Kind.CONTACT, log.time)]

    def _subagent_of(self, span: SpanRecord) -> str:
        return span.attributes.text(_SESSION) if _PARENT_SESSION in span.attributes else ""

    def _place(self, fact: Fact, record: SpanRecord | EventRecord, subagent: str) -> None:
        fact.moves_to_turn, fact.turn = True, self.key(record.message.trace_id)
        if subagent:
            fact.subagent, fact.turn, fact.outer_turn = True, self.key(subagent), fact.turn


def _main_agent(record: Record) -> str:
    return record.resource.attributes.text(names.AGENT_NAME) or record.resource.attributes.text(names.SERVICE_NAME)
