import json
from collections import Counter
from functools import cache
from itertools import chain, zip_longest

import pytest

from agentcol.collector.agents import names
from support.replay import RECORDINGS, path_of, recorded, replay
from support.truth import CALLS, totals

FOLDER = RECORDINGS / "claude-code"
NAMES = sorted(path.name.removesuffix(".truth.json") for path in FOLDER.glob("*.truth.json"))
WITH_HOOKS = [name for name in NAMES if (FOLDER / f"{name}.hooks.jsonl").exists()]
KILLED = ("waiting-killed", "waiting-hangup")


@cache
def replayed(name, hooks=False):
    if not hooks:
        return recorded(f"claude-code/{name}")
    return replay(FOLDER / f"{name}.jsonl", FOLDER / f"{name}.hooks.jsonl")


def requests(name):
    return [json.loads(line) for line in (FOLDER / f"{name}.jsonl").read_text().splitlines()]


def log_records(lines):
    resources = (resource for line in lines for resource in line.get("resourceLogs", ()))
    return [record for resource in resources for scope in resource["scopeLogs"] for record in scope["logRecords"]]


def without_spans(name):
    """The recording as it would be with traces off."""
    lines = [line for line in requests(name) if "resourceSpans" not in line]
    for record in log_records(lines):
        record.pop("traceId", None)
        record.pop("spanId", None)
    return lines


def shape(output, span):
    return [span.name, *shape(output, parent)] if (parent := output.parent(span)) else [span.name]


@pytest.mark.parametrize("name", NAMES)
def test_the_home_folder_is_masked(name):
    assert "/home/dana" not in replayed(name).text


@pytest.mark.parametrize("name", NAMES)
def test_every_call_has_an_agent_and_a_parent(name):
    output = replayed(name)
    assert not output.rejections
    assert not output.stats.problems()
    for call in output.of(*CALLS):
        assert call[names.AGENT_NAME] in ("claude-code", "general-purpose")
        assert output.parent(call) or name in KILLED


@pytest.mark.parametrize("name", NAMES)
def test_cost_is_that_of_the_events(name):
    events = [event for event in replayed(name).events if event.name == "api_request"]
    assert replayed(name).total(names.COST) == pytest.approx(sum(event["cost_usd"] for event in events))


@pytest.mark.parametrize("name", NAMES)
def test_no_record_is_lost(name):
    sent = len(log_records(requests(name)))
    assert (
        len([event for event in replayed(name).events if event.name not in (names.HEALTH_EVENT, names.FINDING_EVENT)])
        == sent
    )


@pytest.mark.parametrize("name", WITH_HOOKS)
def test_a_call_seen_through_a_hook_too_counts_once(name):
    assert totals(replayed(name, hooks=True)) == totals(replayed(name))
    assert len(replayed(name, hooks=True).of("invoke_agent")) == len(replayed(name).of("invoke_agent"))


@pytest.mark.parametrize("name", ["edit-content", "denied", "subagent", "subagents-background", "waiting", "mcp"])
def test_each_feed_alone_gives_the_same_totals(name):
    spans_alone = replay([line for line in requests(name) if "resourceSpans" in line])
    events_alone = replay(without_spans(name))
    assert totals(spans_alone) == totals(events_alone) == totals(replayed(name))
    assert all(events_alone.parent(call) for call in events_alone.of(*CALLS, "tool_approval"))


@pytest.mark.parametrize("name", ["edit-default", "edit-content"])
def test_a_request_that_comes_twice_counts_once(name):
    twice = replay([line for line in requests(name) for _ in range(2)])
    assert totals(twice) == totals(replayed(name))


def test_calls_without_a_request_id_still_count_once():
    text = (FOLDER / "edit-content.jsonl").read_text().replace('"request_id"', '"other"')
    output = replay(text.replace('"gen_ai.response.id"', '"another"').encode())
    assert totals(output) == totals(replayed("edit-content"))
    assert output.total(names.COST) == pytest.approx(replayed("edit-content").total(names.COST))


def test_events_alone_give_one_trace_a_turn_and_none_for_a_command():
    output = replayed("multi-turn")
    roots = output.of("invoke_agent")
    assert len(roots) == len({span.trace_id for span in output.of(*CALLS)}) == 4
    assert sum(root[names.TOTAL_OUTPUT_TOKENS] for root in roots) == output.total(names.OUTPUT_TOKENS)
    assert [span["query_source"] for span in output.spans if span.get(names.ASIDE)] == ["prompt_suggestion"] * 3


def test_a_compaction_is_no_turn():
    output = replayed("resume-compact")
    (compaction,) = [span for span in output.of("chat") if span.get(names.ASIDE)]
    assert output.parent(compaction).name == "command /compact"
    assert len(output.of("invoke_agent")) == 3


def test_a_turn_whose_prompt_was_lost_still_has_its_root():
    output = replayed("backend-outage")
    assert {output.parent(call).name for call in output.of(*CALLS)} == {"invoke_agent claude-code"}


