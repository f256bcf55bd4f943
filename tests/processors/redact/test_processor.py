import json

import pytest
from google.protobuf.descriptor import FieldDescriptor
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric, MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from agentcol.collector.agents import names
from agentcol.collector.model.attributes import Attributes, read_value
from agentcol.collector.model.otlp import protobuf
from agentcol.collector.model.records import MetricRecord, Payload, Resource, Scope, Signal
from agentcol.collector.plugins.stats import Stat
from agentcol.processors.redact.finder import Finder
from agentcol.processors.redact.redactor import Redactor
from support.redacting import HASHER, build, event, fill, run, span, untagged

EMAIL = "dana@acme.io"
HIDDEN = HASHER.pseudonym("email", EMAIL)


def redacted(attributes, settings="{}"):
    record = span(attributes)
    run(build("redact", settings), record)
    return {pair.key: read_value(pair.value) for pair in record.message.attributes}


def string_paths(descriptor, seen=()):
    """Every way from a message to a string, by OTLP's own schema."""
    for field in descriptor.fields:
        if field.type == FieldDescriptor.TYPE_STRING or field.name == "bytes_value":
            yield (field,)
        elif field.message_type and field not in seen and sum(each.name == "values" for each in seen) < 2:
            yield from ((field, *rest) for rest in string_paths(field.message_type, (*seen, field)))


def plant(message, path):
    *way, last = path
    for field in way:
        child = getattr(message, field.name)
        message = child.add() if hasattr(child, "add") else child
    value = EMAIL.encode() if last.name == "bytes_value" else EMAIL
    if hasattr(getattr(message, last.name), "append"):
        getattr(message, last.name).append(value)
    else:
        setattr(message, last.name, value)


@pytest.mark.parametrize(
    ("signal", "data"), [(Signal.TRACES, TracesData), (Signal.LOGS, LogsData), (Signal.METRICS, MetricsData)]
)
def test_every_string_of_the_schema_is_redacted(signal, data):
    processor = build("redact")
    for path in string_paths(data.DESCRIPTOR):
        request = data()
        plant(request, path)
        holder = request
        for _ in range(3):  # A resource, a scope and a record.
            items = getattr(
                holder, next(f.name for f in holder.DESCRIPTOR.fields if hasattr(getattr(holder, f.name), "add"))
            )
            holder = items[0] if items else items.add()
        batch = protobuf.from_request(signal, request)
        processor.process(batch, None)
        output = protobuf.to_request(signal, batch.of_signal(signal)).SerializeToString()

        assert (EMAIL.encode() in output, HIDDEN.encode() in output) == (False, True), [each.name for each in path]
    assert not processor.context.stats.problems()


@pytest.mark.parametrize("value", ["swordfish", 4821, 1.5, True, b"\x00\x01", {"a": "b"}])
@pytest.mark.parametrize(
    "key",
    ["password", "http.request.header.x-api-key", "db.Password", "clientSecret", "AWS_SESSION_TOKEN", "api_key_prod"],
)
def test_a_key_that_names_a_secret_masks_any_value(key, value):
    assert untagged(redacted({key: value})[key]) in ("[password]", "[secret]")
    assert untagged(redacted({"request": {key: [value]}})["request"][key][0]) in ("[password]", "[secret]")


def test_a_name_beside_a_value_masks_it_too():
    record = span(
        {
            "process.command_args": ["psql", "--password", "swordfish", "--no-password", "shop", "--token", "--quiet"],
            "headers": [{"name": "X-Api-Key", "value": "swordfish"}, {"name": "Accept", "value": "text/html"}],
        }
    )
    alone = [span({"a": ["--password", "swordfish"]}), span({"a": {"value": "swordfish", "name": "password"}})]

    run(build("redact"), record, *alone)

    assert untagged(" ".join(record.attributes.get("process.command_args"))) == (
        "psql --password [password] --no-password shop --token --quiet"
    )
    assert [untagged(header["value"]) for header in record.attributes.get("headers")] == ["[secret]", "text/html"]
    assert [each for each in alone if "swordfish" in str(each.message)] == []


