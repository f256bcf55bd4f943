from hypothesis import given, settings
from hypothesis import strategies as st

from agentcol.collector.delivery.requests import Request, halve, split
from agentcol.collector.model.otlp.protobuf import LAYOUTS, decode
from agentcol.collector.model.records import Signal
from support.spans import numbered


def contents(*requests):
    records = [record for request in requests for record in decode(Signal.TRACES, request.data).spans]
    return [(record.resource.message, record.scope.name, record.message) for record in records]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    shape=st.lists(st.tuples(st.integers(0, 200), st.lists(st.integers(0, 300), min_size=1, max_size=6)), min_size=1),
    max_bytes=st.integers(1, 2000),
    max_items=st.integers(0, 5),
)
def test_parts_keep_every_record_under_its_resource_and_stay_within_the_limits(shape, max_bytes, max_items):
    message = LAYOUTS[Signal.TRACES].request()
    for envelope, sizes in shape:
        by_resource = message.resource_spans.add()
        by_resource.resource.attributes.add(key="r" * envelope)
        by_scope = by_resource.scope_spans.add(scope={"name": "s" * envelope})
        for size in sizes:
            by_scope.spans.add(name="x" * size)
    whole = Request(message.SerializeToString(), sum(len(sizes) for _, sizes in shape))
    parts = split(Signal.TRACES, whole, max_bytes, max_items)
    assert contents(*parts) == contents(whole)
    for part in parts:
        assert part.items == len(contents(part)) <= (max_items or whole.items)
        assert len(part.data) <= max_bytes or part.items == 1


def test_halving_ends_at_one_record():
    assert [half.items for half in halve(Signal.TRACES, Request(numbered([1, 2, 3]), 3))] == [1, 2]
    assert halve(Signal.TRACES, Request(numbered([1]), 1)) == []
