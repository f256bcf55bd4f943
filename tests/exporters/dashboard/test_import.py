"""`tests/transcripts` has sessions of Claude Code 2.1.358 and Codex 0.177.3, each with the OTLP that it also sent.

They ran against scripted model APIs. Codex's were resumed, forked, and gave one a subagent; one failed.
"""

import json
import shutil
import time
from contextlib import closing
from pathlib import Path

import pytest

from agentcol.collector.agents import names
from agentcol.collector.model.times import DAY, parse_time
from support.backend import Reply, eventually
from support.collector import InProcess
from support.dashboard import Visitor, configuration
from support.history import History, agentcol, answer, step
from support.stored import clock_at

SAMPLES = Path(__file__).parents[2] / "transcripts"
TRUTH = json.loads((SAMPLES / "claude-code/session.truth.json").read_bytes())
[SESSION] = TRUTH["conversation_ids"]
FIGURES = ("model_calls", "tool_calls", "input_tokens", "output_tokens")
CLAUDE = [TRUTH[key] for key in ("model_calls", "tool_calls", "input_tokens_total_including_cache", "output_tokens")]
CODEX = [13 + 1, 9, sum(range(1200, 2401, 100)), 13 * 20]


@pytest.fixture(autouse=True)
def advance():
    with clock_at(parse_time("2027-01-05T12:00:00Z")) as advance:
        yield advance


@pytest.fixture
def data(tmp_path):
    shutil.copytree(SAMPLES / "claude-code/projects", tmp_path / "home/.claude/projects")
    shutil.copytree(SAMPLES / "codex/sessions", tmp_path / "home/.codex/sessions")
    return tmp_path / "data"


@pytest.fixture
def transcript(data):
    return next(data.parent.glob("home/.claude/projects/*/*.jsonl"))


def imports(data, *arguments):
    result = agentcol(data, "import", *arguments)
    assert result.exit_code == 0, result.output
    assert [line for line in result.stderr.splitlines() if not line.startswith(("Read ", "Sent: "))] == []
    return result.stdout


def totals(data, key="source"):
    return {row[key]: [row[name] for name in FIGURES] for row in answer(data, "report", "--by", key, "--since", "all")}


def stored(data):
    return b"".join(path.read_bytes() for path in data.iterdir())


def lines_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_import_then_report_gives_the_truth_and_keeps_no_content(data):
    assert imports(data) == "Added 39 calls from 5 transcripts.\nMade 3 findings: see `agentcol findings`.\n"
    assert totals(data) == {"claude-code": CLAUDE, "codex": CODEX}
    claude = answer(data, "report")[0]
    assert (claude["model"], claude["cost_usd"]) == ("claude-opus-5-6", 0.1796118)
    assert (claude["cache_read_tokens"], claude["cache_creation_tokens"]) == (78709, 23798)
    assert {row["tool"]: row["errors"] for row in answer(data, "report", "--by", "tool", "--failed")} == {
        "Bash": 1,
        "exec_command": 1,
    }
    assert list(totals(data, "repo")) == ["shop"] and list(totals(data, "agent")) == ["claude-code", "codex_exec"]
    assert [
        word for word in (b"Keller", b"npm test", b"cart.js", b"Exit code", b"dana", b"test.sh") if word in stored(data)
    ] == []
    assert json.loads(agentcol(data, "status", "--json").stdout) == []


def test_a_turn_with_a_subagent_keeps_its_findings_under_the_main_agent(data):
    imports(data)
    assert [each["agent"] for each in answer(data, "findings", "--agent", "claude-code")] == ["claude-code"] * 3


def test_content_is_redacted_and_can_be_added_later(data):
    imports(data)
    assert imports(data, "--content").startswith("Added 0 calls")
    assert totals(data) == {"claude-code": CLAUDE, "codex": CODEX}
    assert [hit["tool"] for hit in answer(data, "search", "expected 15", "--failed")] == ["Bash"]
    assert [secret for secret in TRUTH["transcript_must_not_leak"] if secret.encode() in stored(data)] == []


