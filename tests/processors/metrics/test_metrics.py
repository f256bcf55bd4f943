import io
import json
from collections import Counter

import pytest
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_CUMULATIVE, AGGREGATION_TEMPORALITY_DELTA

from agentcol.collector.agents import names
from agentcol.collector.agents.hashing import Hasher
from agentcol.collector.config.load import loads
from agentcol.collector.config.problems import ConfigError
from agentcol.collector.model.framing.framer import read_values
from agentcol.collector.model.otlp import protobuf
from agentcol.collector.model.records import Signal
from agentcol.collector.plugins.components import Context
from agentcol.collector.plugins.state import create_state_table
from agentcol.collector.plugins.stats import Stats
from agentcol.collector.runtime.pipeline import Pipeline
from agentcol.collector.runtime.storage.database import connect
from support.agent_spans import NOW, chat, request, span
from support.backend import eventually
from support.collector import InProcess
from support.otlp_values import pairs
from support.partitions import Partitions, totals_of
from support.replay import RECORDINGS, Output, complete, replay

TOKENS, COST, CALLS = "gen_ai.client.token.usage", "agentcol.cost.usd", "agentcol.calls"
TYPE = "gen_ai.token.type"


def config(identity="", **settings):
    return f"processors: {{normalize: , identity: {identity}, redact: , assemble: , metrics: {json.dumps(settings)}}}"


def call(number, tokens=100, resource=None, **attributes):
    usage = {names.INPUT_TOKENS: tokens, names.OUTPUT_TOKENS: 7, names.COST: tokens / 1000}
    return request(
        chat(number, usage | attributes, trace=number, start=2 * number, end=2 * number + 1), resource=resource
    )


def own_tokens(service="shop", seconds=1):
    """What an instrumentation sends by itself."""
    point = {"timeUnixNano": str(NOW + seconds * 10**9), "count": 1, "sum": 100, "attributes": pairs({TYPE: "input"})}
    metric = {"name": TOKENS, "histogram": {"aggregationTemporality": 2, "dataPoints": [point]}}
    resource = {"attributes": pairs({names.SERVICE_NAME: service})}
    return {"resourceMetrics": [{"resource": resource, "scopeMetrics": [{"metrics": [metric]}]}]}


def points(output, name):
    return [point for point in output.metrics if point.name == name]


def by(output, name, key):
    totals = Counter()
    for point in points(output, name):
        totals[point.get(key)] += point.value
    return dict(totals)


class Live:
    """A pipeline as `run` has it, on the test's clock."""

    def __init__(self, **settings):
        self._connection = connect(None)
        create_state_table(self._connection)
        self.now = NOW
        self.restart(**settings)

    def restart(self, **settings):
        specs = loads(complete(config(**settings))).processors.values()
        processors = [spec.build(Context(spec.id, Stats(), Hasher(b"key"))) for spec in specs]
        self._pipeline = Pipeline("agents", processors, self._connection, live=True)
        self._pipeline.start(self.now)

    def send(self, value):
        [batch] = read_values(io.BytesIO(json.dumps(value).encode()), arrived=lambda: self.now, file="")
        self._pipeline.prepare(batch, self.now)
        self._pipeline.complete(batch, self.now)
        return self._output(batch)

    def wait(self, seconds):
        for _ in range(0, seconds, 5):  # A longer pause would be sleep.
            self._pipeline.clock.read(self.now)
            self.now += 5 * 10**9
        self.now -= -seconds % 5 * 10**9
        return self._output(self._pipeline.tick(self.now))

    def _output(self, batch):
        self._pipeline.save()
        output = Output()
        output.add(Signal.METRICS, protobuf.to_request(Signal.METRICS, batch.metrics))
        return output


def test_the_histograms_are_the_conventional_ones():
    output = replay(RECORDINGS / "openinference/anthropic-decorators.jsonl")
    given = next(point for point in points(output, TOKENS) if point[TYPE] == "input")
    assert given.attributes == {
        names.OPERATION: "chat",
        names.AGENT_NAME: "refund-clerk",
        names.PROVIDER: "anthropic",
        names.REQUEST_MODEL: "claude-sonnet-4-5",
        names.RESPONSE_MODEL: "claude-sonnet-4-5-20250929",
        TYPE: "input",
    }
    assert (given.message.unit, given.resource) == ("{token}", {names.SERVICE_NAME: "support-desk"})
    assert (given.point.count, given.point.sum, given.point.min, given.point.max) == (3, 5575, 1210, 2260)
    assert list(given.point.explicit_bounds) == [4**power for power in range(14)]
    assert list(given.point.bucket_counts) == [0] * 6 + [3] + [0] * 8
    durations = points(output, "gen_ai.client.operation.duration")
    assert {point.get(names.ERROR_TYPE): point.point.count for point in durations} == {
        None: 3,
        "anthropic.InternalServerError": 1,
    }
    assert sum(point.value for point in durations) == pytest.approx(
        sum(s.end - s.start for s in output.of("chat")) / 1e9
    )
    assert by(output, "agentcol.tool.errors", names.TOOL_NAME) == {"issue_refund": 1}
    assert set(by(output, "gen_ai.execute_tool.duration", names.TOOL_NAME)) == {"issue_refund", "lookup_order"}
    assert by(output, CALLS, names.OPERATION) == {"chat": 4, "execute_tool": 2, "invoke_agent": 2}
    assert by(output, "agentcol.cache.tokens", TYPE)["cache_read"] == output.total(names.CACHE_READ_TOKENS) > 0


