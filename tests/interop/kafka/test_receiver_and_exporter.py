"""The `kafka` receiver and exporter with a real broker, alone and with the OpenTelemetry Collector's."""

import json
import re
import secrets
import signal as signals
from contextlib import ExitStack, closing

import pytest
import yaml
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from agentcol.collector.model.framing.framer import otlp_signals
from agentcol.collector.model.otlp import json as otlp_json
from agentcol.collector.model.otlp import protobuf
from agentcol.collector.model.records import Resource, Signal
from agentcol.collector.plugins.components import RetryableError, StartError
from agentcol.collector.plugins.stats import Stat
from support.backend import Reply, eventually
from support.collector import SCRAPED, InProcess, Subprocess
from support.kafka import PASSWORD, free_port
from support.loopback import ask
from support.programs import contents, go_collector
from support.replay import KEY, RECORDINGS, otlp_requests
from support.sending import sending
from support.shipped import FREE, ROOT, on_free_ports
from support.spans import numbered, numbers, one_log
from support.truth import truth_of

PATIENCE = 300


class Kafka:
    """Topics and a group that are one test's own, and settings for them that mean the same to both programs."""

    def __init__(self, broker):
        self.name = f"test-{secrets.token_hex(4)}"
        self._address = broker.address
        self._client = {"bootstrap.servers": broker.address}

    def topic(self, suffix="traces"):
        return f"{self.name}-{suffix}"

    def receiver(self, encoding="otlp_proto", **settings):
        sources = {each.value: {"topics": [self.topic(each)], "encoding": encoding} for each in Signal}
        group = {"group_id": self.name, "initial_offset": "earliest"}
        return {"kafka": {"brokers": [self._address]} | group | sources | settings}

    def exporter(self, encoding="otlp_proto", **settings):
        topics = {each.value: {"topic": self.topic(each), "encoding": encoding} for each in Signal}
        patient = {"timeout": "60s", "retry_on_failure": {"initial_interval": "200ms", "max_interval": "1s"}}
        return {"kafka": {"brokers": [self._address]} | patient | topics | settings}

    def create(self, *suffixes, partitions=1, **config):
        admin = AdminClient(self._client)
        topics = [NewTopic(self.topic(each), partitions, config=config) for each in suffixes]
        for created in admin.create_topics(topics).values():
            created.result()

    def write(self, *values, suffix="traces", **more):
        producer = Producer(self._client | {"enable.idempotence": True})
        for value in values:
            producer.produce(self.topic(suffix), value, **more)
        assert producer.flush(PATIENCE) == 0

    def read(self, count, suffix="traces"):
        with closing(
            Consumer(self._client | {"group.id": secrets.token_hex(4), "auto.offset.reset": "earliest"})
        ) as it:
            it.subscribe([self.topic(suffix)])
            return it.consume(count, PATIENCE)

    def committed(self):
        with closing(Consumer(self._client | {"group.id": self.name})) as consumer:
            return consumer.committed([TopicPartition(self.topic(), 0)], PATIENCE)[0].offset


@pytest.fixture
def kafka(broker):
    return Kafka(broker)


def otelcol(receivers, exporters, home, ports=()):
    pipelines = {each.value: {"receivers": list(receivers), "exporters": list(exporters)} for each in Signal}
    config = {"receivers": receivers, "exporters": exporters, "service": {"pipelines": pipelines}}
    return go_collector("otelcol-kafka", config, ports, home)


