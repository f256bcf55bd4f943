"""Findings through the whole chain."""

import json

import pytest

from agentcol.collector.agents import names
from support.findings import AWS_KEY, GITHUB_TOKEN, START, event, fields, findings, hook, ran, tool_used
from support.replay import replay

PUSH = {"command": "git push --force"}
NOTHING_STORED = """
processors:
  normalize: {claude_code: {hook_content: true}}
  identity:
  redact: {store: {messages: false, tools: false, errors: false, bodies: false}, keys: {allow: [service.*]}}
  assemble:
  findings:
"""


def chain(findings):
    return f"processors: {{normalize: , identity: , redact: , assemble: , findings: {findings}}}"


@pytest.mark.parametrize("config", [None, NOTHING_STORED])
@pytest.mark.parametrize(
    ("given", "place"),
    [
        (hook("UserPromptSubmit", prompt=f"use {AWS_KEY} please"), "prompt"),
        (tool_used("Read", {"file_path": "a.ini"}, {"file": {"content": f"[default]\nid={AWS_KEY}\n"}}), "file"),
        (tool_used("Read", {"file_path": "big"}, "line\n" * 40_000 + AWS_KEY + "\nline" * 40_000), "file"),
        (ran("env", result={"stdout": f"ID={AWS_KEY}"}), "command"),
        (tool_used("mcp__vault__get", {"name": "aws"}, AWS_KEY), "tool"),
        (hook("Stop", last_assistant_message=f"The key is {AWS_KEY}."), "reply"),
    ],
    ids=["prompt", "file", "large file", "command", "tool", "reply"],
)
def test_a_secret_is_reported_though_the_content_is_dropped(given, place, config):
    output = replay([given], config=config)
    assert fields(output, "kind", "rule", "place", names.RUN_ID) == [("secret", "AWS", place, "s-1")]
    assert AWS_KEY not in output.text
    assert names.NOTES not in output.text


def test_the_tag_is_the_one_that_stands_in_redacted_content():
    output = replay([event("user_prompt", 0, prompt=f"use {GITHUB_TOKEN}")])
    [(rule, tag)] = fields(output, "rule", "tag")
    assert rule == "GitHub"
    assert f"use {tag}" in output.of("invoke_agent")[0][names.INPUT_MESSAGES]


def test_a_value_is_reported_once_for_each_run():
    prompts = [hook("UserPromptSubmit", 0, session, prompt=AWS_KEY) for session in ("s-1", "s-2")]
    later = [ran(f"echo {AWS_KEY} {GITHUB_TOKEN}", at=at) for at in (60, 3600)]
    found = fields(replay([*prompts, *later]), names.RUN_ID, "rule")
    assert sorted(found) == [("s-1", "AWS"), ("s-1", "GitHub"), ("s-2", "AWS")]


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ('password = "test"', []),
        ('password = "hunter2"; api_key = os.environ["KEY"]; token: "test-token-1234567890"', []),
        ("postgres://postgres:postgres@localhost/db", []),
        ("write to dana@example.com", []),
        ("postgres://app:x9Vq2LmZ7rTb@db.internal/shop", ["password"]),
        ("CLIENT_SECRET=Zk3v9QmT1xWb7LpR4nYc8HsD", ["secret"]),
        (f"Authorization: Bearer {GITHUB_TOKEN}", ["GitHub"]),
    ],
)
def test_weak_matches_do_not_count(text, rules):
    assert [rule for (rule,) in fields(replay([hook("UserPromptSubmit", prompt=text)]), "rule")] == rules


def test_a_secret_in_a_model_s_input_is_placed_by_its_message():
    call = {"type": "tool_call", "id": "c", "name": "read", "arguments": {"path": "a"}}
    answer = {"type": "tool_call_response", "id": "c", "response": AWS_KEY}
    history = [{"role": "assistant", "parts": [call]}, {"role": "tool", "parts": [answer]}]
    output = replay([{"type": "model", "agent": "a", "run": "r", "time": START, "input": history}])
    assert fields(output, "place", names.AGENT_NAME, names.RUN_ID) == [("file", "a", "r")]


def test_a_hook_s_finding_takes_who_and_the_agent_s_name_from_the_telemetry_that_follows():
    resource = {"gen_ai.agent.name": "coder", "team": "data", "host.name": "l7", "vcs.repository.name": "shop"}
    output = replay([hook("UserPromptSubmit", prompt=AWS_KEY), event("user_prompt", 4, resource, prompt=AWS_KEY)])
    [finding] = findings(output)
    assert [finding[key] for key in (names.AGENT_NAME, *names.WHO)] == ["coder", "dana", "data", "l7", "shop"]


ASKED = hook("PermissionRequest", 1, tool_name="Bash", tool_input=PUSH)
RAN = tool_used("Bash", PUSH, at=300, id="c-1")
RESULT = event("tool_result", 301, tool_name="Bash", tool_use_id="c-1", success="true")
DETAILED = event("tool_result", 301, tool_name="Bash", tool_use_id="c-1", success="true", tool_input=json.dumps(PUSH))


