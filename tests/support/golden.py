"""The whole output of a replay as text that reads well in a diff. `make golden` rewrites the files."""

import json
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from google.protobuf.json_format import MessageToDict

from agentcol.collector.model.attributes import read_value
from support.replay import RECORDINGS, recorded, replay

GOLDEN = Path(__file__).parents[1] / "golden"
_HOOKS = ".hooks.jsonl"
_RUN = ("gen_ai.agent.name", "agentcol.run.id")


def cases():
    """Each recording alone, and Claude Code's hooks also together with the telemetry of the same session."""
    paths = sorted(RECORDINGS.rglob("*.jsonl"))
    names = [path.relative_to(RECORDINGS).as_posix() for path in paths]
    together = [name.removesuffix(_HOOKS) + "+hooks" for name in names if name.endswith(_HOOKS)]
    return [name.removesuffix(".jsonl") for name in names] + together


def inputs_of(case):
    name = case.removesuffix("+hooks")
    return [RECORDINGS / f"{name}{suffix}" for suffix in ([".jsonl"] if name == case else [".jsonl", _HOOKS])]


@cache
def output_of(case):
    return replay(*inputs_of(case)) if case.endswith("+hooks") else recorded(case)


def path_of(case):
    return GOLDEN / f"{case}.txt"


def render(output):
    """Records stand in the order of their own times, so the files do not depend on when each was released."""
    spans = sorted(output.spans, key=lambda span: (span.start, span.trace_id, span.span_id))
    events = [event for event in output.events if event.name != "agent.health"]
    sections = {
        "Rejected": map(str, output.rejections),
        "Spans": _records(spans, _span),
        "Events": _records(sorted(events, key=lambda event: (event.time, _event(event))), _event),
        "Health": _records(_changes(sorted(output.health, key=lambda event: event.time)), _event),
        "Metrics": _metrics(output.metrics),
    }
    return "\n".join(f"# {title}\n{text}\n" for title, lines in sections.items() if (text := "\n".join(lines)))


def text_of(case):
    return render(output_of(case))


def _records(records, lines_of):
    """A resource and scope are written where they change."""
    origin = None
    for record in records:
        if origin != (origin := f"from {record.scope} {_json(record.resource)}"):
            yield f"\n{origin}"
        yield from ("", *lines_of(record))


def _changes(records):
    """Each health record with its run and the attributes that differ from that run's last record. Null is "gone"."""
    last = {}
    for record in records:
        run = {key: record.get(key) for key in _RUN}
        before, last[_json(run)] = last.get(_json(run), {}), record.attributes
        changed = {key: record.get(key) for key in {*before, *record.attributes} if before.get(key) != record.get(key)}
        yield replace(record, attributes=run | changed)


def _span(span):
    lines = [f"span {span.name}", f"  ids {span.trace_id} {span.span_id} parent {span.parent_id or 'none'}"]
    lines.append(f"  time {_time(span.start)} for {(span.end - span.start) / 1e6} ms")
    shown = ("name", "trace_id", "span_id", "parent_span_id", "start_time_unix_nano", "end_time_unix_nano", "events")
    lines += _rest(span.message, *shown) + _attributes(span.attributes, "    ")
    for event in span.message.events:
        attributes = {pair.key: read_value(pair.value) for pair in event.attributes}
        lines += [f"  event {event.name} {_time(event.time_unix_nano)}", *_attributes(attributes, "      ")]
    return lines


def _event(event):
    lines = [f"event {event.name} {_time(event.time)}", f"  body {_json(event.body)}"]
    if event.trace_id or event.span_id:
        lines.append(f"  ids {event.trace_id} {event.span_id}")
    shown = ("event_name", "time_unix_nano", "body", "trace_id", "span_id")
    return lines + _rest(event.message, *shown) + _attributes(event.attributes, "    ")


def _metrics(metrics):
    series = defaultdict(list)
    for metric in metrics:
        data = metric.message.WhichOneof("data")
        about = MessageToDict(metric.message)
        about[data] = {key: value for key, value in about.pop(_camel(data)).items() if key != "dataPoints"}
        head = f"metric {about.pop('name')} {_json(about)}\n  from {metric.scope} {_json(metric.resource)}"
        point = {key: value for key, value in MessageToDict(metric.point).items() if key != "attributes"}
        series[head, _json(metric.attributes)].append(f"    {_json(point)}")
    last = None
    for (head, attributes), points in sorted(series.items()):
        if last != (last := head):
            yield f"\n{head}"
        yield from (f"  series {attributes}", *points)


def _rest(message, *shown):
    """Every other field that is set, so that nothing escapes the comparison."""
    fields = MessageToDict(message, preserving_proto_field_name=True)
    return [f"  {key} {_json(value)}" for key, value in fields.items() if key not in (*shown, "attributes")]


def _attributes(attributes, indent):
    """Text is written bare unless it could be taken for another type, so that JSON inside it is not escaped twice."""

    def written(value):
        is_bare = isinstance(value, str) and value.isprintable() and value.startswith(("{", "["))
        return f"text {value}" if is_bare else _json(value)

    return [f"{indent}{key}: {written(value)}" for key, value in sorted(attributes.items())]


def _camel(name):
    first, *others = name.split("_")
    return first + "".join(map(str.capitalize, others))


def _json(value):
    return json.dumps(value, ensure_ascii=False, sort_keys=True, default=lambda data: f"bytes {data.hex()}")


def _time(nanoseconds):
    seconds, fraction = divmod(nanoseconds, 10**9)
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.{fraction:09}"