@pytest.mark.parametrize("with_spans", [True, False])
def test_a_subagent_is_a_turn_under_the_tool_that_started_it(with_spans):
    output = replayed("subagent") if with_spans else replay(without_spans("subagent"))
    (read,) = [span for span in output.spans if span.name == "execute_tool Read"]
    assert read[names.AGENT_NAME] == "general-purpose"
    assert shape(output, read)[1:] == ["invoke_agent general-purpose", "execute_tool Agent", "invoke_agent claude-code"]
    assert output.of("invoke_agent")[0][names.TOTAL_INPUT_TOKENS] == output.total(names.INPUT_TOKENS)


@pytest.mark.parametrize("with_spans", [True, False])
def test_background_subagents_stay_in_the_trace_of_the_turn_that_started_them(with_spans):
    output = replayed("subagents-background") if with_spans else replay(without_spans("subagents-background"))
    theirs = [span for span in output.of(*CALLS) if span[names.AGENT_NAME] == "general-purpose"]
    assert len(theirs) == 8
    assert {span.trace_id for span in theirs} == {output.of("invoke_agent")[0].trace_id}
    assert {output.parent(span).name for span in theirs} == {"invoke_agent general-purpose"}


@pytest.mark.parametrize("with_spans", [True, False])
def test_only_a_question_or_a_refusal_is_an_approval(with_spans):
    output = replayed("waiting") if with_spans else replay(without_spans("waiting"))
    found = [(span.name, span[names.APPROVAL_DECISION], output.parent(span)) for span in output.of("tool_approval")]
    assert [(name, decision, tool.name, tool.get(names.ERROR_TYPE)) for name, decision, tool in found] == [
        ("tool_approval Bash", "approved", "execute_tool Bash", "ShellError"),
        ("tool_approval Bash", "denied", "execute_tool Bash", "denied"),
        ("tool_approval AskUserQuestion", "approved", "execute_tool AskUserQuestion", None),
    ]


def test_a_turn_fails_with_its_last_model_call():
    output = replayed("api-errors")
    assert output.of("invoke_agent")[0].failed
    assert output.of("chat")[-1][names.ERROR_TYPE] == "500"


def test_content_moves_to_the_conventional_attributes():
    output = replayed("edit-content")
    (prompt,) = json.loads(output.of("invoke_agent")[0][names.INPUT_MESSAGES])
    assert prompt["role"] == "user"
    assert "was charged the wrong total" in prompt["parts"][0]["content"]
    assert json.loads(output.of("chat")[-1][names.OUTPUT_MESSAGES])[0]["role"] == "assistant"
    last = output.of("execute_tool")[-1]
    assert json.loads(last[names.TOOL_ARGUMENTS])["command"] == "npm test"
    assert last[names.TOOL_RESULT].endswith("1 passed")
    assert not [event for event in output.events if "tool_input" in event or names.TOOL_ARGUMENTS in event]


def test_keep_original_keeps_the_source_payloads_too():
    output = replay(FOLDER / "edit-content.jsonl", config="processors: {normalize: {keep_original: true}}")
    assert all("tool_input" in event for event in output.events if event.name == "tool_result")


def test_a_raw_body_becomes_messages_unless_the_client_cut_it():
    output = replayed("raw-bodies")
    first, second = output.of("chat")
    assert json.loads(first[names.OUTPUT_MESSAGES])[0]["parts"][0]["name"] == "Read"
    assert names.INPUT_MESSAGES in first
    assert names.INPUT_MESSAGES not in second
    assert [event.name for event in output.events if "body" in event] == ["api_request_body"]


def test_failed_calls_are_alike_without_details_and_successful_ones_never():
    assert len({span[names.TOOL_FINGERPRINT] for span in replayed("loop-default").of("execute_tool")}) == 1
    succeeded = [span for span in replayed("progress-default").of("execute_tool") if not span.failed]
    assert [span for span in succeeded if names.TOOL_FINGERPRINT in span] == []


@pytest.mark.parametrize("asked", [False, True])
def test_hooks_give_content_only_when_asked(asked):
    config = f"processors: {{normalize: {{claude_code: {{hook_content: {asked}}}}}, redact: {{}}, assemble: {{}}}}"
    output = replay(FOLDER / "edit-content.hooks.jsonl", config=config)
    assert len(output.of("execute_tool")) == 6
    assert ("npm test" in output.text) is asked
    assert ("wrong total" in output.text) is asked


def test_a_second_pass_changes_nothing():
    once = replayed("subagent")
    twice = replay(once.text.encode())
    assert {span.span_id: span.message for span in twice.of(*CALLS, "invoke_agent")} == {
        span.span_id: span.message for span in once.of(*CALLS, "invoke_agent")
    }


def test_sessions_without_their_ids_do_not_mix():
    def stripped(name):
        return path_of(f"claude-code/{name}").read_bytes().replace(b'"session.id"', b'"gone"')

    one, other = stripped("edit-default"), stripped("loop-default")
    together = b"".join(chain.from_iterable(zip_longest(one.splitlines(True), other.splitlines(True), fillvalue=b"")))

    def calls_by_trace(*outputs):
        return sorted(Counter(call.trace_id for each in outputs for call in each.of("chat", "execute_tool")).values())

    assert calls_by_trace(replay(together)) == calls_by_trace(replay(one), replay(other))
