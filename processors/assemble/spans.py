"""Writing spans: making one from events, and filling one in from other records."""

from collections.abc import Iterable, Sequence

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from ...collector.agents import names
from ...collector.agents.conventions import UNKNOWN_ERROR, mark_failed, name_span
from ...collector.agents.facts import Decision, Kind
from ...collector.agents.names import Operation
from ...collector.model.attributes import Attributes, from_json, stringify, to_json
from ...collector.model.records import EventRecord, Record, SpanRecord
from .messages import Call, TurnSpan

_OF_THE_EVENT = frozenset(("event.name", "event.timestamp", "event.sequence", names.OBSERVATIONS, names.NOTES))
_CONVENTIONAL = ("gen_ai.", "agentcol.", "error.", names.USER_ID)
_COST = (names.COST, names.COST_ESTIMATED)
_NOT_FILLED = frozenset((*_COST, names.OBSERVATIONS, names.NOTES))
_OF_THE_CALL = ("gen_ai.usage.", "gen_ai.request.", "gen_ai.response.", names.PROVIDER, names.TOOL_CALL_ID)
_IDENTITY = (names.AGENT_NAME, names.AGENT_ID, names.CONVERSATION_ID, names.RUN_ID, names.SESSION_ID, *names.WHO)
_OPERATIONS = {
    Kind.MODEL: Operation.CHAT,
    Kind.TOOL: Operation.EXECUTE_TOOL,
    Kind.APPROVAL: Operation.TOOL_APPROVAL,
    Kind.TURN: Operation.INVOKE_AGENT,
}


def from_event(event: Record) -> SpanRecord:
    """A span with an event's small attributes. Content follows by `fill`."""
    return _blank(event, event.attributes.keys() - _OF_THE_EVENT - {*names.CONTENT, *(event.payloads or ())})


def with_identity_of(record: Record) -> SpanRecord:
    """A span that shares only a record's identity."""
    return _blank(record, {*_IDENTITY, names.SOURCE})


def fill(span: SpanRecord, record: Record, *, move_content: bool) -> None:
    """Add the conventional attributes that the span lacks. With `move_content`, that leaves the record."""
    mine, theirs = span.attributes, record.attributes
    _settle_cost(mine, theirs)
    present = mine.keys()
    lacking = [key for key in theirs if key not in present and key.startswith(_CONVENTIONAL) and key not in _NOT_FILLED]
    # An identity that is only a fallback gives way to one that is known.
    known = [key for key in span.fallbacks if key in theirs and key not in record.fallbacks]
    mine.remove(known)
    mine.copy_from(theirs, lacking + known)
    span.fallbacks = tuple(key for key in span.fallbacks if key not in known)
    span.fallbacks += tuple(key for key in record.fallbacks if key in lacking)
    if names.REDACTED in theirs and names.REDACTED not in lacking:
        kinds = [*mine.message(names.REDACTED).array_value.values, *theirs.message(names.REDACTED).array_value.values]
        mine[names.REDACTED] = sorted({kind.string_value for kind in kinds})
    if names.NOTES in theirs:
        mine[names.NOTES] = mine.text(names.NOTES) + theirs.text(names.NOTES)
    content = [key for key in names.CONTENT if key in lacking]
    mine.update({key: stringify(mine.get(key)) for key in content if not mine.text(key)})  # An event's is structured.
    if move_content:
        theirs.remove((names.NOTES,))
        given = theirs.keys() & names.CONTENT
        theirs.remove([key for key in given if key in content or theirs.get(key) == mine.get(key)])


def locate(span: SpanRecord, event: Record, span_id: bytes, call: Call) -> None:
    """Give a built span its ids and times. It stands where its event was sent, unless a turn then takes it."""
    message = span.message
    message.trace_id, message.span_id, message.parent_span_id = event.message.trace_id, span_id, event.message.span_id
    message.start_time_unix_nano, message.end_time_unix_nano = min(call.began, call.end), call.end


