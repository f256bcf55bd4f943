import re

from agentcol.collector.agents import names
from support.replay import RECORDINGS, replay


def span(number, parent=0, resource=None, **attributes):
    def pairs(values):
        return [{"key": key.replace("__", "."), "value": {"stringValue": value}} for key, value in values.items()]

    ids = {"traceId": "ab" * 16, "spanId": f"{number:016x}", "parentSpanId": f"{parent:016x}" if parent else ""}
    body = {**ids, "name": "span", "startTimeUnixNano": "1", "endTimeUnixNano": "2", "attributes": pairs(attributes)}
    origin = {"attributes": pairs(resource or {"service.name": "shop"})}
    return {"resourceSpans": [{"resource": origin, "scopeSpans": [{"spans": [body]}]}]}


def turn(number=1, **attributes):
    return span(number, gen_ai__operation__name="invoke_agent", **attributes)


def identified(identity, *lines):
    return replay(list(lines), config=f"processors: {{normalize: {{}}, identity: {identity}, assemble: {{}}}}").spans


def test_a_rule_wins_over_the_runtime_and_that_over_the_fallbacks():
    rules = "{name: {from: [app.agent], default: support-bot}}"
    assert identified(rules, turn(app__agent="a", gen_ai__agent__name="b"))[0].name == "invoke_agent a"
    assert identified(rules, turn(gen_ai__agent__name="b"))[0].name == "invoke_agent b"
    assert identified(rules, turn())[0].name == "invoke_agent support-bot"
    assert identified("{}", turn())[0].name == "invoke_agent shop"


def test_an_ancestor_s_identity_replaces_a_fallback():
    child = span(2, 1, gen_ai__operation__name="chat")
    root = turn(gen_ai__agent__name="booking", gen_ai__conversation__id="c-1")
    chat, _ = identified("{name: {default: bot}, conversation: {default: none}}", child, root)
    assert (chat[names.AGENT_NAME], chat[names.CONVERSATION_ID], chat[names.SESSION_ID]) == ("booking", "c-1", "c-1")


def test_a_rule_can_read_the_fallback_of_an_earlier_one():
    rules = "{id: {from: [gen_ai.agent.name]}, conversation: {default: nightly}, run: {from: [gen_ai.conversation.id]}}"
    (found,) = identified(rules, turn())
    assert (found[names.AGENT_ID], found[names.RUN_ID]) == ("shop", "nightly")


def test_no_id_is_invented():
    (found,) = identified("{}", turn())
    assert {names.AGENT_ID, names.CONVERSATION_ID, names.SESSION_ID, names.RUN_ID}.isdisjoint(found.attributes)


def test_a_user_is_a_pseudonym_unless_asked_otherwise():
    line = turn(resource={"app.user": "dana"})
    assert re.fullmatch(r"\[user:[0-9a-f]{8}]", identified("{user: {from: [app.user]}}", line)[0][names.USER_ID])
    assert identified("{user: {from: [app.user], as: plain}}", line)[0][names.USER_ID] == "dana"


def test_what_is_not_an_agent_s_telemetry_passes_unchanged():
    (found,) = identified("{name: {default: bot}}", span(1, http__route="/cart"))
    assert (found.name, found.attributes) == ("span", {"http.route": "/cart"})


def test_a_plain_user_passes_redaction_and_the_same_address_elsewhere_does_not():
    config = "processors: {normalize: , identity: {user: {from: [user.email], as: plain}}, redact: }"
    (found,) = replay([turn(user__email="dana@corp.io")], config=config).spans
    assert (found[names.USER_ID], found["user.email"][:7]) == ("dana@corp.io", "[email:")


def test_a_user_has_one_pseudonym_on_spans_and_on_the_runtime_s_own_metrics():
    config = "processors: {normalize: , identity: {user: {from: [user.email, user.id]}}}"
    output = replay(RECORDINGS / "claude-code/edit-content.jsonl", config=config)
    (user,) = {each[names.USER_ID] for each in output.spans}
    assert (user[:6], {point.attributes[names.USER_ID] for point in output.metrics}) == ("[user:", {user})


def test_a_user_on_the_resource_is_a_pseudonym_there_too():
    config = "processors: {normalize: , identity: {user: {from: [user.id]}}}"
    assert "dana" not in replay([turn(resource={"user.id": "dana"})], config=config).text


def test_the_team_is_taken_from_the_user_s_own_attribute():
    rules = "{team: {from: [team.id], default: unknown}}"
    lines = turn(resource={"team.id": "data"}), turn(2, resource={"team": "web"}), turn(3)
    assert [found[names.TEAM] for found in identified(rules, *lines)] == ["data", "web", "unknown"]