def test_a_value_on_a_bound_falls_in_the_bucket_below():
    [given, _] = points(replay([call(1, tokens=16)]), TOKENS)
    assert list(given.point.bucket_counts[:4]) == [0, 0, 1, 0]


def test_a_call_of_unknown_length_is_counted_and_not_timed():
    output = replay([{"type": "tool", "agent": "a", "tool": "search", "time": NOW}])
    assert by(output, CALLS, names.OPERATION)["execute_tool"] == 1
    assert points(output, "gen_ai.execute_tool.duration") == []


def test_one_query_gives_cost_by_person_over_several_runtimes():
    recordings = ["openinference/openai-agents", "openllmetry/openai-decorators", "otel-genai/strands"]
    identity = "{user: {from: [user.id, traceloop.association.properties.user_id]}}"
    output = replay(
        *(RECORDINGS / f"{name}.jsonl" for name in recordings), config=config(identity, dimensions=["user.id"])
    )
    [(person, cost)] = by(output, COST, "user.id").items()
    assert person.startswith("[user:")
    assert cost == pytest.approx(3 * 0.0016364)


def test_a_person_whom_only_the_events_name_reaches_the_metrics():
    settings = config("{user: {from: [installation.id]}}", dimensions=["user.id"])
    [person] = by(replay(RECORDINGS / "gemini-cli/edit-content.jsonl", config=settings), COST, "user.id")
    assert person.startswith("[user:")


def test_a_dimension_comes_from_the_span_or_its_resource_under_any_of_its_names():
    calls = [call(1, resource={"team": "billing"}), call(2, 200, **{"app.squad": "search"}), call(3, 400)]
    team = {"name": "team", "from": ["team", "app.squad"], "default": "none"}
    output = replay(calls, config=config(dimensions=[team]))
    assert by(output, COST, "team") == {"billing": 0.1, "search": 0.2, "none": 0.4}


def test_a_parent_s_user_reaches_its_calls():
    agent = span(9, {names.OPERATION: "invoke_agent", names.AGENT_NAME: "clerk", names.USER_ID: "u1"}, end=2)
    requests = [request(chat(1, {names.COST: 0.1}, parent=9)), request(agent)]
    assert by(replay(requests, config=config(dimensions=[names.USER_ID])), COST, names.USER_ID) == {"u1": 0.1}


def test_a_dimension_is_redacted():
    output = replay([call(1, owner="mara.quill@example.com")], config=config(dimensions=["owner"]))
    assert next(iter(by(output, COST, "owner"))).startswith("[email:")


def test_past_max_series_the_sums_stay_right():
    output = replay([call(n, ticket=n) for n in range(1, 11)], config=config(dimensions=["ticket"], max_series=3))
    assert by(output, COST, "ticket") == pytest.approx({"1": 0.1, "2": 0.1, "3": 0.1, None: 0.7})
    assert by(output, CALLS, "otel.metric.overflow") == {None: 3, True: 7}
    assert "max_series" in output.stats.problems()[0].message


def test_a_request_that_comes_twice_counts_once():
    assert by(replay([call(1), call(1)]), TOKENS, TYPE) == {"input": 100, "output": 7}


def test_what_is_no_call_gives_no_metric():
    assert replay([request(span(1, {"http.route": "/"}))]).metrics == []


def test_cumulative_series_start_at_zero_and_outlast_a_restart():
    live = Live()
    [zero] = points(live.send(call(1)), COST)
    assert live.wait(59).metrics == []
    [first] = points(live.wait(1), COST)
    live.restart()
    assert live.send(call(2)).metrics == []
    [second] = points(live.wait(60), COST)
    series = (zero, first, second)
    assert [(point.value, point.point.time_unix_nano - NOW) for point in series] == [(0, 0), (0.1, 60e9), (0.2, 120e9)]
    assert {(point.point.start_time_unix_nano, point.resource["service.instance.id"]) for point in series} == {
        (NOW, zero.resource["service.instance.id"])
    }
    assert second.message.sum.aggregation_temporality == AGGREGATION_TEMPORALITY_CUMULATIVE
    assert second.message.sum.is_monotonic


