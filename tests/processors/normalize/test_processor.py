"""What the processor does around the adapters."""

from agentcol.collector.agents import names
from agentcol.collector.plugins.stats import Stat
from agentcol.collector.transcripts.reader import SCOPE
from agentcol.processors.normalize.adapters.ai_sdk import adapter as ai_sdk
from agentcol.processors.normalize.key_cache import prefixed
from support.agent_spans import chat, request, span
from support.replay import replay


def recognized(output):
    return {each.labels["source"]: each.value for each in output.stats.readings(Stat.RECOGNIZED)}


def test_a_record_on_which_an_adapter_fails_goes_on_as_it_came_and_its_content_is_still_withheld(monkeypatch):
    monkeypatch.setattr(ai_sdk, "conform", lambda span: 1 / 0)
    given = {"ai.operationId": "ai.toolCall", "ai.toolCall.name": "look_up", "ai.toolCall.args": '{"parcel": 7}'}
    assert replay([request(span(1, given))], config="processors: {normalize: }").spans[0].attributes == given
    output = replay([request(span(1, given))], config="processors: {normalize: , redact: {store: {tools: false}}}")
    assert len(output.spans) == 1 and "parcel" not in output.text
    assert (output.stats.total(Stat.ADAPTER_FAILURES, source="ai-sdk"), recognized(output)) == (1, {})


def test_a_sender_cannot_make_counters_without_end():
    made_up = [request(chat(1), scope=f"{SCOPE}runtime{number}") for number in range(150)]
    output = replay([*made_up, request(chat(2))], config="processors: {normalize: }")
    counts = recognized(output)
    assert len(counts) <= 101
    assert (counts["runtime0"], counts["genai"], sum(counts.values())) == (1, 1, 151)
    assert output.spans[149][names.SOURCE] == "runtime149/1"


def test_a_runtime_that_a_sender_names_is_a_label_only_if_it_reads_like_software():
    output = replay([request(chat(1), scope=f"{SCOPE}dana@example.org")], config="processors: {normalize: }")
    assert recognized(output) == {"(others)": 1}


def test_the_cache_of_keys_stays_small_and_right():
    cache = prefixed("a")
    keys = [f"{letter}{number}" for number in range(5000) for letter in "ab"]
    assert cache.among([*keys, "a" * 10_000]) == [*keys[::2], "a" * 10_000]
    assert sum(map(len, cache)) < 4096 * 5
