import json
import re
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcol.collector.agents import names
from agentcol.collector.model.attributes import read_value
from agentcol.collector.plugins.stats import Stat
from agentcol.processors.truncate.processor import Truncate, TruncateConfig
from support import planted, semconv
from support.redacting import build, event, run, span
from support.replay import RECORDINGS, replay

SMALL_VALUES = Path(__file__).parents[3] / "config" / "small-values.yaml"
IMAGE = planted.Chance(1).base64(30_000)
quick = settings(max_examples=80, derandomize=True, deadline=None, database=None)
context = cache(lambda: build("truncate").context)


def truncate(record, value=2048, whole=2**20):
    batch = run(Truncate(TruncateConfig(max_value_bytes=value, max_record_bytes=whole), context()), record)
    assert not batch.drops, context().stats.problems()
    return record


def cut(value, limit=2048, key="payload"):
    return truncate(span({key: value}), limit).attributes.get(key)


def dumps(value):
    return json.dumps(value, ensure_ascii=False)


def say(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


TEXTS = st.builds(str.__mul__, st.text('ab "\\\né語😀\x01', max_size=6), st.sampled_from([1, 20, 700]))
TREES = st.recursive(
    TEXTS | st.integers(-(2**62), 2**62) | st.booleans(),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(TEXTS, inner, max_size=4) | inner.map(json.dumps),
    max_leaves=12,
)
PARTS = st.one_of(
    st.builds(lambda text: {"type": "text", "content": text}, TEXTS),
    st.builds(lambda tree: {"type": "tool_call", "id": "call_1", "name": "read", "arguments": tree}, TREES),
    st.builds(lambda tree: {"type": "tool_call_response", "id": "call_1", "response": tree}, TREES),
    st.builds(lambda text: {"type": "uri", "modality": "image", "uri": "https://acme.io/" + text}, TEXTS),
    st.just({"type": "blob", "modality": "image", "mime_type": "image/png", "content": IMAGE}),
)
MESSAGES = st.lists(
    st.fixed_dictionaries(
        {"role": st.just("assistant"), "parts": st.lists(PARTS, max_size=4), "finish_reason": st.just("stop")}
    ),
    min_size=1,
    max_size=8,
)
LIMITS = st.integers(64, 3000)


@quick
@given(TEXTS, LIMITS)
def test_text_keeps_its_head_and_tail_in_whole_characters_and_says_how_much_went(text, limit):
    text = f"<{text}>"
    result = cut(text, limit)

    assert len(result.encode()) <= limit
    if len(text.encode()) <= limit:
        assert result == text
    else:
        head, gone, tail = re.split(r"\[truncated (\d+) bytes\]", result)
        assert head and tail and text.startswith(head) and text.endswith(tail)
        assert len((head + tail).encode()) + int(gone) == len(text.encode())


@quick
@given(st.lists(TREES, max_size=4) | st.dictionaries(TEXTS, TREES, max_size=4), LIMITS)
def test_json_stays_json_of_its_type_within_the_limit(tree, limit):
    result = cut(dumps(tree), limit)
    structured = truncate(event(body=tree), limit).message.body

    assert len(result.encode()) <= limit
    assert type(json.loads(result)) is type(tree)
    assert cut(result, limit) == result
    assert structured.ByteSize() <= limit
    assert type(read_value(structured)) is type(tree)


@settings(quick, max_examples=40)
@given(MESSAGES, LIMITS)
def test_a_cut_list_of_messages_fits_its_schema(messages, limit):
    for key, value in [
        (names.INPUT_MESSAGES, messages),
        (names.OUTPUT_MESSAGES, messages),
        (names.SYSTEM_INSTRUCTIONS, messages[0]["parts"]),
        (names.TOOL_DEFINITIONS, [{"type": "function", "name": "read", "description": dumps(m)} for m in messages]),
    ]:
        assert semconv.schema_faults(key, cut(dumps(value), limit, key)) == []


@quick
@given(st.lists(TEXTS, max_size=30), st.integers(0, 40), st.integers(1024, 20_000))
def test_a_record_fits_its_limit_and_keeps_its_ids_and_numbers(texts, events, limit):
    kept = {names.CONVERSATION_ID: "c" * 100, names.INPUT_TOKENS: 12}
    attributes = kept | {f"key{number}": text for number, text in enumerate(texts)}

    for record in (span(attributes, [{"content": "x" * 500}] * events), event(attributes, "x" * 500 * events)):
        truncate(record, 4096, limit)

        assert record.message.ByteSize() <= limit
        assert {key: record.attributes.get(key) for key in kept} == kept


@pytest.mark.parametrize("limit", [512, 2048, 16384])
def test_a_conversation_keeps_its_first_and_latest_messages(limit):
    messages = [say("user" if turn % 2 else "assistant", f"turn {turn}: {'so on ' * 200}") for turn in range(1, 201)]
    first, gap, *latest = (
        message["parts"][0]["content"] for message in json.loads(cut(dumps(messages), limit, names.INPUT_MESSAGES))
    )

    assert first.startswith("turn 1: ")
    assert gap.startswith(f"[truncated {199 - len(latest)} items, ")
    assert [int(text.split()[1][:-1]) for text in latest] == list(range(201 - len(latest), 201)) != []


@pytest.mark.parametrize(
    "part",
    [
        {"type": "blob", "modality": "image", "content": IMAGE},
        {"type": "uri", "modality": "image", "uri": f"data:image/png;base64,{IMAGE}"},
        {"type": "tool_call_response", "response": json.dumps({"file": re.sub("(.{76})", "\\1\n", IMAGE)})},
    ],
)
def test_images_give_way_before_any_text(part):
    question = say("user", "what is this? " * 100)
    result = cut(dumps([question, {"role": "user", "parts": [part]}]), key=names.INPUT_MESSAGES)

    assert json.loads(result)[0] == question
    assert IMAGE[:20] not in result
    assert re.search(r"\[truncated 40\d\d\d bytes\]", result)


def test_the_cut_keys_are_listed_and_counted():
    processor = build("truncate", "{max_value_bytes: 200}")
    long = "word " * 100
    spanned, logged, short = span({"a": long, "b": "short"}, [{"c": long}]), event(body=long), span({"a": "short"})
    spanned.message.status.message = long
    run(processor, spanned, logged, short)

    assert sorted(spanned.attributes.get(names.TRUNCATED)) == ["a", "events.c", "status.message"]
    assert logged.attributes.get(names.TRUNCATED) == ["body"]
    assert names.TRUNCATED not in short.attributes
    assert processor.context.stats.total(Stat.TRUNCATED) == 2


def test_json_nested_too_deep_to_parse_is_cut_too():
    assert len(cut("[" * 50_000 + "]" * 50_000)) <= 2048


def test_no_planted_value_survives_wherever_the_cut_falls():
    r, redact = planted.Chance(3), build("redact")
    for shift in range(400):
        case = planted.value_case(r)
        text = f"{'. ' * (shift % 70)}{case.plain}\n{'so on ' * 100}\n{case.plain}{' .' * (shift % 40)}"
        record = span({"plain": text, names.INPUT_MESSAGES: dumps([say("user", text)])})
        run(redact, record)
        truncate(record, 200)
        left = record.attributes.text("plain") + record.attributes.text(names.INPUT_MESSAGES)

        assert not case.leaves_a_piece(left), case


@pytest.mark.parametrize("name", ["openinference/openai-agents-long", "claude-code/raw-bodies"])
def test_the_shipped_configuration_fits_a_backend_that_cuts_at_2048_bytes(name, monkeypatch):
    monkeypatch.setenv("BACKEND_URL", "http://127.0.0.1:1")
    output = replay(RECORDINGS / f"{name}.jsonl", config=SMALL_VALUES.read_text())
    values = [value for item in (*output.spans, *output.events) for value in item.attributes.values()]

    assert max(len(value.encode()) for value in values if isinstance(value, str)) <= 2048
    assert any(names.TRUNCATED in each for each in output.spans)
    assert [fault for each in output.spans for fault in semconv.faults(each)] == []


def test_a_tools_schema_stays_whole_or_goes_whole():
    small, large = {"type": "object"}, {"oneOf": [{"const": f"choice {number}"} for number in range(200)]}
    tools = [{"type": "function", "name": name, "parameters": each} for name, each in (("a", large), ("b", small))]

    first, second = json.loads(cut(dumps(tools), key=names.TOOL_DEFINITIONS))

    assert (list(first), second) == (["type", "name", "truncated"], tools[1])
