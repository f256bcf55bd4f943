"""Several `agentcol run` processes and a real broker, against one process."""

import json
import random
import secrets
import shutil
import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress

import pytest

from agentcol.collector.agents import names
from agentcol.collector.cluster.config import ClusterConfig
from agentcol.collector.cluster.messages import read_part
from agentcol.collector.cluster.topics import Topics
from agentcol.collector.model.framing.framer import otlp_signals
from agentcol.collector.model.otlp import protobuf
from agentcol.collector.model.records import Signal
from agentcol.collector.plugins.components import Processor, StartError
from support.backend import Backend, Reply, eventually
from support.collector import InProcess, Subprocess
from support.kafka import PASSWORD
from support.loopback import Hook, get
from support.partitions import spans_of, totals_of
from support.replay import KEY, RECORDINGS, Output
from support.spans import numbered, numbers

PATIENCE = 120
PARTITIONS = 6
CONTENT, MARKS = set(names.CONTENT), {names.REDACTED, names.TRUNCATED}
LOOP = [{"agent": "bot", "run": "r", "type": "tool", "tool": "search", "arguments": "a", "result": "nothing"}] * 8


def configured(backend, cluster=None, *, hold="20s", health=None, exporters=None):
    assemble = {"hold": hold, "turn_timeout": hold}
    chain = {"normalize": None, "identity": None, "redact": None, "assemble": assemble}
    readers = [{"pull": {"exporter": {"prometheus": {"host": "127.0.0.1", "port": 0}}}}]
    service = {"pseudonym_key": KEY, "telemetry": {"metrics": {"readers": readers}}}
    return {
        "processors": chain | {"findings": None, "truncate": None} | {"health": health, "metrics": {"interval": "5s"}},
        "exporters": {"otlp_http": {"endpoint": backend.url, "retry_on_failure": {"max_interval": "1s"}}}
        | (exporters or {}),
        "extensions": {"health_check": {"endpoint": "127.0.0.1:0"}},
        "service": service | ({"cluster": cluster} if cluster else {}),
    }


@pytest.fixture
def cluster(broker):
    return {"brokers": [broker.address], "name": f"test-{secrets.token_hex(4)}", "partitions": PARTITIONS}


@pytest.fixture
def start(tmp_path):
    """Starts a collector with a data directory of its own."""
    with ExitStack() as stack:

        def start(config):
            return stack.enter_context(Subprocess(config, tmp_path / secrets.token_hex(4)))

        yield start


def owned(member):
    return member.metric("agentcol_cluster_partitions")


def wait_until_shared(*members):
    eventually(lambda: sum(map(owned, members)) == PARTITIONS and all(map(owned, members)), PATIENCE)


def kill_and_lose_disk(member):
    member.stop(signal.SIGKILL)
    shutil.rmtree(member.data_dir)


def send(members, path, body, chance=random):
    """As a sender behind a load balancer does."""
    end = time.monotonic() + PATIENCE
    while (status := chance.choice(members).post(path, body).status) == 503 and time.monotonic() < end:
        time.sleep(0.2)
    assert status in (200, 400)


def events(*values):
    return "/v1/events", json.dumps(values)


def all_requests():
    for path in sorted(RECORDINGS.glob("*/*.jsonl")):
        for line in path.read_bytes().splitlines():
            signals = otlp_signals(line)
            yield f"/v1/{signals[0] if signals else 'events'}", line


def output_of(backend):
    """Delivery is at least once, so a request that came again is left out. It must be the same to the byte."""
    output, seen = Output(), set()
    for received in list(backend.taken):
        fresh = [each for each in received.records if (each.signal, each.message.SerializeToString()) not in seen]
        seen.update((each.signal, each.message.SerializeToString()) for each in fresh if each.signal == "traces")
        if fresh:
            output.add(received.signal, protobuf.to_request(received.signal, fresh))
    output.metrics.sort(key=lambda metric: metric.point.time_unix_nano)
    return output


