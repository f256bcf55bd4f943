import json
from pathlib import Path

import pytest

from agentcol.collector.agents import names
from agentcol.collector.config.load import loads
from agentcol.collector.config.problems import ConfigError
from support.otlp_values import at, log, pairs, span
from support.replay import complete, replay

EXAMPLE = Path(__file__).parents[3] / "examples" / "own-runtime"
LOOM = [json.loads(line) for line in (EXAMPLE / "loom.jsonl").read_text().splitlines()]


def loom(lines=LOOM):
    return replay(lines, config=(EXAMPLE / "agentcol.yaml").read_text())


def config(*rules, normalize=None, redact=None, **mapping):
    mappings = [{"name": "mine", "match": {"app": "mine"}, "rules": list(rules)} | mapping]
    chain = {"normalize": {"mappings": mappings} | (normalize or {}), "identity": None, "redact": redact}
    return f"processors: {json.dumps(chain | {'assemble': None, 'health': None})}"


def chat(**fields):
    return {"operation": "chat", "fields": fields}


def line(**members):
    return {"app": "mine"} | members


def test_the_example_becomes_one_trace_with_its_tokens_and_cost():
    out = loom()
    (turn,) = out.of("invoke_agent")
    assert [each.name for each in out.of("chat", "execute_tool")] == [
        "chat gpt-4o-mini",
        "execute_tool find_order",
        "chat gpt-4o-mini",
        "execute_tool refund",
        "chat gpt-4o-mini",
    ]
    assert {out.parent(each).span_id for each in out.of("chat", "execute_tool")} == {turn.span_id}
    assert (turn.start, turn.end, turn.failed) == (at(0), at(22), False)
    assert [turn[key] for key in (names.AGENT_NAME, names.AGENT_ID, names.CONVERSATION_ID, "team", names.SOURCE)] == [
        *("refund-desk", "eu-1", "T-881", "support", "loom/1")
    ]
    assert [out.total(key) for key in (names.INPUT_TOKENS, names.CACHE_READ_TOKENS, names.OUTPUT_TOKENS)] == [
        *(3020, 1920, 87)
    ]
    assert out.total(names.COST) == pytest.approx(0.00037)
    first = out.of("chat")[0]
    assert (first.start, first.end, first["gen_ai.request.temperature"]) == (at(0.5), at(3), 0.2)
    assert json.loads(first[names.OUTPUT_MESSAGES])[0]["parts"][0]["content"] == "I will look the order up."
    assert not out.rejections
    assert "mira.okafor" not in out.text
    assert "4111 1111" not in out.text


def test_a_start_and_an_end_are_one_call_with_its_approval():
    out = loom()
    found, refund = out.of("execute_tool")
    assert (found.start, found.end, found[names.TOOL_ARGUMENTS], found.failed) == (
        at(3),
        at(4),
        '{"order":1142}',
        False,
    )
    assert refund.message.status.message == "the payment service timed out"
    (approval,) = out.of("tool_approval")
    assert (approval.start, approval.end, approval[names.APPROVAL_DECISION]) == (at(6), at(18), "approved")
    assert out.parent(approval) is refund


@pytest.mark.parametrize(("lines", "state"), [(6, "waiting"), (12, "uncertain"), (13, "false_success")])
def test_health_reads_the_example(lines, state):
    assert loom(LOOM[:lines]).health[-1]["agent.health.state"] == state


def test_a_line_that_comes_twice_counts_once_and_one_of_no_rule_is_kept():
    out = loom(LOOM[:5] + LOOM[1:])
    assert out.total(names.INPUT_TOKENS) == 3020
    assert [event["loom.load"] for event in out.events if event.name == "loom.event"] == [0.4]


def test_spans_keep_their_place_and_those_of_no_rule_go_to_the_adapters():
    mine = {"app": "mine"}
    said = [{"name": "llm.reply", "attributes": pairs({"text": "Hello"})}]
    out = replay(
        [
            span(
                "think",
                {"call": '{"engine": {"id": "m1"}, "tokens": ["7", 3]}'},
                id=2,
                parent=1,
                resource=mine,
                events=said,
            ),
            span("act", {"what": "grep", "rc": 2}, id=3, parent=1, resource=mine),
            span("chat", {names.OPERATION: "chat", names.INPUT_TOKENS: 5}, id=4, parent=1, resource=mine),
            span("GET /", id=5, parent=1, resource=mine),
            span("Job 17", {"job.owner": "desk"}, id=1, end=2, resource=mine),
        ],
        config=config(
            chat(model="call.engine.id", input_tokens="call.tokens[0]", output="$events.llm.reply.text")
            | {"match": {"$name": "think"}},
            {
                "match": {"$name": "act", "$scope": "library"},
                "operation": "execute_tool",
                "fields": {"tool": "what", "error": "rc"},
            },
            {"match": {"$name": ["task *", "job *"]}, "operation": "invoke_agent", "fields": {"agent": "job.owner"}},
        ),
    )
    by_id = {int(each.span_id, 16): each for each in out.spans}
    assert [by_id[n].name for n in range(1, 6)] == [
        "invoke_agent desk",
        "chat m1",
        "execute_tool grep",
        "chat",
        "GET /",
    ]
    assert (by_id[2][names.INPUT_TOKENS], by_id[2][names.AGENT_NAME], by_id[3].failed) == (7, "desk", True)
    assert by_id[4][names.SOURCE].startswith("genai/")
    assert names.SOURCE not in by_id[5]
    assert out.text.count("Hello") == 1
    assert "Hello" in by_id[2][names.OUTPUT_MESSAGES]


