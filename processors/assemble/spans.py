"""Writing spans: making one from events, and filling one in from other records."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache, lru_cache
from itertools import compress, count, filterfalse
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from google.protobuf.message import Message
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from ...collector.agents import names
from ...collector.agents.conventions import UNKNOWN_ERROR, mark_failed, name_span
from ...collector.agents.facts import Decision, Kind
from ...collector.agents.names import Operation
from ...collector.model.attributes import Attributes, from_json, stringify, to_json
from ...collector.model.otlp.mirror import mirror
from ...collector.model.records import EventRecord, Record, SpanRecord
from .messages import Call, TurnSpan

_OF_THE_EVENT = frozenset(("event.name", "event.timestamp", "event.sequence", names.OBSERVATIONS, names.NOTES))
_CONTENT = frozenset(names.CONTENT)
_LEFT_TO_FILL = (*names.CONTENT, names.NOTES)
_NOT_COPIED = _OF_THE_EVENT | _CONTENT
_CONVENTIONAL = ("gen_ai.", "agentcol.", "error.", names.USER_ID)
_COST = (names.COST, names.COST_ESTIMATED)
_NOT_FILLED = frozenset((*_COST, names.OBSERVATIONS, names.NOTES))
_OF_THE_CALL = ("gen_ai.usage.", "gen_ai.request.", "gen_ai.response.", names.PROVIDER, names.TOOL_CALL_ID)
_IDENTITY = frozenset(
    (names.AGENT_NAME, names.AGENT_ID, names.CONVERSATION_ID, names.RUN_ID, names.SESSION_ID, names.SOURCE, *names.WHO)
)
_ENDING = frozenset((names.OUTPUT_MESSAGES, names.ERROR_TYPE, names.ERROR_MESSAGE))
# Events come with few different lists of keys. A large event's list is not remembered, as it could be large too.
_LARGEST_CACHED = 8 * 1024
_OPERATIONS = {
    Kind.MODEL: Operation.CHAT.value,
    Kind.TOOL: Operation.EXECUTE_TOOL.value,
    Kind.APPROVAL: Operation.TOOL_APPROVAL.value,
    Kind.TURN: Operation.INVOKE_AGENT.value,
}


def from_event(event: Record) -> SpanRecord:
    """A span with an event's small attributes. Content follows by `fill`."""
    message: Message = event.message
    data = message.SerializePartialToString()
    select = _select_small if len(data) > _LARGEST_CACHED else _select_small_cached
    wanted, positions = select(tuple(event.attributes), tuple(event.payloads or ()))
    # Protobuf would serialize and parse each pair on its own, which takes more than twice as long.
    pairs = compress(_with_serialized_pairs(type(message)).FromString(data).attributes[:], wanted)
    span = _blank(event)
    span.attributes.note_added(positions)
    span.message.MergeFromString(_with_serialized_pairs(Span)(attributes=pairs).SerializePartialToString())
    return span


def has_content(event: Record) -> bool:
    """Whether `fill` has anything to add to the span that was made from this event."""
    keys = event.attributes.keys()
    return not (keys.isdisjoint(_LEFT_TO_FILL) and keys.isdisjoint(event.payloads or ()))


def with_identity_of(record: Record) -> SpanRecord:
    """A span that shares only a record's identity."""
    return _with_only(record, _IDENTITY)


def fill(span: SpanRecord, record: Record, *, move_content: bool) -> None:
    """Add the conventional attributes that the span lacks. With `move_content`, that leaves the record."""
    mine, theirs = span.attributes, record.attributes
    _settle_cost(mine, theirs)
    absent = filterfalse(mine.keys().__contains__, theirs.keys())
    lacking = [key for key in absent if key.startswith(_CONVENTIONAL) and key not in _NOT_FILLED]
    # An identity that is only a fallback gives way to one that is known.
    known = [key for key in span.fallbacks if key not in record.fallbacks and key in theirs]
    if lacking or known:
        mine.remove(known)
        mine.copy_from(theirs, lacking + known)
        kept = [key for key in span.fallbacks if key not in known]
        span.fallbacks = (*kept, *[key for key in record.fallbacks if key in lacking])
        # An event's content may be structured.
        mine.update({key: stringify(mine.get(key)) for key in _CONTENT.intersection(lacking) if not mine.text(key)})
    if names.REDACTED in theirs and names.REDACTED not in lacking:
        kinds = [*mine.message(names.REDACTED).array_value.values, *theirs.message(names.REDACTED).array_value.values]
        mine[names.REDACTED] = sorted({kind.string_value for kind in kinds})
    if names.NOTES in theirs:
        mine[names.NOTES] = mine.text(names.NOTES) + theirs.text(names.NOTES)
        if move_content:
            theirs.remove((names.NOTES,))
    if move_content and (given := theirs.keys() & _CONTENT):
        theirs.remove([key for key in given if key in lacking or theirs.get(key) == mine.get(key)])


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
    return _with_only(call, _IDENTITY | _ENDING)


def without_ending(root: SpanRecord) -> SpanRecord:
    root.attributes.remove(_ENDING)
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


def mark_as_duplicate(span: SpanRecord, of: bytes) -> None:
    mark_as_part(span)
    span.attributes[names.DUPLICATE_OF] = of.hex()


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
    elif names.OPERATION not in attributes:
        attributes[names.OPERATION] = _OPERATIONS[meaning.kind]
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


def _blank(source: Record) -> SpanRecord:
    span = SpanRecord(Span(kind=Span.SPAN_KIND_INTERNAL), source.resource, source.scope)
    span.source, span.fallbacks = source.source, source.fallbacks
    return span


def _with_only(source: Record, keys: Collection[str]) -> SpanRecord:
    span = _blank(source)
    span.attributes.copy_from(source.attributes, filter(keys.__contains__, source.attributes))
    return span


def _select_small(keys: tuple[str, ...], payloads: tuple[str, ...]) -> tuple[list[bool], dict[str, int]]:
    """Which of an event's attributes its span gets, and their positions there."""
    left_out = _NOT_COPIED.union(payloads)
    wanted = [key not in left_out for key in keys]
    return wanted, dict(zip(compress(keys, wanted), count()))


_select_small_cached = lru_cache(maxsize=128)(_select_small)


@cache
def _with_serialized_pairs(message: type[Message]) -> Any:
    return mirror(message, _leave_pairs_serialized)


def _leave_pairs_serialized(field: FieldDescriptorProto) -> None:
    if field.name == "attributes":
        field.type = field.TYPE_BYTES
        field.ClearField("type_name")