def test_a_runtimes_own_copy_of_an_error_goes_with_the_errors():
    kept = {"error.type": "Not found", "error_code": "ENOENT", "app.errors": 2}
    record = event({"error": "no such file", "app.rawErrorPreview": "400 Bad request", **kept})

    run(build("redact", "{store: {errors: false}}"), record)

    assert {key: record.attributes.get(key) for key in record.attributes} == kept


def test_keys_that_only_resemble_a_secrets_name_keep_their_values():
    attributes = {
        names.INPUT_TOKENS: 1200,
        "max_tokens": 4096,
        "gen_ai.token.type": "input",
        "llm.token_count.total": 7,
        "time_to_first_token": 0.4,
        "has_password": True,
        "cache.key": "5d41402abc4b2a76b9719d911017c592",
        "session.id": "8974d2d0-014e-4010-a225-3afce3b42e09",
        "auth": "oauth",
        "mobile": "yes",
    }

    assert redacted(attributes) == attributes


def test_a_key_says_what_an_ambiguous_value_is():
    result = redacted({"client.address": "3.15.22.7", "app.version": "120.0.60.109", "user.phone": 4155550132})

    assert [untagged(value) for value in list(result.values())[:3]] == ["[ip]", "120.0.60.109", "[phone]"]


def test_the_kinds_are_listed_and_counted_once():
    processor = build("redact")
    record, clean = span({"a": f"{EMAIL}, {EMAIL}", "password": "x"}, [{"b": "/home/dana/x"}]), span({"a": "b"})
    run(processor, record, clean)
    once = record.message.SerializeToString()
    run(processor, record)

    assert record.attributes.get(names.REDACTED) == ["email", "password", "username"]
    assert names.REDACTED not in clean.attributes
    assert record.message.SerializeToString() == once
    assert processor.context.stats.total(Stat.REDACTIONS, kind="email") == 2
    assert processor.context.stats.total(Stat.REDACTIONS) == 4


def test_a_repeated_key_hides_no_value():
    record = span({"a": EMAIL}, [{"a": EMAIL}])
    fill(record.message.attributes, {"a": "other"})
    fill(record.message.events[0].attributes, {"a": "other", EMAIL: EMAIL})
    run(build("redact"), record)

    assert EMAIL.encode() not in record.message.SerializeToString()


@pytest.mark.parametrize(
    "settings", ["{}", "{keys: {drop: [user.email]}}", "{keys: {allow: []}}", "{keys: {pseudonymize: [user.*]}}"]
)
def test_metric_series_stay_distinct(settings):
    metric = Metric(name="cost")
    for email in (EMAIL, "li@acme.io", EMAIL):
        fill(metric.sum.data_points.add(as_int=1).attributes, {"user.email": email})
    run(build("redact", settings), MetricRecord(metric, Resource.of({}), Scope.named("test")))
    first, second, third = (Attributes(point.attributes).items() for point in metric.sum.data_points)

    assert first == third != second
    assert b"acme" not in metric.SerializeToString()


def test_keys_are_dropped_pseudonymized_and_left_alone():
    settings = "{keys: {drop: ['http.*', ssn], pseudonymize: [user.id, session.id], ignore: [owner, token]}}"
    attributes = {
        "HTTP.url": "x",
        "form": {"ssn": 1, "a": 2},
        "user.id": 42,
        "session.id": "s",
        "owner": EMAIL,
        "token": "t",
    }

    assert redacted(attributes, settings) == {
        "form": {"a": 2},
        "user.id": HASHER.pseudonym("id", "42"),
        "session.id": HASHER.pseudonym("id", "s"),
        "owner": EMAIL,
        "token": "t",
        names.REDACTED: ["id"],
    }