def test_log_events_are_read_from_a_body_of_json():
    body = json.dumps({"app": "mine", "tool": "ls", "args": {"dir": "/"}, "ms": 250, "ok": False})
    fields = {"tool": "$body.tool", "arguments": "$body.args", "duration": {"from": "$body.ms", "unit": "ms"}}
    fields["error"] = {"from": "$body.ok", "values": {"true": None, "false": "it failed"}}
    mapped = config({"operation": "execute_tool", "fields": fields}, match={"$body.app": "mine"}, records="logs")
    out = replay([log(body, time=n) for n in range(1, 9)], config=mapped)
    call = out.of("execute_tool")[0]
    assert (call.start, call.end, call[names.TOOL_ARGUMENTS], call.failed) == (at(0.75), at(1), '{"dir":"/"}', True)
    assert "stuck" in [record["agent.health.state"] for record in out.health]


def test_a_turn_in_one_line_holds_the_calls_before_it():
    turn = {"match": {"q": "*"}, "operation": "invoke_agent", "fields": {"input": "q", "start": "t", "duration": "d"}}
    lines = [line(t=at(5), n=9), line(q="Why?", t=at(0), d="6 s")]
    out = replay(lines, config=config(turn, chat(time="t", input_tokens="n")))
    (root,) = out.of("invoke_agent")
    assert (root.start, root.end, out.parent(out.of("chat")[0])) == (at(0), at(6), root)


@pytest.mark.parametrize(
    ("source", "members", "expected"),
    [
        (["a", "b"], {"a": "", "b": 2}, 2),
        ("a.b.c", {"a.b": {"c": 1}, "a": {"b": {"c": 2}}}, 1),
        ("a.b.c", {"a": json.dumps({"b": json.dumps({"c": 3})})}, 3),
        ("a[2]", {"a": [1]}, None),
        ("a.b", {"a": "{broken"}, None),
        ({"from": "a", "default": 4}, {}, 4),
        ({"sum": ["a", "b", "c"], "type": "int"}, {"a": 1, "c": "2"}, 3),
        ({"from": "a", "scale": 1000, "type": "int"}, {"a": 1.001}, 1001),
        ({"from": "a", "type": "string"}, {"a": {"b": 1}}, '{"b":1}'),
        ({"from": "a", "type": "double"}, {"a": "2"}, 2.0),
        ({"from": "a", "type": "bool"}, {"a": "FALSE"}, False),
        ({"from": "a", "values": {"200": "fine"}}, {"a": 200}, "fine"),
    ],
)
def test_conversions(source, members, expected):
    out = replay([line(**members)], config=config(chat() | {"attributes": {"got": source}}))
    got = out.of("chat")[0].get("got")
    assert (got, type(got)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"input_tokens": "x"}, "`input_tokens` (from x): expected a whole number that is not negative"),
        ({"duration": "x"}, "`duration` (from x): expected a duration with its unit, such as 30s, 5m or 1h30m"),
        ({"time": {"from": "x", "format": "%d.%m.%Y"}}, "`time` (from x): expected a time in the format %d.%m.%Y"),
        ({"cost_usd": {"from": "x", "scale": 2}}, "`cost_usd` (from x): expected a number"),
    ],
)
def test_a_bad_value_is_named_and_not_quoted_and_costs_one_line(fields, reason):
    out = replay([line(), line(x="private"), line()], config=config(chat(**fields)))
    assert [str(rejection) for rejection in out.rejections] == [f"line 2: {reason}"]
    assert len(out.of("chat")) == 2


@pytest.mark.parametrize("keep_original", [False, True])
@pytest.mark.parametrize(
    "make", [lambda members: members, lambda members: span("x", members), lambda members: log("x", members)]
)
def test_content_that_is_not_stored_leaves_no_copy(make, keep_original):
    record = make(line(request='{"prompt": "tulips"}', echo="tulips again"))
    options = {"normalize": {"keep_original": keep_original}, "content": {"echo": "messages"}}
    assert replay([record], config=config(chat(input="request.prompt"), **options)).text.count("tulips") >= 2
    out = replay(
        [record], config=config(chat(input="request.prompt"), redact={"store": {"messages": False}}, **options)
    )
    assert out.of("chat")
    assert "tulips" not in out.text


