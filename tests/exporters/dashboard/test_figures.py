"""Every page takes its figures from the stored calls, and a run's state from its health record."""

import time

import pytest

from agentcol.collector.agents import names
from agentcol.collector.agents.health.record import Cause, HealthRecord, HealthState, Reason, Resolution, Transition
from agentcol.collector.plugins.stats import Stat
from agentcol.exporters.dashboard.status import NEEDS_ATTENTION, Status
from agentcol.exporters.dashboard.views.health import explain
from support.backend import Reply, eventually
from support.dashboard import Visitor, configuration, finished, in_order, looping, story, timed
from support.history import step
from support.replay import replay


def test_a_working_runs_cost_is_current_and_models_are_ranked_by_cost(dashboard):
    visitor = dashboard()
    visitor.send(story("mixer", "r", ("model", {"model": "cheap", "input_tokens": 9000, "cost_usd": 1})))
    visitor.awaits("/runs", "$1.00")
    visitor.send(story("mixer", "r", ("model", {"model": "dear", "input_tokens": 10, "cost_usd": 2})))
    in_order(visitor.awaits("/agents", "$3.00"), "mixer", "dear cheap", "Cost by model", "dear", "cheap")
    assert "$3.00" in visitor.text("/runs")
    in_order(visitor.text("/run?agent=mixer&id=r"), "Cost $3.00", "$3.00 in 15m")


def test_one_failed_call_is_one_error_and_a_turns_own_usage_counts(dashboard):
    visitor = dashboard()
    failing = ("turn.start", {}), ("model", {"model": "m", "error": "busy"}), ("turn.end", {"error": "busy"})
    visitor.show(replay(timed("failing", "r", time.time() - 9, *failing)))
    trace = visitor.link("/traces", "/trace?")
    for path in ("/run?agent=failing&id=r", "/session?agent=failing&id=r", trace):
        assert "Errors 1 " in visitor.text(path)
    assert "Failed call" in visitor.text(f"{trace}&show=failed")

    usage = {"input": 700, "cost": 1.25, names.SOURCE: "hosted/1"}
    visitor.add(step("invoke_agent", at=time.time_ns(), agent="opaque", session="s", **usage))
    for path in ("/agents", "/sessions", "/traces", "/usage", "/session?agent=opaque&id=s"):
        assert "$1.25" in visitor.text(path)


def test_a_gateway_shows_usage_by_real_names_and_lists_silent_senders(collect, tmp_path):
    (tmp_path / "tokens").write_text('token-1 name="Mara Quill" team=data\ntoken-2 name="Tom Roe" team=web\n')
    http = {"endpoint": "127.0.0.1:0", "auth": {"authenticator": "bearertokenauth"}}
    gateway = {
        "extensions": {"bearertokenauth": {"filename": str(tmp_path / "tokens"), "silent_after": "1s"}},
        "receivers": {"otlp": {"protocols": {"http": http}}},
    }
    visitor = Visitor(collect(configuration() | gateway))
    visitor.send(finished(), {"Authorization": "Bearer token-1"})
    in_order(visitor.awaits("/usage?by=person", "Mara Quill"), "Mara Quill 100%", "$1.50")
    assert "data 100%" in visitor.text("/usage?by=team")
    assert "Mara Quill" in visitor.text(visitor.link("/usage?by=team", "/usage?by=user&team=data"))
    assert "large-model" in visitor.text("/usage?user=mara+quill")
    assert "Mara Quill,1.5," in visitor.request(visitor.link("/usage?by=user", "/api/")).html
    assert "No call says whose" in visitor.text("/usage?by=repo")
    assert "Tom Roe" in visitor.awaits("/", "went silent")
    assert "Tom Roe team=web Silent never" in visitor.text("/pipeline")
    assert not any(b"Mara" in path.read_bytes() for path in visitor.exporter.path.parent.glob("dashboard.db*"))


def test_a_run_with_an_open_incident_stays_in_sight(dashboard):
    visitor = dashboard()
    visitor.show(replay(looping(), until="+2h"))
    in_order(visitor.text("/"), "Stuck fixer", "incident is still open", "agentcol dismiss", "Recent runs")


@pytest.mark.parametrize(
    ("state", "fields", "status"),
    [
        ("uncertain", {"incident_id": "i", "incident_cause": Cause.FALSE_SUCCESS}, Status.FALSE_SUCCESS),
        ("working", {"incident_id": "i", "incident_cause": Cause.COST}, Status.OVERSPENDING),
        ("working", {"cost_over_limit": True}, Status.WORKING),
        ("stuck", {}, Status.DISMISSED),
        (
            "unreachable",
            {"incident_id": "i", "incident_transition": Transition.CLOSED, "incident_resolution": Resolution.DISMISSED},
            Status.DISMISSED,
        ),
    ],
)
def test_the_pages_and_the_record_agree_on_what_needs_attention(state, fields, status):
    record = HealthRecord(run="r", state=HealthState(state), reason=Reason.SILENT, **fields)
    assert Status.of(record) is status
    assert (status in NEEDS_ATTENTION) == record.needs_attention == ("dismiss i" in explain(status, record).advice)


def test_rejected_events_have_not_arrived_and_an_emptied_queue_does_not_wait(collect, backend):
    config = configuration()
    config["exporters"]["otlp_http"] = {"endpoint": backend.url, "retry_on_failure": {"initial_interval": "20ms"}}
    visitor = Visitor(collect(config))
    visitor.collector.post("/v1/events", '{"agent": "a", "type": "progress"}')
    text = visitor.text("/pipeline")
    assert "Arrived 0 records Refused 1" in text
    assert "pass unchanged" not in text

    backend.replies.extend([Reply(503)] * 10_000)
    visitor.send(finished())
    visitor.awaits("/pipeline", "the data waits on disk")
    backend.replies.clear()
    eventually(lambda: not visitor.collector.stats.total(Stat.QUEUE_SIZE))
    assert "waits on disk" not in visitor.awaits("/pipeline", "its queue has emptied since") + visitor.text("/")
