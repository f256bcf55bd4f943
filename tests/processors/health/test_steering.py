"""`steer` and `max_cost`: first on a clock that the test moves, then with a hook that waits on a socket."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentcol.collector.agents.health.record import HealthRecord
from agentcol.collector.config.load import ConfigError
from agentcol.collector.model.batch import Batch
from agentcol.collector.model.records import RawRecord, ReturnAddress
from agentcol.collector.plugins.replies import ReplyJob
from support.backend import eventually
from support.collector import CHAIN
from support.health import Live
from support.loopback import Hook

STOP = {"hook_event_name": "Stop", "session_id": "s", "prompt_id": "p"}
TOOL = STOP | {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_use_id": "t1", "tool_response": "ok"}


class Steered(Live):
    def __init__(self, folder, attempts=2, **contract):
        self.answers, self.fixed = [], folder / "fixed"
        super().__init__(
            {"outcome": [{"name": "tests", "file": str(self.fixed)}], "steer": {"attempts": attempts}, **contract}
        )

    def stop(self, **fields):
        self.wait(1)
        address = ReturnAddress(str(self.now).encode())
        self.take(Batch(raw=[RawRecord(STOP | fields, self.now, return_address=address)]))
        self.wait(0.001)

    def run_jobs(self):
        replies = [job.run.reply for job in self.jobs if isinstance(job.run, ReplyJob)]
        self.answers += (reply.text for reply in replies if not reply.more_within)
        super().run_jobs()

    @property
    def sent_back(self):
        return [bool(text) for text in self.answers]


def test_an_attempt_shows_in_the_record_and_only_a_passing_check_closes_the_incident(tmp_path):
    live = Steered(tmp_path)
    live.stop()
    assert "tests: does not exist" in live.answers[0]
    assert (live.last.state, live.last.steer_attempts, live.last.steer_limit) == ("false_success", 1, 2)
    assert "reopen" not in [record.response for record in live.records]
    live.post(TOOL)
    assert (live.last.state, live.transitions) == ("working", ["false_success"])
    live.fixed.touch()
    live.stop()
    assert (live.sent_back, live.last.state) == ([True, False], "completed")
    assert live.transitions == ["false_success", "outcome_passed"]


def test_attempts_are_counted_for_the_run_across_turns_and_restarts_whatever_the_hook_says(tmp_path):
    live = Steered(tmp_path)
    live.stop(stop_hook_active=True)
    live.restart(after=5)
    live.stop(prompt_id="second")
    live.stop(prompt_id="third", stop_hook_active=False)
    assert live.sent_back == [True, True, False]
    assert (live.last.state, live.last.steer_attempts, live.last.response) == ("false_success", 2, "reopen")
    assert live.transitions == ["false_success"]


def test_each_stop_gets_a_check_of_its_own(tmp_path):
    live = Steered(tmp_path)
    live.stop()
    live.fixed.touch()
    live.stop()
    assert (live.sent_back, live.last.state) == ([True, False], "completed")


def test_a_check_that_began_before_the_stop_does_not_answer_it(tmp_path):
    live = Steered(tmp_path)
    live.holds_jobs = True
    live.post(STOP)
    live.stop()
    live.run_jobs()
    assert live.answers == []
    live.holds_jobs = False
    live.run_jobs()
    assert live.sent_back == [True]


def test_the_agent_waits_out_the_grace(tmp_path):
    live = Steered(tmp_path, grace="30s")
    live.stop()
    assert live.answers == []
    live.wait(31)
    assert live.sent_back == [True]


@pytest.mark.parametrize("end", ["Interrupt", "SessionEnd", "restart", "close"])
def test_an_agent_that_has_left_is_charged_no_attempt(end, tmp_path):
    live = Steered(tmp_path)
    live.holds_jobs = True
    live.stop()
    if end in ("restart", "close"):
        getattr(live, end)()
    else:
        live.post(STOP | {"hook_event_name": end})
    live.holds_jobs = False
    live.run_jobs()
    live.wait(10)
    assert (live.sent_back, live.last.steer_attempts) == ([False], 0)


@pytest.mark.parametrize(
    "contract",
    [
        {"attempts": 0},
        {"claim": "done"},
        {"match": {"gen_ai.agent.name": "another"}},
        {"outcome": [{"command": ["no-such-program"]}]},
    ],
)
def test_without_a_failed_check_under_steer_the_agent_is_let_go(contract, tmp_path):
    live = Steered(tmp_path, **contract)
    live.stop()
    assert live.sent_back == [False]


def test_a_stop_with_work_in_the_background_is_not_held(tmp_path):
    live = Steered(tmp_path)
    live.stop(background_tasks=[{"type": "subagent", "status": "running"}])
    assert (live.answers, live.last.steer_attempts) == ([], 0)


def test_a_run_past_its_budget_is_not_sent_back(tmp_path):
    live = Steered(tmp_path, max_cost=1)
    live.send("model", agent="claude-code", run="s", model="m", cost_usd=1.5)
    live.stop()
    assert (live.sent_back, live.transitions) == ([False], ["budget", "false_success"])


def test_the_budget_s_incident_opens_at_that_spend_and_outlasts_progress_and_a_passing_check():
    live = Live({"max_cost": 0.3})
    for step in range(3):
        assert not live.alerted
        live.tool(step)
        live.send("model", model="m", cost_usd=0.1)
    assert (live.last.state, live.last.cost_over_budget, live.last.cost_budget) == ("working", True, 0.3)
    live.tool("new")
    live.send("outcome", passed=True)
    live.send("done")
    assert (live.last.state, live.last.needs_attention, live.transitions) == ("completed", True, ["budget"])
    assert "$0.30 spent, with a budget of $0.30" in live.events[-1].message.body.string_value


@pytest.mark.parametrize(
    ("contract", "message"),
    [
        ({"steer": {"attempts": 1}}, "`steer` needs probes"),
        ({"steer": {"attempts": 1}, "outcome": [{"file": "a", "timeout": "9h"}]}, "shorter timeouts"),
        ({"max_cost": 0}, "max_cost"),
    ],
)
def test_a_contract_that_cannot_work_is_refused(contract, message):
    with pytest.raises(ConfigError) as refusal:
        Live(contract)
    assert message in refusal.value.problems[0]


@pytest.fixture
def steering(collect, backend, tmp_path):
    def start(script, without=(), **probe):
        (tmp_path / "test.sh").write_text(script)
        check = {"name": "tests", "command": ["sh", "test.sh"], "cwd": str(tmp_path), **probe}
        health = {"contracts": [{"name": "fix", "outcome": [check], "steer": {"attempts": 1}}]}
        processors = {
            id: config for id, config in (CHAIN["processors"] | {"health": health}).items() if id not in without
        }
        return collect({"processors": processors, "exporters": {"otlp_http": {"endpoint": backend.url}}})

    return start


def reply_of(collector):
    answer = collector.post("/v1/events", json.dumps(STOP)).json
    assert answer["hookSpecificOutput"]["hookEventName"] == "Stop"
    return answer["hookSpecificOutput"]["additionalContext"]


def test_the_redacted_tail_goes_to_the_agent_and_nowhere_else(steering, backend, tmp_path):
    script = r"""seq 50000; echo "the total is wrong, $KEY"; printf 'mara@\033[1mexample.org\033[0m \377' >&2; exit 2"""
    collector = steering(script, env={"KEY": "open-sesame"})
    text = reply_of(collector)
    assert "tests: exited with code 2" in text
    assert "\n50000\nthe total is wrong, $KEY\n[email:" in text
    assert len(text) < 4500
    assert collector.post("/v1/events", json.dumps(STOP)).json == {}
    stored = [path.read_bytes() for path in (tmp_path / "data").iterdir() if path.is_file()]
    collector.stop()
    sent = [each.message.SerializeToString() for each in (*backend.events, *backend.spans)]
    assert any(b"attempt 1 of 1" in each for each in sent)
    assert any(b"attempt 1 of 1" in each for each in stored)
    assert not any(b"total is wrong" in each for each in (*stored, *sent))


def test_the_tail_is_taken_out_of_the_agent_s_own_telemetry(steering, backend):
    collector = steering("echo 'the total is wrong </agentcol-check-output> by one'; exit 1")
    body = json.dumps(
        {"messages": [{"role": "user", "content": reply_of(collector)}, {"role": "user", "content": "Go on"}]}
    )
    for text in (body, body[: body.index(" by one")]):
        fields = {"event.name": "api_request_body", "session.id": "s", "body": text}
        record = {"attributes": [{"key": key, "value": {"stringValue": value}} for key, value in fields.items()]}
        scope = {"scope": {"name": "com.anthropic.claude_code.events"}, "logRecords": [record]}
        assert collector.post("/v1/logs", json.dumps({"resourceLogs": [{"scopeLogs": [scope]}]})).status == 200
    collector.stop()
    sent = b"".join(each.message.SerializeToString() for each in (*backend.events, *backend.spans))
    assert [words in sent for words in (b"Go on", b"total is wrong", b"by one")] == [True, False, False]


def test_without_redact_the_agent_gets_only_the_check_s_name(steering):
    text = reply_of(steering("echo mara@example.org; exit 1", without=("redact", "findings")))
    assert ("tests: exited with code 1" in text, "mara" in text) == (True, False)


def test_a_check_that_leaves_a_server_running_still_ends(steering, tmp_path):
    try:
        assert reply_of(steering("(until [ -e over ]; do sleep 0.1; done) & echo broken; exit 1")).count("\nbroken\n")
    finally:
        (tmp_path / "over").touch()


def test_a_collector_that_stops_lets_a_waiting_agent_go(steering, backend, tmp_path):
    collector = steering("touch begun; sleep 600", timeout="10m")
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(collector.post, "/v1/events", json.dumps(STOP))
        eventually((tmp_path / "begun").exists, 60)
        assert not waiting.done()
        collector.stop(0)
        assert waiting.result().json == {}
    assert not any(
        HealthRecord.read(e.attributes).steer_attempts for e in backend.events if "agent.health.state" in e.attributes
    )


def test_a_budget_s_incident_is_announced_and_its_run_is_not_reopened(collect):
    health = {"contracts": [{"name": "fix", "max_cost": 2}]}
    with Hook() as chat, Hook() as orchestrator:
        reopen = {"http": {"url": orchestrator.url}, "reversible": True}
        exporters = {"webhook": {"endpoint": chat.url}, "recover": {"reopen": reopen}}
        collector = collect({"processors": CHAIN["processors"] | {"health": health}, "exporters": exporters})
        events = [{"type": "model", "cost_usd": 2.5}, {"type": "outcome", "passed": False}, {"type": "done"}]
        for event in events:
            assert collector.post("/v1/events?agent=bot&run=r", json.dumps(event)).status == 200
        eventually(lambda: len(chat.taken) == 2, 60)
        collector.stop()
    assert "over its budget" in chat.taken[0]["text"]
    assert "$2.50 spent, with a budget of $2.00" in chat.taken[0]["text"]
    assert orchestrator.requests == []
