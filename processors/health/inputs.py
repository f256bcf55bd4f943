"""Observations and metrics as plain values. This is the only place that reads a record."""

import re
from enum import StrEnum
from hashlib import blake2b
from operator import attrgetter
from typing import TypeAlias

import msgspec
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_DELTA, NumberDataPoint

from ...collector.agents import names
from ...collector.agents.facts import Decision, Dependency, Fact, Kind, Run
from ...collector.agents.hashing import Key
from ...collector.agents.health.results import comparable
from ...collector.model.attributes import Attributes, as_number
from ...collector.model.batch import Observation
from ...collector.model.records import EventRecord, MetricRecord, Resource, SpanRecord
from .config import Contracts

_LABEL_LENGTH = 120
_ID_LENGTH = 512
_MAX_KEYS = 8
_MAX_RESOURCE_BYTES = 4096
_MAX_AMOUNT = 10**12
"""No call has more tokens or dollars, and sums of such numbers can still be stored."""
_USAGE = (names.COST, names.INPUT_TOKENS, names.OUTPUT_TOKENS)
_ORDER = attrgetter("arrived", "fact.time")
_FOLDERS = re.compile(r"(?<![\w./:~-])(?:[A-Za-z]:|~)?[/\\](?:[^\s/\\]+[/\\])+")


class WaitOrigin(StrEnum):
    REPORTED = "reported"
    """The application sent a `wait` event."""
    RUNTIME = "runtime"
    """The runtime showed it, as with a permission prompt. A new turn ends it."""
    POLLING = "polling"
    """A tool was called that the contract lists under `wait.tools`."""


class _Event(msgspec.Struct, frozen=True, tag=True, omit_defaults=True, gc=False):
    pass


class ModelCall(_Event, frozen=True):
    failed: bool
    usd: float | None
    """None if it has no price."""
    tokens: int


class ToolCall(_Event, frozen=True):
    failed: bool
    name: str
    keys: tuple[Key, ...]
    fingerprint: Key | None
    result: Key | None
    """A failed call's fingerprint leaves its result out."""
    call_id: str
    """Only where the call's span has yet to arrive."""


class TurnStart(_Event, frozen=True):
    pass


class TurnEnd(_Event, frozen=True):
    failed: bool
    interrupted: bool
    """It was cancelled, cut off or only guessed from silence."""


class WaitStart(_Event, frozen=True):
    origin: WaitOrigin
    reason: str
    owner: str
    due: int
    keys: tuple[Key, ...]


class Answer(_Event, frozen=True):
    keys: tuple[Key, ...]
    ends_all_waits: bool


class ProgressReport(_Event, frozen=True):
    value: float | None
    """Without a value, it is one action that moved the task on."""


class OutcomeReport(_Event, frozen=True):
    passed: bool
    note: str


class Done(_Event, frozen=True):
    pass


class Exit(_Event, frozen=True):
    code: int | None
    """None where a session was closed, which says nothing of how it went."""


class Stopping(_Event, frozen=True):
    """The agent has ended its turn, and waits to hear whether it may stop."""

    ticket: bytes


_Work: TypeAlias = ModelCall | ToolCall | TurnStart | TurnEnd
Event: TypeAlias = _Work | WaitStart | Answer | ProgressReport | OutcomeReport | Done | Exit | Stopping


class Origin(msgspec.Struct, frozen=True, gc=False):
    """Where an update came from, so that the health record can point there."""

    adapter: str
    resource: bytes
    knows_agent: bool
    """False for Claude Code's hooks, which lack the resource attributes that name the agent (`claude-code/waiting`)."""
    trace_id: bytes
    span_id: bytes
    parent_id: bytes
    who: dict[str, str]
    """Those of `names.WHO` that stand on the record itself."""