@pytest.mark.parametrize(
    ("rule", "mapping", "message"),
    [
        (chat(modle="m"), {}, "did you mean `model`?"),
        ({"operation": "chatt"}, {}, "did you mean `chat`?"),
        (chat(tool="t"), {}, "rules[0] (chat) has no field `tool`"),
        (chat(model="a..b"), {}, "`model`: expected a path"),
        (chat(model="$nmae"), {}, "begins with one of $name"),
        (chat(cost_usd={"from": "c", "unit": "ms"}), {}, "`unit` is for `duration`"),
        (chat(model={"scale": 2}), {}, "give `from`, `sum` or `default`"),
        (chat() | {"stage": "start"}, {}, "needs the field `call_id`"),
        ({"operation": "outcome"}, {}, "needs the field `passed`"),
        (chat(), {"match": {}}, "needs a `match`"),
    ],
)
def test_a_mistake_in_a_mapping_is_found_before_the_start(rule, mapping, message):
    with pytest.raises(ConfigError) as raised:
        loads(complete(config(rule, **mapping)))
    assert message in str(raised.value)


def mapped(attributes, *rules, **mapping):
    return replay([span("work", attributes, resource={"app": "mine"})], config=config(*rules, **mapping)).spans[0]


def test_a_whole_request_and_response_give_the_fields_within_them():
    asked = {"model": "gpt-4o", "temperature": 0.5, "messages": [{"role": "user", "content": "Hi"}]}
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 4}}
    reply = {"id": "r1", "choices": [{"message": {"content": "Ho"}, "finish_reason": "length"}], "usage": usage}
    call = mapped({"sent": json.dumps(asked), "got": json.dumps(reply)}, chat(request="sent", response="got"))
    keys = (names.RESPONSE_ID, names.INPUT_TOKENS, names.CACHE_READ_TOKENS, names.FINISH_REASONS)
    assert [call.name, *map(call.get, keys)] == ["chat gpt-4o", "r1", 9, 4, ["length"]]
    assert json.loads(call[names.OUTPUT_MESSAGES])[0]["parts"] == [{"type": "text", "content": "Ho"}]
    assert ("sent" in call, "got" in call, call["gen_ai.request.temperature"]) == (False, False, 0.5)


def test_a_rule_without_an_operation_amends_what_an_adapter_reads():
    attributes = {"openinference.span.kind": "AGENT", "input.value": "Hi", "who": "role=clerk;", "debug.a": 1}
    rule = {"fields": {"agent": {"from": "who", "pattern": "role=(.+);"}}, "remove": ["debug.*"]}
    turn = mapped(attributes, rule, extends="openinference")
    assert (turn.name, turn[names.SOURCE], "debug.a" in turn) == ("invoke_agent clerk", "mine/1", False)
    assert "Hi" in turn[names.INPUT_MESSAGES]


def test_a_step_is_no_call_whatever_it_says():
    step = mapped({names.OPERATION: "chat", names.INPUT_TOKENS: 5}, {"operation": "step"})
    assert (step.name, step.operation, step[names.TOTAL_INPUT_TOKENS]) == ("work", None, 5)


def test_a_users_mapping_comes_before_a_description_and_only_it_refuses_a_bad_value():
    given = span("work", {"genkit:metadata:subtype": "tool", "genkit:name": True})
    given["resourceSpans"][0]["scopeSpans"][0]["scope"]["name"] = "genkit-tracer"
    assert [each[names.SOURCE] for each in replay([given]).of("execute_tool")] == ["genkit/1"]
    rule = {"operation": "execute_tool", "fields": {"tool": "genkit:name"}}
    (rejection,) = replay([given], config=config(rule, match={"$scope": "genkit-*"})).rejections
    assert "`tool` (from genkit:name)" in rejection.reason


@pytest.mark.parametrize(
    ("rule", "mapping", "message"),
    [
        (chat(model={"from": "m", "pattern": "("}), {}, "`pattern`: missing"),
        (chat(model={"from": "m", "pattern": "gpt.*"}), {}, "exactly one group"),
        (chat(), {"extends": "nothing"}, "`extends` must be one of"),
        ({"operation": "execute_tool", "stage": "details"}, {}, "only model calls"),
    ],
)
def test_a_fault_in_the_newer_keys_is_named(rule, mapping, message):
    with pytest.raises(ConfigError, match=message):
        loads(complete(config(rule, **mapping)))


@pytest.mark.parametrize(
    ("match", "attributes", "resource", "fits"),
    [
        ({"app": "mine"}, {}, {"app": "MINE"}, True),
        ({"app": "mine"}, {"app": "mine"}, {"app": "other"}, True),
        ({"app": "mine"}, {"app": "other"}, {"app": "mine"}, False),
        ({"app": "7"}, {"app": 7}, {}, True),
        ({"app": "x*"}, {"app": "x" * 300}, {}, True),
        ({"app.name": "mine"}, {"app": '{"name": "mine"}'}, {"app.name": "other"}, True),
        ({"app[0]": "mine"}, {"app": ["mine"]}, {}, True),
        ({"$name": "wor?"}, {}, {}, True),
        ({"$name": "play"}, {}, {}, False),
    ],
)
def test_the_choice_of_mappings_is_cached_without_changing_it(match, attributes, resource, fits):
    spans = [span("other", id=1), *(span("work", attributes, id=n, resource=resource) for n in (2, 3))]
    assert len(replay(spans, config=config(chat(), match=match)).of("chat")) == 2 * fits
