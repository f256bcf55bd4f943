"""Small traces of an agent as OTLP/JSON. Ids are numbers, and times are seconds after `NOW`."""

from agentcol.collector.agents import names
from support.otlp_values import pairs, value

NOW = 1_798_200_000 * 10**9


def span(number, attributes, *, name="span", parent=0, trace=1, start=0, end=1, failed=False, events=()):
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(NOW + round(start * 1e9)),
        "endTimeUnixNano": str(NOW + round(end * 1e9)),
        "attributes": pairs(attributes),
        "events": [{"name": event, "attributes": pairs(fields)} for event, fields in events],
        "status": {"code": 2 if failed else 0},
    }


def chat(number, attributes=None, **options):
    return span(number, {names.OPERATION: "chat", names.REQUEST_MODEL: "gpt-4o", **(attributes or {})}, **options)


def request(*spans, scope="app", resource=None):
    origin = {"attributes": pairs({names.SERVICE_NAME: "shop", **(resource or {})})}
    return {"resourceSpans": [{"resource": origin, "scopeSpans": [{"scope": {"name": scope}, "spans": spans}]}]}


def together(*requests):
    return {"resourceSpans": [resource for each in requests for resource in each["resourceSpans"]]}


def log(name, body=None, attributes=None, *, within=0, at=0.5):
    """A request with one log record, sent within the span of that number."""
    record = {"eventName": name, "timeUnixNano": str(NOW + round(at * 1e9)), "attributes": pairs(attributes or {})}
    if body is not None:
        record["body"] = value(body)
    if within:
        record |= {"traceId": f"{1:032x}", "spanId": f"{within:016x}"}
    origin = {"attributes": pairs({names.SERVICE_NAME: "shop"})}
    return {"resourceLogs": [{"resource": origin, "scopeLogs": [{"logRecords": [record]}]}]}