def test_an_idle_series_ends_and_frees_its_place():
    live = Live(expiration="2m", max_series=1, dimensions=["ticket"])
    live.send(call(1, ticket="a"))
    assert [by(live.wait(60), COST, "ticket") for _ in range(3)] == [{"a": 0.1}, {"a": 0.1}, {}]
    live.send(call(2, ticket="b"))
    assert by(live.wait(60), COST, "ticket") == {"b": 0.1}


def test_deltas_hold_what_came_since_the_last():
    live = Live(temporality="delta")
    assert live.send(call(1)).metrics == []
    [first] = points(live.wait(60), COST)
    live.wait(5)
    live.send(call(2, 300))
    [second] = points(live.wait(60), COST)
    assert (first.value, second.value) == (0.1, 0.3)
    assert first.point.time_unix_nano <= second.point.start_time_unix_nano < second.point.time_unix_nano
    assert second.message.sum.aggregation_temporality == AGGREGATION_TEMPORALITY_DELTA
    assert live.wait(60).metrics == []


def test_a_total_is_not_sent_again_after_a_change_to_deltas():
    live = Live()
    live.send(call(1))
    live.wait(60)
    live.restart(temporality="delta")
    live.send(call(2, 300))
    assert [point.value for point in points(live.wait(60), COST)] == [0.3]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("rename", {(TOKENS, "agentcol.metrics"), (f"agentcol.reported.{TOKENS}", "")}),
        ("drop", {(TOKENS, "agentcol.metrics")}),
        ("keep", {(f"agentcol.{TOKENS}", "agentcol.metrics"), (TOKENS, "")}),
    ],
)
def test_a_runtime_s_own_metric_never_shares_a_name_with_the_derived_one(choice, expected, order):
    output = replay([call(1), own_tokens()][::order], config=config(source_metrics=choice))
    found = [point for point in output.metrics if point.name.endswith(TOKENS) and point[TYPE] == "input"]
    assert {(point.name, point.scope) for point in found} == expected
    assert [point.value for point in found] == [100] * len(expected)


def test_a_service_that_sends_no_spans_keeps_its_metric():
    assert by(replay([call(1), own_tokens("other")]), TOKENS, TYPE)["input"] == 200
    live = Live()
    assert live.send(own_tokens()).metrics == []
    assert [point.name for point in live.wait(60).metrics] == [TOKENS]
    assert [point.name for point in live.send(own_tokens()).metrics] == [TOKENS]


@pytest.mark.parametrize("service", ["shop", "bank", "mill"])
def test_partitions_add_up_and_agree_on_whose_calls_are_counted(service):
    specs = loads(complete(config())).processors.values()
    cluster = Partitions([spec.build(Context(spec.id, Stats(), Hasher(b"key"))) for spec in specs], 3, NOW)
    calls = [call(number, resource={names.SERVICE_NAME: service}) for number in range(1, 4)]
    for value in (own_tokens(service), *calls, own_tokens(service), own_tokens(service)):
        [batch] = read_values(io.BytesIO(json.dumps(value).encode()), arrived=lambda: NOW)
        cluster.pipelines[0].prepare(batch, NOW)
        cluster.send(batch)
    totals = totals_of(cluster.close())
    assert sum(value for series, value in totals.items() if series[:2] == (TOKENS, service)) == 3 * 107
    assert (totals[f"agentcol.reported.{TOKENS}"], TOKENS in totals) == (3, False)


def test_a_clock_set_back_does_not_hold_up_the_metrics():
    live = Live()
    live.send(call(1))
    live.now -= 3600 * 10**9
    assert by(live.wait(60), TOKENS, TYPE)["input"] == 100


def test_a_service_whose_one_series_never_rests_is_not_forgotten():
    live = Live(expiration="10d")
    for number in range(1, 9):
        live.send(call(number))
        live.wait(5 * 86400)
    assert [point.name for point in live.send(own_tokens()).metrics] == [f"agentcol.reported.{TOKENS}"]


def test_an_idle_runtime_s_metric_stays_renamed():
    live = Live()
    live.send(call(1))
    for _ in range(3):
        live.wait(20 * 86400)
        assert [point.name for point in live.send(own_tokens()).metrics] == [f"agentcol.reported.{TOKENS}"]


@pytest.mark.parametrize(
    "settings", [{"interval": "0s"}, {"expiration": "1s"}, {"temporality": "both"}, {"dimensions": [{"from": ["a"]}]}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ConfigError):
        loads(complete(config(**settings)))


def test_a_running_collector_exports_them(tmp_path):
    path = tmp_path / "out.jsonl"
    with InProcess(f"{config(interval='1s')}\nexporters: {{file: {{path: {path}}}}}", tmp_path / "data") as collector:
        assert collector.post("/v1/traces", json.dumps(call(1))).status == 200
        eventually(lambda: path.exists() and '"asDouble":0.1' in path.read_text())
