from random import Random

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from agentcol.collector.model.attributes import Attributes, read_value, write_value


def span_with(*pairs):
    span = Span()
    for key, value in pairs:
        write_value(span.attributes.add(key=key).value, value)
    return span


def stored(span):
    return [(pair.key, read_value(pair.value)) for pair in span.attributes]


@pytest.mark.parametrize("value", ["é", True, -3, 0.5, b"\x00", None, [], {}, [1, {"a": [None, "b"]}]])
def test_a_value_reads_back_as_written(value):
    assert stored(span_with(("key", value))) == [("key", value)]


def test_an_integer_past_64_bits_is_kept_as_text():
    assert stored(span_with(("key", 2**64))) == [("key", str(2**64))]


def test_several_values_read_as_each_does_alone():
    values = [7, 0, -2.5, 0.0, float("nan"), float("inf"), "3", "", "text", True, None, [1]]
    attributes = Attributes(span_with(*((str(key), value) for key, value in enumerate(values))).attributes)
    keys = [*attributes, "absent"]
    assert attributes.texts(keys) == tuple(map(attributes.text, keys))
    assert attributes.numbers(keys) == list(map(attributes.number, keys))


def test_a_repeated_key_hides_no_value():
    span = span_with(("a", "secret"), ("b", 1), ("a", "shown"))
    Attributes(span.attributes)
    assert stored(span) == [("a", "shown"), ("b", 1)]


def test_changes_reach_the_message_in_any_order():
    span = span_with(("a", 1), ("b", 2), ("c", 3), ("d", 4))
    attributes = Attributes(span.attributes)
    attributes.rename({"a": "z", "b": "c"})
    attributes.copy_from(Attributes(span_with(("e", 5), ("c", 0)).attributes), ["e", "c", "absent"])
    attributes.remove(["d"])
    attributes["e"] = 6
    assert stored(span) == attributes.items() == [("z", 1), ("c", 3), ("e", 6)]


def test_a_view_of_the_keys_follows_every_change():
    attributes = Attributes(span_with(("a", 1), ("b", 2), ("c", 3)).attributes)
    keys = attributes.keys()
    attributes.rename({"a": "z", "b": "c"})
    attributes["d"] = 4
    assert list(keys) == ["z", "c", "d"]


@pytest.mark.parametrize(("value", "integer"), [("12", 12), (12.0, 12), ("nan", None), ("1e99", None), (True, None)])
def test_numbers_are_read_whatever_their_type(value, integer):
    assert Attributes(span_with(("n", value)).attributes).integer("n") == integer


@pytest.mark.parametrize("seed", range(20))
def test_the_index_follows_any_series_of_changes(seed):
    random, keys = Random(seed), "abcdefgh"
    span, expected = Span(), {}
    attributes = Attributes(span.attributes)
    for step in range(100):
        one, other, third = random.sample(keys, 3)
        match random.randrange(4):
            case 0:
                attributes[one] = expected[one] = random.choice([step, str(step), "", 0, False, [step]])
            case 1:
                attributes.remove(key for key in (one, other, one))
                expected = {key: value for key, value in expected.items() if key not in (one, other)}
            case 2:
                attributes.rename({one: other})
                expected = {
                    other if key == one else key: value
                    for key, value in expected.items()
                    if key != one or other not in expected
                }
            case _:
                attributes.copy_from(Attributes(span_with((one, step), (other, "x")).attributes), [other, third, one])
                expected |= {key: value for key, value in ((other, "x"), (one, step)) if key not in expected}
        assert stored(span) == list(expected.items()) == [(key, attributes.get(key)) for key in attributes]