def decided(decision, source):
    return event("tool_decision", 299, tool_name="Bash", tool_use_id="c-1", decision=decision, source=source)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([RAN], ("none", None, "c-1")),
        ([decided("accept", "config"), RAN, DETAILED], ("none", None, "c-1")),
        ([ASKED, RAN], ("approved", "user", "c-1")),
        ([ASKED, RAN, decided("accept", "user_temporary"), RESULT], ("approved", "user", "c-1")),
        ([decided("accept", "user_temporary"), DETAILED], ("approved", "user", "c-1")),
        ([ASKED, decided("reject", "user_reject")], ("denied", "user", "c-1")),
        ([ASKED, decided("reject", "hook")], ("denied", None, "c-1")),
        ([ASKED], ("unanswered", None, None)),
    ],
)
def test_an_action_says_who_approved_it(given, expected):
    output = replay(given)
    assert fields(output, "rule", "approval", "approver", names.TOOL_CALL_ID) == [("force_push", *expected)]


def test_an_action_is_reported_once_and_points_at_its_call():
    output = replay([ran("git push -f", at=1), ran("git  push '-f'", at=90), ran("git push -f origin b", at=200)])
    calls = output.of("execute_tool")
    assert [(each.trace_id, each.span_id) for each in findings(output)] == [(c.trace_id, c.span_id) for c in calls[::2]]
    assert "git push" not in output.text


@pytest.mark.parametrize(("path", "count"), [("../../old", 0), ("../../../old", 1)])
def test_the_project_is_the_folder_that_claude_code_started_in(path, count):
    where = {"cwd": "/home/dana/my.shop/apps/web", "transcript_path": "/x/projects/-home-dana-my-shop/s-1.jsonl"}
    assert len(findings(replay([ran(f"rm -rf {path}", **where)]))) == count


def test_a_run_without_permission_prompts_is_reported_once():
    output = replay([ran("ls", at=at, permission_mode="bypassPermissions") for at in (1, 100)])
    assert fields(output, "rule") == [("permissions_bypassed",)]


def test_rules_are_turned_off_and_added_in_yaml():
    config = chain("{secrets: false, actions: {force_push: false}, rules: {teardown: {command: terraform destroy}}}")
    output = replay([ran(f"git push -f; A={AWS_KEY} terraform -chdir=x destroy")], config=config)
    assert fields(output, "kind", "rule") == [("action", "teardown")]


@pytest.mark.parametrize(
    ("rule", "message"), [("{}", "a rule needs"), ("{pattern: '('}", "not a regular"), ("{command: '\"'}", "quote")]
)
def test_a_bad_rule_is_refused(rule, message):
    with pytest.raises(Exception, match=message):
        replay([], config=chain(f"{{rules: {{own: {rule}}}}}"))


def test_a_chain_without_findings_makes_none_and_leaves_no_notes():
    output = replay([ran(f"git push -f {AWS_KEY}")], config="processors: {normalize: , redact: , assemble: }")
    assert "agent.finding" not in output.text
    assert names.NOTES not in output.text


def test_a_second_collector_passes_findings_on_unchanged_and_makes_no_more():
    first = replay([ran(f"git push -f {AWS_KEY}")], config=NOTHING_STORED.replace("tools: false", "tools: true"))
    for config in (None, NOTHING_STORED.replace(", bodies: false}, keys: {allow: [service.*]}", "}")):
        second = replay(first.text.encode(), config=config)
        assert [(e.attributes, e.body) for e in findings(second)] == [(e.attributes, e.body) for e in findings(first)]


def test_a_command_that_is_too_long_is_said_and_its_secrets_are_still_found():
    output = replay([ran(f"git push -f {AWS_KEY} " + "x " * 40_000)])
    assert fields(output, "rule") == [("AWS",)]
    assert "too long" in output.stats.problems()[0].message


@pytest.mark.parametrize(("identity", "run"), [({}, "bot"), ({"agent_id": "a"}, "bot/a"), ({"run": "r"}, "r")])
@pytest.mark.parametrize(
    "events",
    [
        [{"type": "turn.start", "input": AWS_KEY}, {"type": "turn.end"}],
        [{"type": "turn.start"}, {"type": "turn.end", "output": AWS_KEY}],
        [{"type": "tool", "tool": "sh", "result": AWS_KEY}, {"type": "turn.end", "output": AWS_KEY}],
        [{"type": "tool", "tool": "sh", "result": AWS_KEY}, {"type": "note", "input": AWS_KEY}],
    ],
    ids=["prompt", "reply", "result and reply", "result and own event"],
)
def test_a_key_in_plain_events_is_found_once_in_the_run_that_health_knows(events, identity, run):
    output = replay([{"agent": "bot", "time": START, **identity, **each} for each in events])
    assert fields(output, names.RUN_ID) == [(run,)]
    assert {record[names.RUN_ID] for record in output.health} == {run}
