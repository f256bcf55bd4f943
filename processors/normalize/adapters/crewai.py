"""A coworker has no span: its calls are right under the tool that hands it the work (crewai/basic)."""

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from ....collector.agents import names
from ....collector.agents.names import Operation
from ....collector.model.records import Record, SpanRecord
from ..adapter import Arrival
from ..values import as_object, as_text, first
from .mapping.adapter import Mapped

_DELEGATIONS = ("delegate_work_to_coworker", "ask_question_to_coworker")


class CrewAI(Mapped):
    def normalize(self, record: Record, arrival: Arrival) -> None:
        super().normalize(record, arrival)
        tool = record.attributes.text(names.TOOL_NAME).lower().replace(" ", "_")
        if isinstance(record, SpanRecord) and tool in _DELEGATIONS:
            self._add_coworker(record, arrival)

    def _add_coworker(self, tool: SpanRecord, arrival: Arrival) -> None:
        """The coworker's span takes over the tool's id, which the calls name as their parent."""
        arguments, given = as_object(tool.attributes.json(names.TOOL_ARGUMENTS)), tool.message
        if not (name := as_text(arguments.get("coworker")).strip()):
            return
        message = Span(trace_id=given.trace_id, span_id=given.span_id, status=given.status)
        message.start_time_unix_nano, message.end_time_unix_nano = given.start_time_unix_nano, given.end_time_unix_nano
        given.span_id = message.parent_span_id = self.key(given.trace_id.hex(), given.span_id.hex())[:8]
        coworker = SpanRecord(message, tool.resource, tool.scope)
        coworker.source = self.source
        coworker.attributes.update(
            {
                names.SOURCE: self.source,
                names.OPERATION: Operation.INVOKE_AGENT,
                names.AGENT_NAME: name,
                names.CONVERSATION_ID: tool.attributes.get(names.CONVERSATION_ID),
                names.INPUT_MESSAGES: first(arguments, "task", "question"),
                names.OUTPUT_MESSAGES: tool.attributes.get(names.TOOL_RESULT),
            }
        )
        self.general.finish(coworker)
        arrival.batch.add(coworker)
