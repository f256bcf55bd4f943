"""What needs neither a broker nor the client library. The rest is in tests/interop/kafka."""

import subprocess
import sys

import pytest

from agentcol.collector.config.load import loads
from agentcol.collector.config.problems import ConfigError
from agentcol.collector.delivery.errors import TooLargeError
from agentcol.collector.model.otlp import json, protobuf
from agentcol.collector.model.records import Resource, Signal
from agentcol.exporters.kafka.messages import messages_of
from support.collector import complete
from support.spans import numbered, numbers, one_log, one_metric


def configured(**settings):
    return loads(complete({"exporters": {"kafka": settings}})).exporters["kafka"].config


def under(signal, request, *resources):
    """The request once for each resource."""
    records = []
    for attributes in resources:
        for record in protobuf.decode(signal, request).of_signal(signal):
            record.resource = Resource.of(attributes)
            records.append(record)
    return protobuf.encode(signal, records)


def test_a_request_is_one_message_in_its_signal_s_topic_and_encoding():
    config = configured(
        logs={"topic": "events", "encoding": "otlp_json"}, signal_header=True, record_headers={"a": "b"}
    )
    [spans] = messages_of(config, Signal.TRACES, numbered([1, 2]))
    assert (spans.topic, spans.key, spans.items) == ("otlp_spans", None, 2)
    assert numbers(protobuf.decode(Signal.TRACES, spans.value).spans) == [1, 2]
    [logs] = messages_of(config, Signal.LOGS, one_log())
    assert (logs.topic, logs.headers) == ("events", [("a", "b"), ("otelcol.signal", "logs")])
    assert json.decode(Signal.LOGS, logs.value).events[0].message.body.string_value == "hello"


def test_keys():
    config = configured(
        partition_traces_by_id=True, partition_logs_by_trace_id=True, partition_metrics_by_resource_attributes=True
    )
    spans = messages_of(config, Signal.TRACES, numbered([1, 255, 1]))
    assert [(each.key, each.items) for each in spans] == [(b"0" * 31 + b"1", 2), (b"0" * 30 + b"ff", 1)]
    assert [each.key for each in messages_of(config, Signal.LOGS, one_log())] == [None]
    metrics = under(Signal.METRICS, one_metric(3), {"a": 1, "b": 2}, {"a": 2}, {"b": 2, "a": 1})
    assert [each.items for each in messages_of(config, Signal.METRICS, metrics)] == [6, 3]


def test_an_attribute_names_the_topic_only_with_a_legal_name():
    request = under(Signal.LOGS, one_log(), {"to": "team-a"}, {"to": "no such name"}, {"to": ".."}, {})
    messages = messages_of(configured(topic_from_attribute="to"), Signal.LOGS, request)
    assert [(each.topic, each.items) for each in messages] == [("team-a", 1), ("otlp_logs", 3)]


def test_the_limit_is_on_a_message_as_it_is_encoded():
    request, producer = numbered(range(1, 21)), {"max_message_bytes": 2000}
    assert len(messages_of(configured(producer=producer), Signal.TRACES, request)) == 1
    with pytest.raises(TooLargeError):
        messages_of(configured(producer=producer, traces={"encoding": "otlp_json"}), Signal.TRACES, request)


def test_a_large_resource_is_not_repeated_without_bound():
    spans = protobuf.decode(Signal.TRACES, numbered(range(1, 101))).spans
    shared = Resource.of({"large": "x" * 500_000})
    for span in spans:
        span.resource = shared
    with pytest.raises(TooLargeError):
        messages_of(configured(partition_traces_by_id=True), Signal.TRACES, protobuf.encode(Signal.TRACES, spans))


@pytest.mark.parametrize("acks", [-1, 0, 1, "all"])
def test_acks_as_the_collector_spells_them(acks):
    assert configured(producer={"required_acks": acks}).producer.required_acks == acks


@pytest.mark.parametrize(
    ("group", "settings", "words"),
    [
        ("exporters", {"traces": {"topic": "my spans"}}, "a topic's name may have only"),
        ("exporters", {"traces": {"encoding": "jaeger_proto"}}, "otlp_proto"),
        ("exporters", {"partition_logs_by_trace_id": True, "partition_logs_by_resource_attributes": True}, "not both"),
        ("exporters", {"brokers": []}, "at least one broker"),
        ("receivers", {"logs": {"topics": ["a,b"]}}, "a topic's name may have only"),
        ("receivers", {"logs": {"topic": "a", "topics": ["b"]}}, "not both"),
        ("receivers", {"logs": {"topics": ["^a"], "exclude_topics": ["^a{1,2}"]}}, "comma"),
    ],
)
def test_a_wrong_setting_is_named(group, settings, words):
    with pytest.raises(ConfigError, match=words):
        loads(complete({"exporters": {"debug": None}} | {group: {"kafka": settings}}))


@pytest.mark.parametrize("group", ["receivers", "exporters"])
def test_without_the_extra_only_starting_fails_and_says_what_to_install(group, tmp_path):
    unused = {"kafka": {"brokers": ["127.0.0.1:9"]}}
    (tmp_path / "config.yaml").write_text(complete({"exporters": {"debug": None}} | {group: unused}))
    program = "import sys; sys.modules['confluent_kafka'] = None; from agentcol.collector.cli.main import main; main()"
    command = [sys.executable, "-c", program, "run", "--config", tmp_path / "config.yaml"]
    done = subprocess.run(command, env={"AGENTCOL_DATA_DIR": tmp_path}, capture_output=True, text=True, timeout=120)
    assert done.returncode and "kafka: Kafka needs the extra `kafka`" in done.stderr, done.stderr
    assert "pipx install --force '.[kafka]'" in done.stderr
    assert "Traceback" not in done.stderr
