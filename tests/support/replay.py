"""`agentcol replay` in process and under a fixed key, with its output as plain values."""

import dataclasses
import io
import json
import textwrap
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

import msgspec
import yaml

from agentcol.collector.agents import names
from agentcol.collector.config.load import load, loads
from agentcol.collector.config.types import Secret
from agentcol.collector.model.attributes import read_value
from agentcol.collector.model.framing.framer import otlp_signals
from agentcol.collector.model.otlp import json as otlp_json
from agentcol.collector.model.otlp import protobuf
from agentcol.collector.model.records import Signal
from agentcol.collector.plugins.stats import Stats
from agentcol.collector.runtime.replay import Replay, Source, Until

RECORDINGS = Path(__file__).parents[1] / "recordings"
KEY = "the fixed key of the tests"


def otlp_requests(recording):
    """The lines of an OTLP/JSON recording, each after its signal."""
    return [(otlp_signals(line)[0], line) for line in recording.read_bytes().splitlines()]


@dataclass
class Item:
    name: str
    attributes: dict
    resource: dict = field(repr=False)
    scope: str = field(repr=False)
    message: object = field(repr=False)

    def __getitem__(self, key):
        return self.attributes[key]

    def __contains__(self, key):
        return key in self.attributes

    def get(self, key, default=None):
        return self.attributes.get(key, default)


@dataclass
class Span(Item):
    """Ids are hex, and empty where absent."""

    trace_id: str
    span_id: str
    parent_id: str
    start: int
    end: int
    failed: bool

    @property
    def operation(self):
        return self.get(names.OPERATION)


@dataclass
class Event(Item):
    trace_id: str
    span_id: str
    time: int
    body: object


@dataclass
class Metric(Item):
    """One data point. Its `value` is a histogram's sum."""

    value: float
    point: object = field(repr=False)


@dataclass
class Output:
    spans: list[Span] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)
    rejections: list = field(default_factory=list)
    requests: list = field(default_factory=list, repr=False)
    stats: Stats = field(default_factory=Stats, repr=False)

    @classmethod
    def of_records(cls, spans, events):
        """What a live backend got."""
        return cls(list(map(_span, spans)), list(map(_event, events)))

    @cached_property
    def text(self):
        """All of it, as OTLP/JSON lines."""
        return "".join(otlp_json.encode(request).decode() + "\n" for request in self.requests)

    @property
    def health(self):
        """The health records, in order."""
        return [event for event in self.events if event.name == names.HEALTH_EVENT]

    def of(self, *operations):
        """The spans of these operations, by start."""
        return sorted((span for span in self.spans if span.operation in operations), key=lambda span: span.start)

    def parent(self, child):
        return next((s for s in self.spans if (s.trace_id, s.span_id) == (child.trace_id, child.parent_id)), None)

    def total(self, key):
        """An attribute's sum over all spans, as a backend would take it."""
        return sum(span.get(key, 0) for span in self.spans)

    def add(self, signal, request):
        self.requests.append(request)
        batch = protobuf.from_request(signal, request)
        self.spans += map(_span, batch.spans)
        self.events += map(_event, batch.events)
        self.metrics += (_metric(record, point) for record in batch.metrics for point in record.points)


def replay(*inputs, config=None, until=None):
    """Each input is a path, a list of JSON values, or bytes.

    `config` is YAML: a whole configuration, or only a `processors` section, which then runs in the order written.
    `until` is as for `--until`.
    """
    # What a configuration's references stand for may differ from test to test.
    configuration = (_configuration.__wrapped__ if "${" in (config or "") else _configuration)(config)
    output = Output()
    run = Replay(configuration, output.stats, lambda _, rejection: output.rejections.append(rejection))
    with ExitStack() as stack:
        sources = [_source(each, stack) for each in inputs]
        for batch in run.run(sources, Until() if until is None else Until.parse(str(until))):
            for signal in Signal:
                if records := batch.of_signal(signal):
                    output.add(signal, protobuf.to_request(signal, records))
    # The pipeline survives a processor's bug, and a test must not.
    remembering = [id for id, spec in configuration.processors.items() if spec.factory.remembers]
    faults = [p for p in output.stats.problems() if p.component in remembering and p.message.startswith("failed with")]
    assert not faults, faults
    return output


@cache
def _configuration(config):
    configuration = load(None) if config is None else loads(complete(config))
    if configuration.service.pseudonym_key is None:
        service = msgspec.structs.replace(configuration.service, pseudonym_key=Secret(KEY))
        configuration = dataclasses.replace(configuration, service=service)
    return configuration


def path_of(name):
    return RECORDINGS / f"{name}.jsonl"


@cache
def recorded(name):
    """A recording through the default configuration. Tests share it, so none may change it."""
    return replay(path_of(name))


def complete(config):
    """Give a configuration that has only processors a pipeline of them."""
    config = textwrap.dedent(config)
    sections = yaml.safe_load(config)
    if "service" in sections:
        return config
    return f"{config}\nservice: {{pipelines: {{agents: {{processors: {json.dumps(list(sections['processors']))}}}}}}}\n"


def _source(given, stack):
    if isinstance(given, str | Path):
        return Source(str(given), stack.enter_context(Path(given).open("rb")))
    data = given if isinstance(given, bytes) else "".join(json.dumps(value) + "\n" for value in given).encode()
    return Source("input.jsonl", io.BytesIO(data))


def _plain(pairs):
    return {pair.key: read_value(pair.value) for pair in pairs}


def _common(record, name, pairs):
    return name, _plain(pairs), _plain(record.resource.message.attributes), record.scope.name, record.message


def _span(record):
    span = record.message
    ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
    failed = span.status.code == span.status.STATUS_CODE_ERROR
    common = _common(record, span.name, span.attributes)
    return Span(*common, *ids, span.start_time_unix_nano, span.end_time_unix_nano, failed)


def _event(record):
    log = record.message
    common = _common(record, log.event_name or record.attributes.text("event.name"), log.attributes)
    return Event(*common, log.trace_id.hex(), log.span_id.hex(), record.time, read_value(log.body))


def _metric(record, point):
    value = point.sum if hasattr(point, "sum") else point.as_int or point.as_double
    return Metric(*_common(record, record.message.name, point.attributes), value, point)