class Update(msgspec.Struct, frozen=True, gc=False):
    """One observation of a run. Its times are on the sender's clock."""

    run: Run
    time: int
    start: int
    event: Event | None
    """None if it only shows that the run is alive."""
    aside: bool
    """It is not the agent's work: a suggestion, say, or a call that makes a title."""
    held: bool
    """`assemble` held its record, and reported it as contact when it arrived."""
    origin: Origin
    conditions: tuple[str, ...]
    """The conditions of contracts that its record meets."""
    counters: dict[str, float]
    """The attributes that a contract reads as progress."""
    replaces: Run | None
    """The same run, as it was known before this record named it."""
    arrived: int = 0
    """As in its `Observation`."""


class Point(msgspec.Struct, frozen=True, gc=False):
    series: Key
    value: float
    time: int
    is_delta: bool


class MetricReading(msgspec.Struct, frozen=True, gc=False):
    """The points of one metric that belong to one run. They may name only its agent or conversation."""

    run: Run
    metric: str
    points: tuple[Point, ...]


def read_updates(observations: list[Observation], contracts: Contracts) -> list[Update]:
    """Request by request, and each request's in the order of their times."""
    resources: dict[Resource, bytes] = {}
    updates: list[Update] = []
    for observation in sorted(observations, key=_ORDER):
        fact, record = observation.fact, observation.record
        message, attributes = record.message, record.attributes
        if (resource := resources.get(record.resource)) is None:
            resource = resources[record.resource] = _serialized(record.resource)
        span_id, keys = message.span_id, attributes.keys()
        parent_id = record.message.parent_span_id if isinstance(record, SpanRecord) else b""
        who = {key: label(attributes.text(key)) for key in names.WHO if key in keys}
        knows_agent = not fact.provisional_name
        update = Update(
            run=bounded(observation.run),
            time=fact.time,
            start=fact.start,
            event=_event(fact, record, attributes),
            aside=fact.aside,
            held=observation.held,
            origin=Origin(record.source, resource, knows_agent, message.trace_id, span_id, parent_id or span_id, who),
            conditions=contracts.conditions_met_by(record),
            counters={key: n for key in contracts.counter_attributes if (n := attributes.number(key)) is not None},
            replaces=observation.replaces and bounded(observation.replaces),
            arrived=observation.arrived,
        )
        updates.append(update)
    return updates


def read_metric(record: MetricRecord) -> list[MetricReading]:
    is_delta = record.message.sum.aggregation_temporality == AGGREGATION_TEMPORALITY_DELTA
    points: dict[Run, list[Point]] = {}
    for point in record.points:
        if not isinstance(point, NumberDataPoint) or not (kind := point.WhichOneof("value")):
            continue
        own, shared = Attributes(point.attributes), record.resource.attributes
        agent = own.text(names.AGENT_NAME) or shared.text(names.AGENT_NAME) or shared.text(names.SERVICE_NAME)
        ids = (own.text(key) or shared.text(key) for key in (names.RUN_ID, names.AGENT_ID, names.CONVERSATION_ID))
        if (value := as_number(getattr(point, kind))) is not None:
            series = blake2b(repr(sorted(own.items())).encode(), digest_size=8).digest()
            points.setdefault(bounded(Run(agent, *ids)), []).append(
                Point(series, value, point.time_unix_nano, is_delta)
            )
    return [MetricReading(run, record.message.name, tuple(each)) for run, each in points.items()]


def bounded(run: Run) -> Run:
    """With ids of a limited length. Different ids stay different."""
    if len(run.agent) + len(run.id) + len(run.agent_id) + len(run.conversation) <= _ID_LENGTH:
        return run
    return Run(*map(_shortened, (run.agent, run.id, run.agent_id, run.conversation)))


def label(text: str) -> str:
    """One short line that names something, with an absolute path cut to its file's name."""
    line = text.strip()[: 4 * _LABEL_LENGTH].partition("\n")[0].strip()
    if "/" in line or "\\" in line:
        line = _FOLDERS.sub("…/", line)
    return line if len(line) <= _LABEL_LENGTH else line[: _LABEL_LENGTH - 1] + "…"


