"""The loads: which sessions are sent, and how they are packed into requests."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice, zip_longest
from typing import Any, cast

import msgspec
from google.protobuf.message import Message

from agentcol.collector.model.framing.framer import JSON_KEYS
from agentcol.collector.model.otlp.json_schema import parse_regular
from agentcol.collector.model.otlp.protobuf import LAYOUTS
from agentcol.collector.model.records import Signal
from agentcol.collector.model.times import MINUTE

from .sessions import Author, Recording, Session

ENCODINGS = {"protobuf": "application/x-protobuf", "json": "application/json"}
PACKINGS = ("batched", "recorded")

AT_ONCE = 50
_ONE_WITH_PERSONAL_DATA_IN = 5
# An OpenTelemetry SDK's batch, kept below the 4 MiB that gRPC servers take.
_BATCH_RECORDS = 512
_BATCH_BYTES = 3 * 2**20
_INNER_KEYS = {Signal.TRACES: ("scopeSpans", "spans"), Signal.LOGS: ("scopeLogs", "logRecords")}

_Resources = list[dict[str, Any]]


@dataclass(frozen=True)
class Load:
    recordings: tuple[str, ...]
    sessions: int
    span_bytes: int = 0

    def write(self, author: Author, count: int) -> list[Session]:
        recordings = islice(cycle(map(Recording.named, self.recordings)), count)
        return [
            author.session(
                recording,
                time.time_ns(),
                personal=number // len(self.recordings) % _ONE_WITH_PERSONAL_DATA_IN == 0,
                span_bytes=self.span_bytes,
            )
            for number, recording in enumerate(recordings)
        ]


LOADS = {
    "events": Load(
        tuple(f"claude-code/{name}" for name in ("edit-default", "loop-default", "multi-turn", "progress-default")), 200
    ),
    "payloads": Load(
        (
            *(f"ai-sdk/{name}" for name in ("v6-generate-tools", "v6-tool-loop", "v7-stream-tools", "v7-subagent")),
            *(f"openinference/{name}" for name in ("openai-agents", "anthropic-decorators", "langgraph")),
        ),
        280,
    ),
    "large": Load(("ai-sdk/v6-generate-tools", "ai-sdk/v7-stream-tools", "openinference/openai-agents"), 30, 100_000),
}


@dataclass(frozen=True)
class Request:
    signal: Signal | None
    """None if it is not OTLP."""
    bodies: dict[str, bytes]
    """By encoding."""
    records: int

    @property
    def path(self) -> str:
        return f"/v1/{self.signal or 'events'}"


@dataclass(frozen=True)
class Traffic:
    """Requests, with what must become of them."""

    requests: list[Request]
    conversations: set[str]
    personal: list[str]
    output_tokens: int

    @property
    def records(self) -> int:
        return sum(request.records for request in self.requests)

    @property
    def size(self) -> int:
        """OTLP counts as protobuf, whichever encoding is sent."""
        return sum(len(request.bodies["protobuf" if request.signal else "json"]) for request in self.requests)


def traffic(sessions: Sequence[Session], packing: str, at_once: int = AT_ONCE) -> Traffic:
    """`at_once` sessions are under way at a time, and take turns."""
    groups = (sessions[start : start + at_once] for start in range(0, len(sessions), at_once))
    turns = (turn for group in groups for turn in zip_longest(*(session.requests for session in group)))
    sent = (request for turn in turns for request in turn if request)
    return Traffic(
        [_request(*each) for each in (_batches(sent) if packing == "batched" else sent)],
        {conversation for session in sessions for conversation in session.conversations},
        [value for session in sessions for value in session.personal],
        sum(session.output_tokens for session in sessions),
    )


def one_long_run(author: Author, turns: int) -> list[Session]:
    """Sessions that go on one conversation, a minute apart."""
    recording, now = Recording.named("claude-code/edit-default"), time.time_ns()
    ends = range(now - turns * MINUTE, now, MINUTE)
    return [author.session(recording, end, personal=False, conversation="one-long-run") for end in ends]


def _batches(requests: Iterable[tuple[Signal, _Resources]]) -> Iterator[tuple[Signal, _Resources]]:
    """A load has one signal."""
    batch: _Resources = []
    signal, records, size = Signal.TRACES, 0, 0
    for signal, resources in requests:
        more_records, more_size = _count(signal, resources), len(msgspec.json.encode(resources))
        if batch and (records + more_records > _BATCH_RECORDS or size + more_size > _BATCH_BYTES):
            yield signal, _regrouped(signal, batch)
            batch, records, size = [], 0, 0
        batch += resources
        records, size = records + more_records, size + more_size
    yield signal, _regrouped(signal, batch)


def _regrouped(signal: Signal, resources: _Resources) -> _Resources:
    """Each resource and scope once, as an SDK sends them."""
    scopes, items = _INNER_KEYS[signal]
    groups: dict[bytes, dict[str, Any]] = {}
    for resource in resources:
        for scope in resource[scopes]:
            empty: dict[str, Any] = {**resource, scopes: [{**scope, items: []}]}
            groups.setdefault(msgspec.json.encode(empty), empty)[scopes][0][items] += scope[items]
    return list(groups.values())


def _count(signal: Signal, resources: _Resources) -> int:
    scopes, items = _INNER_KEYS[signal]
    return sum(len(scope[items]) for resource in resources for scope in resource[scopes])


def _request(signal: Signal, resources: _Resources) -> Request:
    text = msgspec.json.encode({JSON_KEYS[signal]: resources})
    message = cast(Message, parse_regular(LAYOUTS[signal].request, text))
    return Request(signal, {"json": text, "protobuf": message.SerializeToString()}, _count(signal, resources))
