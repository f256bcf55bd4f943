import io
import json
import lzma
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcol.collector.model.framing import json_stream
from agentcol.collector.model.framing.framer import read_values

EVENTS = [{"n": 1, "text": 'a "[{,\\'}, {"n": 2, "list": [{"x": []}, {}]}, {"n": 3}]
LINES = "\n".join(map(json.dumps, EVENTS))


def read(text):
    data = text if isinstance(text, bytes) else text.encode()
    batches = list(read_values(io.BytesIO(data), arrived=lambda: 7, parameters={"run": "r"}, file="f"))
    return [raw for batch in batches for raw in batch.raw], [
        str(each) for batch in batches for each in batch.rejections
    ]


def numbers(text):
    raws, errors = read(text)
    return [(raw.line, raw.value["n"]) for raw in raws], errors


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        "\ufeff\r\n" + LINES.replace("\n", "\r\n \r\n") + "\r\n\r\n",
        LINES.replace("\n", "\n\ufeff"),
        LINES.replace("\n", ""),
        LINES.replace("\n", "\r"),
        LINES.replace("\n", ",\n"),
        json.dumps(EVENTS),
        json.dumps(EVENTS, indent=2),
        json.dumps(EVENTS, indent=0),
        json.dumps(EVENTS, indent="\t").replace("\n", "\r\n"),
        "".join(json.dumps(each, indent=2) for each in EVENTS),
        "\n".join(json.dumps(each, indent=0) for each in EVENTS),
        json.dumps(EVENTS[:2]) + json.dumps(EVENTS[2:]),
    ],
)
def test_every_way_of_saving_gives_the_same_values(text):
    raws, errors = read(text)
    assert ([raw.value for raw in raws], errors) == (EVENTS, [])
    assert (raws[-1].first_line, raws[-1].arrived, raws[-1].parameters, raws[-1].file) == (
        EVENTS[0],
        7,
        {"run": "r"},
        "f",
    )


def test_only_the_outer_array_is_unwrapped():
    assert [raw.value for raw in read('[[1], "a", null, 2.5]\n3')[0]] == [[1], "a", None, 2.5, 3]


def test_an_element_has_its_own_line_and_a_bad_one_costs_itself():
    assert numbers('[\n  {"n": 1},\n  {"n": private},\n\n  {\n"n": 3}\n]') == (
        [(2, 1), (5, 3)],
        ["line 3: not JSON: expecting value at column 7"],
    )


def test_an_array_cut_short_gives_what_it_has_and_says_so():
    assert numbers('[\n{"n": 1},\n{"n": 2},\n') == (
        [(2, 1), (3, 2)],
        ["line 1: not JSON: the array that starts here has no end"],
    )


@pytest.mark.parametrize(
    "whole", [json.dumps(EVENTS[0]), json.dumps(EVENTS[1]), "[INFO] private, {text}", '} private ] "']
)
@pytest.mark.parametrize("following", [0, 1, 3])
def test_a_line_cut_anywhere_costs_that_line_alone(whole, following):
    for cut in range(1, len(whole)):
        values, errors = numbers('{"n": 0}\n' + whole[:cut] + "\n" + '{"n": 9}\n' * following)
        assert values == [(1, 0)] + [(3 + n, 9) for n in range(following)], whole[:cut]
        assert len(errors) == 1 and errors[0].startswith("line 2: not JSON") and "private" not in errors[0], whole[:cut]


def test_a_broken_pretty_printed_value_is_one_error_at_its_fault():
    values, errors = numbers('{\n  "n": 1,\n  "x": ?,\n  "y": {}\n}\n{\n  "n": 2\n}\n')
    assert (values, errors) == ([(6, 2)], ["line 3: not JSON: expecting value at column 8"])


def test_a_cut_line_does_not_swallow_the_pretty_printed_value_after_it():
    assert numbers('{"n":\n{\n  "n": 2\n}\n{"n": 3}')[0] == [(2, 2), (5, 3)]


def test_a_value_is_given_before_the_next_line_is_read():
    stream = io.BytesIO(b'{\n"n": 1\n}\n{"n": 2}\nrest')
    batches = read_values(stream, arrived=int)
    assert [next(batches).raw[0].value["n"], stream.tell(), next(batches).raw[0].value["n"], stream.tell()] == [
        1,
        11,
        2,
        20,
    ]


def test_odd_values_are_made_safe():
    [raw], errors = read(r'{"\udc00": "\ud83d \ud83d\ude00 \\ud83d", "nan": NaN, "big": ' + "9" * 5000 + "}")
    assert (raw.value["\ufffd"], raw.value["big"], errors) == ("\ufffd 😀 \\ud83d", "9" * 5000, [])
    assert math.isnan(raw.value["nan"])


@pytest.mark.parametrize(("depth", "taken"), [(30, True), (31, False), (100_000, False)])
def test_nesting_is_bounded(depth, taken):
    raws, errors = read('{"a":' * depth + "1" + "}" * depth + "\n{}")
    assert (len(raws), errors) == ((2, []) if taken else (1, ["line 1: nested more than 30 levels deep"]))


@pytest.mark.parametrize("separator", ["", "\n "])
def test_length_is_bounded(separator, monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_VALUE_BYTES", 100)
    values, errors = numbers('{"x": [' + f"1,{separator}" * 100 + '1]}\n{"n": 2}')
    assert ([n for _, n in values], errors) == ([2], [f"line 1: {json_stream.TOO_LONG}"])


def test_another_encoding_is_named():
    for encoding in ("utf-16", "utf-16-le", "utf-16-be"):
        assert read(LINES.encode(encoding)) == ([], ["line 1: the text is UTF-16; save it as UTF-8"])
    assert read(lzma.compress(LINES.encode())) == ([], ["line 1: the text is compressed; unpack it"])
    assert numbers('{"n": "é"}\n{"n": 2}'.encode("latin-1")) == ([(2, 2)], ["line 1: the text is not UTF-8"])


def test_otlp_becomes_records_wherever_it_stands():
    spans = {"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "a"}, {"spanId": "?"}]}]}]}
    logs = {"resource_logs": [{"scope_logs": [{"log_records": [{}]}]}]}
    text = "\n".join(map(json.dumps, [{"other": 1} | spans | logs, [logs, {"inner": spans}]]))
    first, second = read_values(io.BytesIO(text.encode()), arrived=int)
    assert (len(first.spans), len(first.events), len(second.events), len(second.raw)) == (1, 1, 1, 1)
    assert [str(each) for each in first.rejections] == ["line 1: spans[1].spanId: expected 16 hex digits"]


JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.text('ab"\\[]{},:\n é'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('k"{'), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.tuples(JSON_VALUES, st.sampled_from([None, 0, 2])), max_size=4))
def test_any_values_in_any_layout_come_back(saved):
    raws, errors = read("\n".join(json.dumps({"v": value}, indent=indent) for value, indent in saved))
    assert ([raw.value["v"] for raw in raws], errors) == ([value for value, _ in saved], [])
