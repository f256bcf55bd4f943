"""Making a span from events, and filling one in from them."""

from collections.abc import Iterable, Sequence

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from ...collector.agents import names
from ...collector.agents.conventions import UNKNOWN_ERROR, mark_failed, name_span
from ...collector.agents.facts import Decision, Fact, Kind
from ...collector.agents.names import Operation
from ...collector.model.attributes import Attributes, from_json, stringify, to_json
from ...collector.model.records import EventRecord, Record, SpanRecord

_OF_THE_EVENT = frozenset(("event.name", "event.timestamp", "event.sequence"))
_CONVENTIONAL = ("gen_ai.", "agentcol.", "error.", names.USER_ID)
_COST = (names.COST, names.COST_ESTIMATED)
_OF_THE_CALL = ("gen_ai.usage.", "gen_ai.request.", "gen_ai.response.", names.PROVIDER, names.TOOL_CALL_ID)
_IDENTITY = (names.AGENT_NAME, names.AGENT_ID, names.CONVERSATION_ID, names.RUN_ID, names.SESSION_ID, names.USER_ID)
_OPERATIONS = {
    Kind.MODEL: Operation.CHAT,
    Kind.TOOL: Operation.EXECUTE_TOOL,
    Kind.APPROVAL: Operation.TOOL_APPROVAL,
    Kind.TURN: Operation.INVOKE_AGENT,
}


def span_from(event: Record) -> SpanRecord:
    """A span with an event's small attributes. Content follows by `fill`."""
    return _blank(event, event.attributes.keys() - _OF_THE_EVENT - {*names.CONTENT, *(event.payloads or ())})


def span_beside(record: Record) -> SpanRecord:
    """A span that shares only a record's identity."""
    return _blank(record, {*_IDENTITY, names.SOURCE})


def fill(span: SpanRecord, piece: Record, *, move: bool) -> None:
    """Add the conventional attributes that the span lacks. With `move`, content that it takes leaves the piece."""
    mine, theirs = span.attributes, piece.attributes
    _settle_cost(mine, theirs)
    present = mine.keys()
    lacking = [key for key in theirs if key not in present and key.startswith(_CONVENTIONAL) and key not in _COST]
    # An identity that is only a fallback gives way to one that is known.
    known = [key for key in span.fallbacks if key in theirs and key not in piece.fallbacks]
    mine.remove(known)
    mine.copy_from(theirs, lacking + known)
    span.fallbacks = tuple(key for key in span.fallbacks if key not in known)
    span.fallbacks += tuple(key for key in piece.fallbacks if key in lacking)
    if names.REDACTED in theirs and names.REDACTED not in lacking:
        kinds = [*mine.message(names.REDACTED).array_value.values, *theirs.message(names.REDACTED).array_value.values]
        mine[names.REDACTED] = sorted({kind.string_value for kind in kinds})
    content = [key for key in names.CONTENT if key in lacking]
    mine.update({key: stringify(mine.get(key)) for key in content if not mine.text(key)})  # An event's is structured.
    if move:
        told = theirs.keys() & names.CONTENT
        theirs.remove([key for key in told if key in content or theirs.get(key) == mine.get(key)])


def point_at(span: SpanRecord, pieces: Iterable[Record]) -> None:
    """Let the events of a call that has left their trace, or that had none, name its span."""
    for piece in pieces:
        if isinstance(piece, EventRecord) and piece.message.trace_id != span.message.trace_id:
            piece.message.trace_id, piece.message.span_id = span.message.trace_id, span.message.span_id


def answer_of(call: Record) -> SpanRecord:
    """What a turn takes from the record of the call that ends it."""
    return _blank(call, {*_IDENTITY, names.SOURCE, names.OUTPUT_MESSAGES, names.ERROR_TYPE, names.ERROR_MESSAGE})


def without_ending(root: SpanRecord) -> SpanRecord:
    root.attributes.remove((names.OUTPUT_MESSAGES, names.ERROR_TYPE, names.ERROR_MESSAGE))
    return root


def complete(span: SpanRecord, twin: SpanRecord) -> None:
    """Add what only another instrumentation saw of the request, the response and the usage."""
    _settle_cost(span.attributes, twin.attributes)
    span.attributes.copy_from(twin.attributes, [key for key in twin.attributes if key.startswith(_OF_THE_CALL)])
    if span.attributes.text(names.ERROR_TYPE) == UNKNOWN_ERROR:
        span.attributes.update({names.ERROR_TYPE: twin.attributes.text(names.ERROR_TYPE)})
    name_span(span)


def gather_messages(span: SpanRecord, pieces: Sequence[Record]) -> None:
    """Move onto a span, in order, the messages of records that hold one each."""
    for key in (names.INPUT_MESSAGES, names.OUTPUT_MESSAGES):
        holders = [piece for piece in sorted(pieces, key=lambda piece: piece.time) if key in piece.attributes]
        if holders and key not in span.attributes:
            lists = (from_json(holder.attributes.pop(key)) for holder in holders)
            span.attributes[key] = to_json([item for items in lists if isinstance(items, list) for item in items])


def finish(span: SpanRecord, fact: Fact) -> None:
    """Write what the joined fact says onto its span."""
    attributes = span.attributes
    if fact.kind is Kind.TURN and fact.aside:
        attributes.remove((names.OPERATION,))
        span.message.name = attributes.text(names.TASK_NAME) or span.message.name or "task"
    else:
        attributes.fill({names.OPERATION: _OPERATIONS[fact.kind]})
    if fact.kind is Kind.APPROVAL:
        attributes.remove((names.ERROR_TYPE, names.ERROR_MESSAGE))
    elif fact.aside:
        attributes[names.ASIDE] = True
    if fact.failed:
        message = attributes.text(names.ERROR_MESSAGE)
        attributes.remove((names.ERROR_MESSAGE,))
        mark_failed(span, "denied" if fact.decision is Decision.DENIED else "", message)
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