def _event(fact: Fact, record: SpanRecord | EventRecord, attributes: Attributes) -> Event | None:
    match fact.kind:
        case Kind.MODEL:
            usd, input_tokens, output_tokens = attributes.numbers(_USAGE)
            return ModelCall(fact.failed, usd and _amount(usd), int(_amount(input_tokens) + _amount(output_tokens)))
        case Kind.TOOL:
            call_id = "" if record.message.span_id else label(attributes.text(names.TOOL_CALL_ID))
            name = attributes.text(names.TOOL_NAME)
            fingerprint = fact.fingerprint or (_fingerprint_of_failure(name, record) if fact.failed else None)
            return ToolCall(fact.failed, name, fact.keys, fingerprint, fact.result, call_id)
        case Kind.CONTACT:
            return None
        case Kind.TURN_START | Kind.TURN_END if fact.aside or fact.subagent:
            return None
        case Kind.TURN_START:
            return TurnStart()
        case Kind.TURN_END:
            return TurnEnd(fact.failed, fact.inferred)
        case Kind.WAIT:
            return _wait_start(fact, fact.dependency, attributes)
        case Kind.APPROVAL if fact.decision is Decision.PENDING:
            return _wait_start(fact, fact.dependency or Dependency.APPROVAL, attributes)
        case _:
            return _signal(fact, attributes)


def _signal(fact: Fact, attributes: Attributes) -> Event | None:
    match fact.kind:
        case Kind.RESUME | Kind.APPROVAL:
            return Answer(fact.keys, ends_all_waits=fact.kind is Kind.RESUME and not fact.keys)
        case Kind.PROGRESS:
            return ProgressReport(fact.value)
        case Kind.OUTCOME:
            return OutcomeReport(not fact.failed, label(attributes.text(names.OUTCOME_EVIDENCE)))
        case Kind.DONE:
            return Done()
        case Kind.STOPPING if fact.keys:
            return Stopping(fact.keys[0])
        case Kind.EXIT:
            return Exit(None if fact.inferred else int(min(max(fact.value or 0, -(2**32)), 2**32)))
        case _:
            return None


def _fingerprint_of_failure(tool: str, record: SpanRecord | EventRecord) -> Key:
    """Most runtimes withhold a call's arguments by default. Failures of one tool are then equal if their errors are."""
    message = record.message.status.message if isinstance(record, SpanRecord) else ""
    error = comparable(message or record.attributes.text(names.ERROR_MESSAGE))
    return blake2b(repr((tool, record.attributes.text(names.ERROR_TYPE), error)).encode(), digest_size=8).digest()


def _wait_start(fact: Fact, dependency: Dependency | None, attributes: Attributes) -> WaitStart:
    due, keys = min(fact.due or 0, 2**63 - 1), fact.keys[:_MAX_KEYS]
    if dependency is not None:
        return WaitStart(WaitOrigin.RUNTIME, str(dependency), "", due, keys)
    reason, owner = label(attributes.text(names.WAIT_REASON)), label(attributes.text(names.WAIT_OWNER))
    return WaitStart(WaitOrigin.REPORTED, reason, owner, due, keys)


def _amount(number: float | None) -> float:
    return min(number, _MAX_AMOUNT) if number and number > 0 else 0.0


def _serialized(resource: Resource) -> bytes:
    data = resource.message.SerializePartialToString()
    if len(data) <= _MAX_RESOURCE_BYTES:
        return data
    service = resource.attributes.text(names.SERVICE_NAME)[:256]
    return Resource.of({names.SERVICE_NAME: service}).message.SerializePartialToString()


def _shortened(text: str) -> str:
    if len(text) <= _ID_LENGTH:
        return text
    return f"{text[: _ID_LENGTH - 17]}…{blake2b(text.encode(), digest_size=8).hexdigest()}"
