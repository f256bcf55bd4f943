"""A replay is the whole story: over page breaks, with its approvals, and with a reason for what it lacks."""

import json
import re
import time

import pytest
import yaml

from agentcol.collector.agents import names
from agentcol.collector.model.records import Signal
from agentcol.collector.model.times import DAY, SECOND
from agentcol.exporters.dashboard.views.text import gist, marked, readable
from support.collector import CHAIN
from support.dashboard import in_order
from support.history import agentcol, step, tool
from support.replay import path_of, recorded, replay

HOOK_CONTENT = yaml.safe_dump(
    {"processors": CHAIN["processors"] | {"normalize": {"claude_code": {"hook_content": True}}}}, sort_keys=False
)


def story_of(visitor, output, agent=""):
    visitor.show(output)
    return visitor.text(visitor.link(f"/sessions?agent={agent}", "/session?"))


@pytest.mark.parametrize(
    "name", ["cloudflare-agents/think-approval.otlp", "ai-sdk/v6-approval", "ai-sdk/v7-full-approval"]
)
def test_a_refund_is_asked_for_then_decided_then_made(dashboard, name):
    visitor = dashboard()
    text = story_of(visitor, recorded(name))
    asked = ("User", "Approval for refund_order ORD-20481")
    in_order(text, *asked, "Approved", '{"refunded":true}', "on its way", *asked, "Denied", "did not refund", *asked)
    assert text.partition("Health of run")[0].count("Waiting") == 1
    assert [text.count(words) for words in ("Approval for", "Approved", "Denied")] == [3, 1, 1]
    assert "Turns 5 3 prompts" in text
    assert "To approve: refund_order" in visitor.text("/")


def test_a_denied_call_shows_what_it_would_have_done(dashboard):
    text = story_of(dashboard(), recorded("claude-code/denied"))
    in_order(text, "Approval for Bash rm -rf build", "Denied Bash", "Approval for Write", "NOTES.md", "Denied Write")
    assert "Arguments Not recorded" not in text


@pytest.mark.parametrize(
    ("config", "words"), [(None, "hook_content"), (HOOK_CONTENT, "sleep 12; npm test")], ids=["without", "with"]
)
def test_a_prompt_that_is_still_open_shows_its_call(dashboard, config, words):
    hooks = list(map(json.loads, path_of("claude-code/waiting.hooks").read_text().splitlines()))
    asking = [hook["payload"]["hook_event_name"] for hook in hooks].index("PermissionRequest")
    visitor = dashboard()
    in_order(story_of(visitor, replay(hooks[: asking + 1], config=config)), "To approve: Bash", words)
    in_order(visitor.text("/"), "To approve: Bash", words)


def test_a_missing_part_names_its_reason_and_the_setting_brings_it(dashboard):
    visitor = dashboard()
    assert "Answer not recorded. Codex never sends" in story_of(visitor, recorded("codex/edit-content"))
    feeds = path_of("claude-code/waiting"), path_of("claude-code/waiting.hooks")
    text = story_of(visitor, replay(*feeds, config=HOOK_CONTENT), "claude-code")
    assert "Exit code 1" in text
    assert "Output not recorded" not in text


def test_a_page_break_loses_no_error_and_no_name_and_internal_spans_use_no_page(dashboard):
    end, said = time.time_ns(), json.dumps([{"role": "user", "parts": [{"type": "text", "content": "Dig."}]}])
    root = step("invoke_agent", trace=1, at=end, seconds=999, agent="boss", session="s", heard=said, error="Budget")
    helper = step("invoke_agent", trace=1, at=end, seconds=998, agent="digger")
    calls = [tool(f"dig-{n}!", trace=1, at=end - (900 - n) * SECOND, arguments="{}", result="ok") for n in range(420)]
    calls += [step(trace=1, at=end - SECOND, seconds=7)]
    internals = [step("", trace=1, at=end - 950 * SECOND) for _ in range(300)]
    for span, parent in ((helper, root), *((span, helper) for span in calls + internals)):
        span.message.parent_span_id = parent.message.span_id
        span.attributes.fill({names.AGENT_NAME: "digger"})
    visitor = dashboard()
    visitor.add(root, helper, *calls, *internals)

    first, second = (visitor.text(f"/session?agent=boss&id=s&page={page}") for page in (1, 2))
    in_order(first, "Page 1 of 2", "Failed", "Dig.", "Subagent digger", "dig-397!", "goes on")
    in_order(second, "Turn 1, continued", "Subagent digger, continued", "dig-398!", "The turn failed Budget")
    assert "Not recorded" not in first + second

    trace = visitor.link("/traces", "/trace?")
    last = visitor.request(f"{trace}&page=2")
    in_order(last.text, "Slowest call 7s chat", "0 8m 19s 16m 39s", "Show 300 internal spans", "Page 2 of 2")
    assert float(re.search(r'<rect x="([\d.]+)%', last.html)[1]) == pytest.approx(100 * 346 / 999, abs=0.01)


def test_text_keeps_its_lines_digits_and_colours():
    assert readable('{"v": 1.10, "a": "x\\ny"}') == '{\n  "v": 1.10,\n  "a": """\n    x\n    y\n  """\n}'
    assert readable(json.dumps([{"text": json.dumps({"log": "x\ny"})}])).count("\\n") == 0
    assert readable(json.dumps({"path": "C:\\new"})) == '{\n  "path": "C:\\\\new"\n}'
    assert [readable("1.10"), gist("1.10"), gist('{"log": "\\u001b[31mred"}')] == ["1.10", "1.10", "red"]
    assert marked("\x1b[2K\x1b[1;31m<a>\x1b[38;5;31mb\x1b[m\x1b]0;title\x07") == '<span class="red">&lt;a&gt;</span>b'


def test_what_a_prompt_was_about_goes_when_its_session_is_forgotten_or_expires(history):
    hook = {"hook_event_name": "PermissionRequest", "tool_name": "Bash"}
    for request in replay([hook | {"session_id": id} for id in ("gone", "kept")]).requests:
        if hasattr(request, "resource_logs"):
            history.file.add(Signal.LOGS, request.SerializeToString(), time.time_ns())
    assert agentcol(history.path.parent, "forget", "--session", "gone", "--yes").exit_code == 0
    assert history.ask("SELECT session FROM requests") == [("kept",)]
    history.file.trim(time.time_ns() + 8 * DAY)
    assert history.ask("SELECT session FROM requests") == []
