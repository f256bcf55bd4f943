"""The redactor and the processors that only change records, without a pipeline round them."""

import re
from functools import cache

import msgspec

from agentcol.collector.agents.hashing import Hasher
from agentcol.collector.config.load import loads
from agentcol.collector.model.attributes import write_value
from agentcol.collector.model.batch import Batch
from agentcol.collector.model.records import EventRecord, LogRecord, Resource, Scope, Span, SpanRecord
from agentcol.collector.plugins.components import Context
from agentcol.collector.plugins.stats import Stats
from agentcol.processors.redact.config import RedactConfig
from agentcol.processors.redact.redactor import Redactor
from support.replay import KEY, complete

HASHER = Hasher(KEY.encode())


@cache
def _redactor(settings):
    return Redactor(msgspec.json.decode(settings, type=RedactConfig), HASHER)


def redact(text, **settings):
    return _redactor(msgspec.json.encode(settings)).redact(text)


def untagged(text):
    """`[email:3f9a1c07]` as `[email]`."""
    return re.sub(r"\[(\w+):[0-9a-f]{8}\]", r"[\1]", text)


def build(type, settings="{}"):
    """A processor, from the YAML of its settings."""
    configuration = loads(complete(f"processors: {{{type}: {settings}}}"))
    return configuration.processors[type].build(Context(type, Stats(), HASHER))


def run(processor, *records):
    batch = Batch()
    for record in records:
        batch.add(record)
    processor.process(batch, None)
    return batch


def fill(pairs, attributes):
    for key, value in attributes.items():
        write_value(pairs.add(key=key).value, value)


def span(attributes=None, events=()):
    message = Span(name="chat", trace_id=b"t" * 16, span_id=b"s" * 8)
    fill(message.attributes, attributes or {})
    for each in events:
        fill(message.events.add(name="event").attributes, each)
    return SpanRecord(message, Resource.of({}), Scope.named("test"))


def event(attributes=None, body=None):
    message = LogRecord()
    fill(message.attributes, attributes or {})
    write_value(message.body, body)
    return EventRecord(message, Resource.of({}), Scope.named("test"))