def test_a_growing_transcript_adds_only_what_is_new(data, transcript):
    """Older clients write a reply's first lines before its usage is complete, and the last line may be torn."""
    lines = lines_of(transcript)
    first = next(number for number, line in enumerate(lines) if line["type"] == "assistant")
    lines[first]["message"]["usage"]["output_tokens"] = 1
    for end in (first + 1, first + 4, len(lines) // 2, len(lines)):
        write(transcript, lines[:end])
        imports(data, transcript)
    with transcript.open("a") as file:
        file.write('{"type": "assis')
    result = agentcol(data, "import", transcript)
    assert result.stdout.startswith("Added 0 calls") and f"line {len(lines) + 1}" in result.stderr
    assert totals(data) == {"claude-code": CLAUDE}


def test_a_fork_counts_only_its_own_calls_and_brings_back_nothing_forgotten(data, transcript):
    lines = lines_of(transcript)
    opening = {"type": "queue-operation", "timestamp": "2026-12-30T00:00:00Z"}
    reply = {"id": "msg_own", "model": "m", "content": [], "usage": {"input_tokens": 3, "output_tokens": 4}}
    own = [{"type": "user", "uuid": "u", "message": {"content": "More"}}, {"type": "assistant", "message": reply}]
    copied = [line for line in lines if line["type"] in ("user", "assistant")]
    write(transcript.with_stem("a-fork"), [line | {"sessionId": "fork"} for line in (opening, *copied, *own)])
    imports(data, transcript.parent)
    assert totals(data, "session") == {SESSION: CLAUDE, "fork": [1, 0, 3, 4]}
    assert agentcol(data, "forget", "--session", SESSION, "--yes").exit_code == 0
    assert "calls: forgotten" in imports(data, transcript.parent, "--content")
    assert totals(data, "session") == {"fork": [1, 0, 3, 4]}
    assert SESSION.encode() not in stored(data)


def test_a_forks_own_call_that_came_as_otlp_is_not_taken_for_new(data, transcript):
    """Its input has the size of a copied call's."""
    lines = [line for line in lines_of(transcript) if line["type"] in ("user", "assistant")]
    reply = {"id": "msg_own", "model": "m", "usage": lines[1]["message"]["usage"]}
    own = [{"type": "user", "uuid": "u", "message": {"content": "More"}}, {"type": "assistant", "message": reply}]
    write(transcript.with_stem("fork"), [line | {"sessionId": "fork"} for line in (*lines, *own)])
    data.mkdir()
    with closing(History(data / "dashboard.db")) as history:
        history.add(step(session="fork", input=10258, at=time.time_ns()), now=time.time_ns())
    assert imports(data, transcript.parent).startswith("Added 16 calls")


def test_a_forgotten_user_is_not_imported_again(data):
    imports(data, "--user", "Dana", "--team", "shop", "--content")
    assert [row["team"] for row in answer(data, "report", "--by", "team", "--user", "Dana")] == ["shop"]
    assert agentcol(data, "forget", "--user", "Dana", "--yes").exit_code == 0
    assert "Passed over 39 calls: forgotten" in imports(data)
    assert totals(data) == {} and b"keller" not in stored(data).lower()


@pytest.mark.parametrize("import_first", [True, False])
def test_a_session_that_also_came_as_otlp_counts_once(data, import_first):
    if import_first:
        imports(data)
    with InProcess(configuration(), data, ephemeral=True) as collector:
        for path in (SAMPLES / "claude-code/session.jsonl", SAMPLES / "codex/events.jsonl"):
            for line in path.read_bytes().splitlines():
                # With tracing on, Claude Code gives a call another id than its events and its transcript do.
                assert collector.post("/v1/logs", line.decode().replace('"req_', '"msg_')).status == 200
    assert imports(data, "--content").startswith(f"Added {0 if import_first else 1} call")
    # Only the telemetry has the request that Codex tried again, and only the transcript the session that failed.
    assert totals(data) == {"claude-code": CLAUDE, "codex": [CODEX[0] + 1, *CODEX[1:]]}
    assert [row["calls"] for row in answer(data, "report", "--by", "user", "--session", SESSION) if row["user"]] == [16]
    assert len(answer(data, "search", "--session", SESSION, "Bash")) == 2


def test_a_running_collector_shows_an_import_and_opens_no_incident(data, backend):
    config = configuration()
    config["exporters"]["otlp_http"] = {"endpoint": backend.url}
    with InProcess(config, data) as collector:
        imports(data, "--content")
        assert "Fix it." in Visitor(collector).text(f"/session?agent=claude-code&id={SESSION}")
    assert (backend.spans, backend.events, collector.problems()) == ([], [], [])


def test_each_call_is_forwarded_once_and_again_after_a_failure(data, transcript, backend):
    imports(data, transcript)
    backend.behave = lambda _: Reply(400)
    assert agentcol(data, "import", transcript, "--to", backend.url).exit_code == 1
    backend.behave = lambda _: Reply(200)
    for _ in range(2):
        imports(data, transcript, "--to", backend.url)
        transcript.write_bytes(transcript.read_bytes() + b"\n")
    eventually(lambda: len(backend.spans) == 19)
    assert not any(key in span.attributes for span in backend.spans for key in names.CONTENT)
    assert [event.message.event_name for event in backend.events] == [names.FINDING_EVENT] * 3
    assert backend.metrics == []


def test_what_is_past_its_retention_is_left_out_and_said(data, advance):
    advance(400 * DAY)
    assert "Passed over 39 calls: older than `usage_retention`, 400 days" in imports(data)


def test_codexs_older_files_repeat_their_counts_and_copy_their_parents(data, tmp_path):
    """They have no `token_usage_record`, and a subagent's file begins with its parent's counts."""
    paths = sorted((SAMPLES / "codex/sessions").rglob("*.jsonl"))
    parent, _, subagent, _ = (
        [line for line in lines_of(path) if line["type"] != "token_usage_record"] for path in paths
    )
    twice = [line for line in parent for _ in range(1 + (line["payload"].get("type") == "token_count"))]
    copied = [line | {"timestamp": subagent[0]["timestamp"]} for line in parent[:30]]
    write(tmp_path / "parent.jsonl", twice)
    write(tmp_path / "subagent.jsonl", [subagent[0], *copied, *subagent[16:]])
    imports(data, tmp_path / "parent.jsonl", tmp_path / "subagent.jsonl")
    assert sorted(totals(data, "session").values()) == [[2, 1, 4600, 40], [9, 7, 15100, 180]]


def test_no_line_is_odd_enough_to_stop_an_import(data, tmp_path):
    def bent(value, odd):
        for key, inner in (
            value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ())
        ):
            for other in (odd, *bent(inner, odd)):
                yield value | {key: other} if isinstance(value, dict) else [*value[:key], other, *value[key + 1 :]]

    for number, path in enumerate(
        (next(SAMPLES.glob("claude-code/projects/*/*.jsonl")), min(SAMPLES.rglob("rollout*")))
    ):
        lines = [line for line in lines_of(path) if len(json.dumps(line)) < 1500][:16]
        odd = [each for line in lines for value in (None, -(10**30), [[]], "\0") for each in bent(line, value)]
        write(tmp_path / f"{number}.jsonl", [*lines_of(path)[:3], *odd[::3], 5])
        result = agentcol(data, "import", "--content", tmp_path / f"{number}.jsonl")
        assert result.exit_code == 0 and result.stderr.endswith("a JSON object\n"), result.output


def test_replay_reads_a_transcript_and_names_an_unknown_format_once(data, transcript, tmp_path):
    tree = agentcol(data, "replay", "--format", "tree", *transcript.parent.rglob("*.jsonl"))
    assert "2 turns, 1 subagent, 9 model calls, 7 tool calls (1 failed), 104,372 tokens in and 1,871 out" in tree.stdout
    assert (tree.exit_code, tree.stderr) == (0, "")
    write(tmp_path / "other.jsonl", [{"type": "note", "n": n} for n in range(100)])
    for command in ("replay", "import"):
        result = agentcol(data, command, tmp_path / "other.jsonl")
        assert result.exit_code == 1 and len(result.stderr.splitlines()) == 1, result.stderr