def point_at(span: SpanRecord, records: Iterable[Record]) -> None:
    """Let the events of a call that has left their trace, or that had none, name its span."""
    for record in records:
        if isinstance(record, EventRecord) and record.message.trace_id != span.message.trace_id:
            record.message.trace_id, record.message.span_id = span.message.trace_id, span.message.span_id


def answer_of(call: Record) -> SpanRecord:
    """What a turn takes from the record of the call that ends it."""
    return _blank(call, {*_IDENTITY, names.SOURCE, names.OUTPUT_MESSAGES, names.ERROR_TYPE, names.ERROR_MESSAGE})


def without_ending(root: SpanRecord) -> SpanRecord:
    root.attributes.remove((names.OUTPUT_MESSAGES, names.ERROR_TYPE, names.ERROR_MESSAGE))
    return root


def complete(span: SpanRecord, duplicate: SpanRecord) -> None:
    """Add what only another instrumentation saw of the request, the response and the usage."""
    _settle_cost(span.attributes, duplicate.attributes)
    span.attributes.copy_from(
        duplicate.attributes, [key for key in duplicate.attributes if key.startswith(_OF_THE_CALL)]
    )
    if span.attributes.text(names.ERROR_TYPE) == UNKNOWN_ERROR:
        span.attributes.update({names.ERROR_TYPE: duplicate.attributes.text(names.ERROR_TYPE)})
    name_span(span)


def mark_as_part(span: SpanRecord) -> None:
    """A span whose usage now stands on another must not count again."""
    attributes = span.attributes
    attributes.remove([key for key in attributes if key.startswith(names.USAGE_PREFIXES)])
    attributes.remove((names.OPERATION, names.TOOL_FINGERPRINT))


def gather_messages(span: SpanRecord, records: Sequence[Record]) -> None:
    """Move onto a span, in order, the messages of records that hold one each."""
    for key in (names.INPUT_MESSAGES, names.OUTPUT_MESSAGES):
        holders = [record for record in sorted(records, key=lambda record: record.time) if key in record.attributes]
        if holders and key not in span.attributes:
            lists = (from_json(holder.attributes.pop(key)) for holder in holders)
            span.attributes[key] = to_json([item for items in lists if isinstance(items, list) for item in items])


def finish(span: SpanRecord, meaning: Call | TurnSpan) -> None:
    """Write onto a span what all its records together say: its operation, name and status."""
    attributes = span.attributes
    if meaning.kind is Kind.TURN and meaning.aside:
        attributes.remove((names.OPERATION,))
        span.message.name = attributes.text(names.TASK_NAME) or span.message.name or "task"
    else:
        attributes.fill({names.OPERATION: _OPERATIONS[meaning.kind]})
    if meaning.kind is Kind.APPROVAL:
        attributes.remove((names.ERROR_TYPE, names.ERROR_MESSAGE))
    elif meaning.aside:
        attributes[names.ASIDE] = True
    if meaning.failed:
        message = attributes.text(names.ERROR_MESSAGE)
        attributes.remove((names.ERROR_MESSAGE,))
        is_denied = isinstance(meaning, Call) and meaning.decision is Decision.DENIED
        mark_failed(span, "denied" if is_denied else "", message)
    name_span(span)


def _settle_cost(mine: Attributes, theirs: Attributes) -> None:
    """An estimate gives way to a reported cost, and to an estimate that was made from more of the usage."""
    if names.COST not in theirs:
        return
    if names.COST_ESTIMATED in mine and (
        names.COST_ESTIMATED not in theirs or any(key in theirs and key not in mine for key in names.USAGE)
    ):
        mine.remove(_COST)
    if names.COST not in mine:
        mine.copy_from(theirs, _COST)


def _blank(source: Record, keys: Iterable[str]) -> SpanRecord:
    wanted = frozenset(keys)
    span = SpanRecord(Span(kind=Span.SPAN_KIND_INTERNAL), source.resource, source.scope)
    span.attributes.copy_from(source.attributes, filter(wanted.__contains__, source.attributes))
    span.source, span.fallbacks = source.source, source.fallbacks
    return span