def test_an_allow_list_of_keys_drops_all_others_but_the_essential():
    attributes = {"team": EMAIL, "other": "x", names.INPUT_MESSAGES: "[]", names.INPUT_TOKENS: 3}

    assert redacted(attributes, "{keys: {allow: [team]}}") == {
        "team": HIDDEN,
        names.INPUT_TOKENS: 3,
        names.REDACTED: ["email"],
    }


CONVERSATION = [
    {"role": "user", "parts": [{"type": "text", "content": "PROMPT"}]},
    {
        "role": "assistant",
        "parts": [
            {"type": "reasoning", "content": "THOUGHT"},
            {"type": "tool_call", "id": "1", "name": "read", "arguments": {"path": "ARGUMENT"}},
        ],
    },
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", "response": "RESULT"}]},
]


@pytest.mark.parametrize("encode", [json.dumps, list])
@pytest.mark.parametrize(
    ("store", "kept"),
    [
        ("{}", {"PROMPT", "ARGUMENT", "RESULT"}),
        ("{reasoning: true}", {"PROMPT", "THOUGHT", "ARGUMENT", "RESULT"}),
        ("{tools: false}", {"PROMPT"}),
        ("{messages: false}", {"ARGUMENT", "RESULT"}),
        ("{messages: false, tools: false}", set()),
    ],
)
def test_store_removes_every_copy(store, kept, encode):
    content = {
        names.INPUT_MESSAGES: encode(CONVERSATION),
        names.TOOL_ARGUMENTS: "ARGUMENT",
        "own.messages": encode(CONVERSATION),
        "own.result": "RESULT",
        "own.notes": "THOUGHT",
    }
    records = span(content, [content]), event(content, encode(CONVERSATION))
    for record in records:
        record.payloads = {"": Payload.MESSAGES, "own.messages": Payload.MESSAGES}
        record.payloads |= {"own.result": Payload.TOOLS, "own.notes": Payload.REASONING}
    run(build("redact", f"{{store: {store}}}"), *records)

    for record in records:
        text = str(record.message)
        assert {word for word in ("PROMPT", "THOUGHT", "ARGUMENT", "RESULT") if word in text} == kept


@pytest.mark.parametrize("encode", [json.dumps, list])
def test_reasoning_goes_from_a_record_with_nothing_else_to_find(encode):
    assert "THOUGHT" not in str(redacted({names.OUTPUT_MESSAGES: encode(CONVERSATION)}))


def test_raw_texts_are_remembered_for_only_so_many_batches(monkeypatch):
    monkeypatch.setattr("agentcol.processors.redact.processor._BATCHES_REMEMBERED", 3)
    scanned, find = [], Finder.find
    monkeypatch.setattr(Finder, "find", lambda self, texts, *more: scanned.extend(texts) or find(self, texts, *more))
    processor = build("redact")
    for _ in range(4):
        run(processor, span({"a": EMAIL}))

    assert scanned.count(EMAIL.encode()) == 2


def test_it_says_which_content_it_withholds():
    assert build("redact", "{store: {tools: false}}").withheld() == {Payload.TOOLS, Payload.REASONING}


def test_a_record_whose_redaction_fails_is_withheld_and_no_other(monkeypatch):
    redact_all = Redactor.redact_all

    def failing(self, texts):
        if any(b"POISON" in text for text in texts):
            raise ValueError(texts)
        return redact_all(self, texts)

    monkeypatch.setattr(Redactor, "redact_all", failing)
    processor = build("redact")
    bad, good = event({"a": f"POISON {EMAIL}", names.INPUT_TOKENS: 3}, EMAIL), span({"a": EMAIL})
    run(processor, bad, good)

    assert bad.attributes.items() == [(names.INPUT_TOKENS, 3), (names.REDACTED, ["withheld"])]
    assert not bad.message.HasField("body")
    assert good.attributes.get("a") == HIDDEN
    assert [EMAIL in problem.message for problem in processor.context.stats.problems()] == [False]