def summary(backend):
    output = output_of(backend)
    for span in output.spans:
        # Later mentions of a person are known only to the member that redacted the first, so content may differ.
        span.attributes = {key: key in CONTENT or value for key, value in span.attributes.items() if key not in MARKS}
    opened = (each for each in output.health if each.get("agent.health.incident.transition") == "opened")
    incidents = {(each[names.AGENT_NAME], each[names.RUN_ID], each["agent.health.incident.cause"]) for each in opened}
    totals = {series: value for series, value in totals_of(output).items() if isinstance(series, tuple)}
    return Counter(spans_of(output)), totals, incidents


def wait_until_no_span_comes(backend, seconds):
    before = -1
    while before != (before := len(backend.spans)):
        time.sleep(seconds)


def test_all_recordings_through_kills_a_join_and_a_broker_restart_give_what_one_process_does(broker, cluster, start):
    requests, chance = list(all_requests()), random.Random(21)
    with Backend() as alone, Backend() as together:
        one = start(configured(alone))
        for request in requests:
            send([one], *request)
        members = [start(configured(together, cluster)) for _ in range(3)]
        wait_until_shared(*members)

        def kill_one():
            kill_and_lose_disk(members.pop(chance.randrange(len(members))))

        def join():
            members.append(start(configured(together, cluster)))

        def restart_broker():
            broker.kill()
            eventually(lambda: get(members[0].addresses["health"], "/").status == 503, PATIENCE)
            assert "Kafka cannot be used" in json.loads(get(members[0].addresses["health"], "/").body)["error"]
            refusal = members[0].post(*events({"type": "heartbeat", "agent": "refused"}))
            assert refusal.status == 503 and b"Kafka" in refusal.body
            broker.start()

        troubles = [kill_one, join, restart_broker, kill_one, join]
        moments = {len(requests) * (n + 1) // (len(troubles) + 1): each for n, each in enumerate(troubles)}
        for position, request in enumerate(requests):
            moments.get(position, bool)()
            send(members, *request, chance)

        wait_until_shared(*members)
        with suppress(AssertionError):
            eventually(lambda: len(together.spans) >= len(alone.spans), PATIENCE)
        wait_until_no_span_comes(together, 45)
        one.stop()
        (spans, totals, incidents), expected = summary(together), summary(alone)
    assert spans.total() > 1500 and len(incidents) >= 3
    assert (spans - expected[0], expected[0] - spans) == ({}, {})
    assert (totals, incidents) == expected[1:]


def test_a_large_request_passes_a_broker_s_default_limit_and_no_raw_data_reaches_a_topic(cluster, start):
    noise = [" ".join(secrets.token_hex(3) for _ in range(400_000)) for _ in range(2)]
    config = configured(backend := Backend().__enter__(), cluster, hold="1h")
    config["processors"].pop("truncate")
    with ExitStack() as stack:
        stack.callback(backend.stop)
        first = start(config)
        whose = {"agent": "bot", "run": "large"}
        send([first], *events({"type": "turn.start", "input": f"dana@example.org {noise[0]}", **whose}))
        eventually(lambda: backend.events, PATIENCE)
        kill_and_lose_disk(first)  # The turn's root is held, with the whole prompt.
        send([start(config)], *events({"type": "turn.end", "output": noise[1], **whose}))
        [root] = eventually(lambda: output_of(backend).of("invoke_agent"), PATIENCE)
    assert noise[0] in root[names.INPUT_MESSAGES] and noise[1] in root[names.OUTPUT_MESSAGES]
    topics = Topics(ClusterConfig(**cluster | {"brokers": tuple(cluster["brokers"])}))
    for topic in (topics.input, topics.state, topics.output):
        messages = topics.read_all(topic, list(range(PARTITIONS)), threading.Event())
        data = b"".join(read_part(each.value()).data for each in messages if each.value())
        assert b"[email:" in data and b"dana@example.org" not in data


def test_what_a_lost_disk_had_queued_is_delivered_and_an_action_runs_once(cluster, start):
    with Backend() as backend, Hook() as hook:
        backend.behave = lambda _: Reply(503)
        action = {"http": {"url": hook.url + "/retry/{run}"}, "reversible": True}
        exporters = {"recover": {"retry_once": action, "allow_low_confidence": True}}
        first = start(configured(backend, cluster, exporters=exporters))
        send([first], *events(*LOOP))
        eventually(lambda: hook.requests, PATIENCE)
        kill_and_lose_disk(first)
        backend.behave = lambda _: Reply()
        second = start(configured(backend, cluster, exporters=exporters))
        eventually(lambda: "another member has taken incident" in second.log, PATIENCE)
        eventually(lambda: len(output_of(backend).of("execute_tool")) == len(LOOP), PATIENCE)
    assert [each.path for each in hook.requests] == ["/retry/r"]


def test_a_member_s_death_is_not_its_agents_silence(cluster, start):
    health = {"contracts": [{"name": "all", "heartbeat": "5s"}]}
    beats = events(*({"type": "heartbeat", "agent": "bot", "run": str(run)} for run in range(20)))

    def unreachable():
        return {each[names.RUN_ID] for each in output_of(backend).health if each["agent.health.state"] == "unreachable"}

    def beat_until(condition):
        end = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < end
            send([survivor], *beats)
            time.sleep(0.5)

    with Backend() as backend:
        survivor, victim = (start(configured(backend, cluster, health=health)) for _ in range(2))
        wait_until_shared(survivor, victim)
        beat_until(lambda: len({each[names.RUN_ID] for each in output_of(backend).health}) == 20)
        kill_and_lose_disk(victim)
        beat_until(lambda: owned(survivor) == PARTITIONS)
        later = time.monotonic() + 10
        beat_until(lambda: time.monotonic() > later)
        assert unreachable() == set()
        eventually(lambda: len(unreachable()) == 20, PATIENCE)


def test_a_pipeline_that_would_put_raw_data_in_a_topic_does_not_start(cluster, tmp_path):
    with Backend() as backend:
        config = configured(backend, cluster) | {"processors": dict.fromkeys(("normalize", "assemble", "redact"))}
        with pytest.raises(StartError, match="raw data would reach Kafka, as `assemble` comes before `redact`"):
            InProcess(config, tmp_path).start()


class Asks(Processor):
    """It remembers nothing, so it runs where the request is taken."""

    def process(self, batch, step):
        async def job():
            return numbered([2])

        step.ask(job)

    def finish(self, result, batch, step):
        batch.extend(protobuf.decode(Signal.TRACES, result))


def test_a_job_that_is_asked_for_while_a_request_is_prepared_runs(cluster, tmp_path):
    with Backend() as backend:
        config = configured(backend, cluster) | {"processors": {}}
        with InProcess(config, tmp_path, processors={"asks": Asks}) as member:
            send([member], "/v1/traces", numbered([1]))
            eventually(lambda: len(backend.spans) == 2, PATIENCE)
    assert sorted(numbers(backend.spans)) == [1, 2]


def test_tls_and_a_password(broker, cluster, start, authority):
    def secured(password):
        tls, sasl = {"ca_pem": authority.cert_pem.bytes().decode()}, {"username": "agentcol", "password": password}
        return configured(backend, cluster | {"brokers": [broker.secure_address], "tls": tls, "auth": {"sasl": sasl}})

    with Backend() as backend:
        send([start(secured(PASSWORD))], *events(LOOP[0]))
        eventually(lambda: backend.spans, PATIENCE)
        stranger = start(secured("a wrong password"))
        eventually(lambda: b"uthentication" in get(stranger.addresses["health"], "/").body, PATIENCE)
        assert stranger.post(*events(LOOP[0])).status == 503
        assert "a wrong password" not in stranger.log