def otelcol_before(exporters, home, stack):
    """Returns the configuration of an agentcol that sends to it."""
    port = free_port()
    receivers = {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{port}"}}}}
    stack.enter_context(otelcol(receivers, exporters, home, [port]))
    # The Collector drops a message that is too large.
    queue = {"max_request_size": "200kB"}
    return {"exporters": {"otlp_http": {"endpoint": f"http://127.0.0.1:{port}", "sending_queue": queue}}}


KEYED = {
    "partition_traces_by_id": True,
    "partition_logs_by_trace_id": True,
    "partition_metrics_by_resource_attributes": True,
    "producer": {"compression": "zstd", "required_acks": -1},
}


@pytest.mark.parametrize(("encoding", "settings"), [("otlp_proto", KEYED), ("otlp_json", {})], ids=["proto", "json"])
@pytest.mark.parametrize("writer", ["agentcol", "otelcol"])
def test_every_recording_passes_to_and_from_the_collector_unchanged(
    kafka, backend, tmp_path, writer, encoding, settings
):
    kafka.create(*Signal, partitions=3)
    lines = [line for path in sorted(RECORDINGS.glob("*/*.jsonl")) for line in path.read_bytes().splitlines()]
    requests = [(held[0], line) for line in lines if (held := otlp_signals(line))]
    sent = {each: [] for each in Signal}
    for signal, body in requests:
        sent[signal] += otlp_json.decode(signal, body).of_signal(signal)
    with ExitStack() as stack:
        if writer == "agentcol":
            onward = {"otlp_http": {"endpoint": backend.url}}
            stack.enter_context(otelcol(kafka.receiver(encoding), onward, tmp_path / "otelcol"))
            config = {"exporters": kafka.exporter(encoding, **settings)}
        else:
            stack.enter_context(
                InProcess(sending(backend) | {"receivers": kafka.receiver(encoding)}, tmp_path / "last")
            )
            config = otelcol_before(kafka.exporter(encoding, **settings), tmp_path / "otelcol", stack)
        first = stack.enter_context(InProcess(config, tmp_path / "first"))
        for signal, body in requests:
            assert first.post(f"/v1/{signal}", body).status == 200
        eventually(lambda: all(len(backend.records(each)) >= len(sent[each]) for each in Signal), PATIENCE)
    for signal in Signal:
        assert sent[signal] and contents(backend.records(signal)) == contents(sent[signal])


@pytest.mark.parametrize("hasher", ["sarama_compat", "murmur2"])
def test_a_trace_gets_the_key_partition_and_headers_that_the_collector_gives_it(kafka, tmp_path, hasher):
    kafka.create("traces", partitions=7)
    settings = kafka.exporter(
        partition_traces_by_id=True,
        record_partitioner={"sticky_key": {"hasher": hasher}},
        record_headers=[{"name": "team", "value": "data"}],
        signal_header=True,
    )
    with ExitStack() as stack:
        for name, config in enumerate([{"exporters": settings}, otelcol_before(settings, tmp_path / "otelcol", stack)]):
            stack.enter_context(InProcess(config, tmp_path / str(name))).post("/v1/traces", numbered(range(1, 101)))
        messages = kafka.read(200)
    places = {(each.key(), each.partition(), frozenset(each.headers())) for each in messages}
    assert (len(messages), len(places), len({each.partition() for each in messages})) == (200, 100, 7)


def test_what_cannot_be_read_is_counted_and_said_and_holds_up_nothing(kafka, backend, collect):
    good = otlp_json.encode(protobuf.LAYOUTS[Signal.TRACES].request.FromString(numbered([1])))
    logs = otlp_json.encode(protobuf.LAYOUTS[Signal.LOGS].request.FromString(one_log()))
    kafka.write(b"dana@example.org", numbered([2]), logs, b"[" * 100_000, None)
    kafka.write(good, headers={"tenant": b"acme\xff", "other": "unasked"})
    wanted = {"extract_headers": True, "headers": ["tenant", "absent"]}
    collector = collect(sending(backend) | {"receivers": kafka.receiver("otlp_json", header_extraction=wanted)})
    [span] = eventually(lambda: backend.spans, PATIENCE)
    assert span.resource.attributes.items() == [("kafka.header.tenant", "acme\ufffd")]
    assert collector.stats.total(Stat.REFUSED, receiver="kafka", reason="undecodable") == 4
    said = "\n".join(collector.problems())
    assert "holds logs, not traces; the latest was in partition 0 at offset 2" in said and "dana" not in said
    eventually(lambda: kafka.committed() == 6, PATIENCE)


def test_a_refused_message_is_not_committed_and_none_is_lost_to_a_kill(kafka, backend, tmp_path):
    kafka.write(*(numbered([each]) for each in range(1, 21)))
    backend.behave = lambda _: Reply(503)
    config = sending(backend, sending_queue={"queue_size": 3}) | {"receivers": kafka.receiver()}
    with Subprocess(config | {"service": {"telemetry": SCRAPED}}, tmp_path) as collector:
        eventually(lambda: collector.metric("agentcol_receiver_refused_total") >= 4, PATIENCE)
        eventually(lambda: kafka.committed() >= 3, PATIENCE)
        assert kafka.committed() == 3
        collector.stop(signals.SIGKILL)
        collector.start()
        eventually(lambda: collector.metric("agentcol_receiver_refused_total") >= 1, PATIENCE)
        backend.behave = lambda _: Reply()
        eventually(lambda: len(backend.spans) >= 20, PATIENCE)
        assert collector.stop() == 0
    assert (numbers(backend.spans), kafka.committed()) == (list(range(1, 21)), 20)


def test_a_new_group_on_new_topics_soon_reads_and_says_nothing(kafka, backend, collect):
    settings = {"initial_offset": "latest", "metadata": {"refresh_interval": "1h"}}
    collector = collect(sending(backend) | {"receivers": kafka.receiver(**settings)})
    eventually(lambda: kafka.write(numbered([1])) or backend.spans, PATIENCE)
    assert collector.problems() == []


def test_patterns_choose_topics_and_a_signal_without_a_pipeline_is_left_alone(kafka, backend, collect):
    for number, suffix in enumerate(["a-1", "a-test", "a-2"], start=1):
        kafka.write(numbered([number]), suffix=suffix)
    kafka.write(one_log(), suffix="logs")
    traces = {"topics": [f"^{kafka.name}-a-.*"], "exclude_topics": ["^.*-test$"]}
    pipelines = {"traces": {"receivers": ["kafka"], "exporters": ["otlp_http"]}}
    receivers = kafka.receiver(traces=traces, metadata={"refresh_interval": "1s"}, group_instance_id="one")
    collector = collect(sending(backend) | {"receivers": receivers, "service": {"pipelines": pipelines}})
    eventually(lambda: len(backend.spans) >= 2, PATIENCE)
    kafka.write(numbered([4]), suffix="a-later")
    eventually(lambda: 4 in numbers(backend.spans), PATIENCE)
    assert (sorted(numbers(backend.spans)), collector.stats.total(Stat.REFUSED)) == ([1, 3, 4], 0)


@pytest.mark.parametrize("topic_limit", [{}, {"max.message.bytes": 300_000}], ids=["default", "lower"])
def test_a_large_request_is_split_and_only_a_record_over_the_limit_is_dropped(kafka, backend, tmp_path, topic_limit):
    kafka.create("traces", **topic_limit)
    request = numbered(range(1, 31), "x" * 100_000) + numbered([99], "x" * 1_100_000) + numbered([31])
    with (
        InProcess({"exporters": kafka.exporter()}, tmp_path / "first") as first,
        InProcess(sending(backend) | {"receivers": kafka.receiver()}, tmp_path / "last"),
    ):
        assert first.post("/v1/traces", request).status == 200
        eventually(lambda: 31 in numbers(backend.spans), PATIENCE)
        assert first.stats.total(Stat.DROPPED) == first.stats.total(Stat.DROPPED, reason="too_large") == 1
    assert numbers(backend.spans) == list(range(1, 32))


def test_data_waits_for_its_topic_but_not_for_one_that_a_sender_names(kafka, collect):
    settings = {"producer": {"allow_auto_topic_creation": False}, "metadata": {"refresh_interval": "1s"}}
    collector = collect({"exporters": kafka.exporter(topic_from_attribute="to", **settings)})
    [event] = protobuf.decode(Signal.LOGS, one_log()).events
    event.resource = Resource.of({"to": kafka.topic("unknown")})
    collector.post("/v1/logs", protobuf.encode(Signal.LOGS, [event]))
    collector.post("/v1/traces", numbered([1]))
    eventually(lambda: f"cannot write to the topic {kafka.topic()}" in str(collector.problems()), PATIENCE)
    eventually(lambda: collector.stats.total(Stat.DROPPED, reason="rejected", signal="logs"), PATIENCE)
    kafka.create("traces")
    eventually(lambda: collector.stats.total(Stat.SENT, signal="traces"), PATIENCE)
    assert collector.stats.total(Stat.DROPPED) == 1


def test_both_say_that_the_broker_is_away_and_can_stop_and_go_on_when_it_is_back(broker, kafka, backend, tmp_path):
    reading = sending(backend) | {"receivers": kafka.receiver()}
    with (
        Subprocess({"exporters": kafka.exporter(timeout="5s")}, tmp_path / "first") as first,
        Subprocess(reading, tmp_path / "last") as last,
    ):
        first.post("/v1/traces", numbered([1]))
        eventually(lambda: backend.spans, PATIENCE)
        broker.kill()
        try:
            assert first.post("/v1/traces", numbered([2])).status == 200
            eventually(lambda: "cannot reach Kafka" in first.log and "cannot reach Kafka" in last.log, PATIENCE)
            for each in (first, last):
                assert each.stop() == 0 and "Traceback" not in each.log, each.log
                each.start()
        finally:
            broker.start()
        eventually(lambda: 2 in numbers(backend.spans), PATIENCE)


@pytest.mark.parametrize(
    ("group", "settings"),
    [
        ("receivers", {"dial_timeout": "1ms"}),
        ("receivers", {"logs": {"topics": ["^(open"]}}),
        ("receivers", {"logs": {"exclude_topics": ["(open"]}}),
        ("receivers", {"group_rebalance_strategies": ["cooperative-sticky", "range"]}),
        ("exporters", {"producer": {"max_message_bytes": 5}}),
    ],
)
def test_a_setting_that_the_client_refuses_stops_the_start(kafka, collect, group, settings):
    component = kafka.receiver(**settings) if group == "receivers" else kafka.exporter(**settings)
    with pytest.raises(StartError, match="kafka: the Kafka client refuses these settings"):
        collect({"exporters": {"debug": None}} | {group: component})


def test_tls_and_a_password(broker, kafka, backend, tmp_path, authority):
    def secured(password):
        tls, sasl = {"ca_pem": authority.cert_pem.bytes().decode()}, {"username": "agentcol", "password": password}
        return {"brokers": [broker.secure_address], "tls": tls, "auth": {"sasl": sasl}}

    with InProcess({"exporters": kafka.exporter(**secured("a wrong password"), timeout="3s")}, tmp_path) as stranger:
        stranger.post("/v1/traces", numbered([1]))
        eventually(lambda: "uthentication" in str(stranger.problems()), PATIENCE)
        assert "a wrong password" not in str(stranger.problems())
        with pytest.raises(RetryableError, match="uthentication"):
            stranger.call(stranger.collector.exporters["kafka"].probe())
    with (
        InProcess({"exporters": kafka.exporter(**secured(PASSWORD))}, tmp_path) as first,
        InProcess(sending(backend) | {"receivers": kafka.receiver(**secured(PASSWORD))}, tmp_path / "last"),
    ):
        assert numbers(eventually(lambda: backend.spans, PATIENCE)) == [1]
        first.call(first.collector.exporters["kafka"].probe())


def test_one_dashboard_shows_a_whole_cluster(broker, backend, tmp_path):
    """The shipped files, on free ports and with fewer partitions."""
    token = secrets.token_hex(16)
    bearer = {"Authorization": f"Bearer {token}"}
    env = {"KAFKA_BROKERS": f"[{broker.address}]", "AGENTCOL_PSEUDONYM_KEY": KEY, "DASHBOARD_LISTEN": FREE}
    env |= {"AGENTCOL_TOKEN": token, "DASHBOARD_TOKEN": token}
    member = on_free_ports((ROOT / "deploy/cluster/agentcol.yaml").read_text())
    member["service"] |= {"telemetry": SCRAPED, "cluster": member["service"]["cluster"] | {"partitions": 4}}
    recipe = yaml.safe_load((ROOT / "config/cluster-dashboard.yaml").read_text())
    recipe["extensions"]["health_check"] = {"endpoint": FREE}
    recordings = [RECORDINGS / f"{name}.jsonl" for name in ("claude-code/edit-content", "claude-code/loop")]
    recordings += [RECORDINGS / f"{name}.jsonl" for name in ("codex/edit-default", "ai-sdk/v7-tool-loop")]
    with ExitStack() as stack:
        members = [
            stack.enter_context(Subprocess(member, tmp_path / name, "--to", backend.url, env=env)) for name in "ab"
        ]
        eventually(lambda: [each.metric("agentcol_cluster_partitions") for each in members] == [2, 2], PATIENCE)
        requests = (request for path in recordings for request in otlp_requests(path))
        for number, (kind, body) in enumerate(requests):
            eventually(lambda: members[number % 2].post(f"/v1/{kind}", body, headers=bearer).status == 200, PATIENCE)  # noqa: B023
        shown = stack.enter_context(Subprocess(recipe, tmp_path / "dashboard", env=env))
        address = re.search(r"http://([\w.:]+).*\(dashboard", shown.log)[1]

        def rows(route):
            return json.loads(ask(address, "GET", f"/api/v1/{route}since=2020-01-01", None, bearer).body)

        expected = sum(truth_of(each)["input_tokens_total_including_cache"] for each in recordings)
        eventually(lambda: sum(row["input_tokens"] for row in rows("report?by=agent&")) == expected, PATIENCE)
        eventually(lambda: rows("runs?state=stuck&"), PATIENCE)
        assert all(each.metric("agentcol_exporter_sent_total", exporter="kafka") for each in members)
        assert backend.spans
