import json

import click

from agentcol.collector.cli.tree.report import Report
from agentcol.collector.model.otlp import json as otlp_json
from agentcol.collector.model.records import Signal
from agentcol.collector.plugins.stats import Stats
from support.otlp_values import span


def lines(*requests, width=100, **options):
    report = Report()
    for request in requests:
        report.add(otlp_json.decode(Signal.TRACES, json.dumps(request).encode()))
    return list(report.lines(Stats(), width, **options))


def plain(*requests, width=100):
    return [click.unstyle(line) for line in lines(*requests, width=width)]


def call(operation, **attributes):
    return {"gen_ai.operation.name": operation, **{key.replace("__", "."): each for key, each in attributes.items()}}


def test_a_turn():
    prompt = json.dumps([{"role": "user", "parts": [{"type": "text", "content": "Fix\nit"}]}])
    turn = call("invoke_agent", gen_ai__agent__name="a", gen_ai__conversation__id="c", gen_ai__input__messages=prompt)
    chat = call("chat", gen_ai__usage__input_tokens=1200, gen_ai__usage__output_tokens=30, agentcol__cost__usd=0.01)
    tool = call("execute_tool", gen_ai__tool__call__arguments='{"path": "x"}', error__type="denied")
    assert plain(
        span("chat m", chat, id=4, parent=1, start=2, end=2.25),
        span("tool_approval 读", call("tool_approval"), id=5, parent=3, start=1, end=2),
        span("execute_tool 读", tool, id=3, parent=1, start=1, end=2, status={"code": 2}),
        span("chat m", chat, id=2, parent=1),
        span("invoke_agent a", turn, end=75),
    ) == [
        "a, conversation c",
        "",
        "2026-07-24 10:00:00 UTC",
        "invoke_agent a          1m15s  2,400 in  60 out  $0.0200  “Fix it”",
        "├─ chat m                1.0s  1,200 in  30 out  $0.0100",
        "├─ execute_tool 读       1.0s  ✗ denied  path=x",
        "│  └─ tool_approval 读   1.0s",
        "└─ chat m               250ms  1,200 in  30 out  $0.0100",
        "",
        "1 turn, 2 model calls, 1 tool call (1 failed), 2,400 tokens in and 60 out, $0.0200",
        "5 spans, 0 log records and 0 data points; --format json shows them in full",
    ]


def test_a_runtimes_internals_are_left_out_unless_asked_for():
    failure = {"status": {"code": 2, "message": "KeyError: k"}}
    spans = [
        span("request", id=1),
        span("load-config", id=2, parent=1),
        span("chat m", call("chat", error__type="KeyError"), id=3, parent=1, **failure),
        span("POST", id=4, parent=3),
        span("start-up", id=5, traceId="cd" * 16),
    ]
    assert plain(*spans)[3:7] == [
        "request    1.0s",
        "└─ chat m  1.0s  ✗ KeyError: k",
        "",
        "Left out, unless you add --all-spans: 3 spans without a call",
    ]
    assert all(name in "".join(lines(*spans, all_spans=True)) for name in ("load-config", "POST", "start-up"))


def test_telemetry_cannot_steer_the_terminal():
    odd = "[red]\x1b]0;x\x07\x9b2J\u202e\r\nend"
    attributes = call("execute_tool", gen_ai__agent__name=odd, gen_ai__tool__call__arguments=odd)
    shown = plain(span(odd, attributes | {"gen_ai.conversation.id": odd}, status={"code": 2, "message": odd}))
    assert all(line.isprintable() for line in shown)
    assert "".join(shown).count("[red]�]0;x��2J� end") == 5


def test_long_text_is_cut_to_the_width():
    attributes = call("execute_tool", gen_ai__tool__call__arguments="x" * 10**5)
    assert len(plain(span("t", attributes), width=60)[3]) == 60


def test_every_span_is_shown_once_whatever_its_parent():
    shown = plain(
        span("own-parent", id=1, parent=1),
        span("circle-a", id=2, parent=3),
        span("circle-b", id=3, parent=2),
        span("orphan", id=4, parent=99),
        span("twin-a", id=5),
        span("twin-b", id=5),
        span("child", id=6, parent=5, start=2**32, end=0),
    )
    for name in ("own-parent", "circle-a", "circle-b", "orphan", "twin-a", "twin-b", "child"):
        assert sum(name in line for line in shown) == 1


def test_a_deep_chain_stays_narrow():
    shown = plain(*(span("step", id=n + 1, parent=n) for n in range(2000)))
    assert sum("step" in line for line in shown) == 2000
    assert max(map(len, shown)) < 100


def test_an_agent_directly_under_another_is_a_subagent():
    outer, inner = (call("invoke_agent", gen_ai__agent__name=name) for name in ("boss", "helper"))
    assert "1 turn, 1 subagent" in plain(span("outer", outer), span("inner", inner, id=2, parent=1))
