"""The replay's clock, seen by a processor that notes each step."""

import io
import json
from dataclasses import replace

import pytest

from agentcol.collector.config.load import loads
from agentcol.collector.config.model import ComponentSpec
from agentcol.collector.config.types import Settings
from agentcol.collector.model.times import SECOND
from agentcol.collector.plugins.components import Processor
from agentcol.collector.plugins.stats import Stats
from agentcol.collector.runtime.replay import Replay, Source, Until
from support.otlp_values import START, gauge, log, span
from support.replay import complete, replay


def steps(*files, until=None):
    """Each record sets an alarm for ten seconds later."""
    seen = []

    class Watcher(Processor):
        remembers = True

        def process(self, batch, step):
            seen.append((batch.events[0].message.body.string_value, (step.now - START) / SECOND))
            step.state.put(str(len(seen)), True, due=step.now + 10 * SECOND)

        def tick(self, batch, step):
            seen.append(("closing" if step.closing else "alarm", (step.now - START) / SECOND))
            for key in step.state.due(step.now):
                step.state.delete(key)

    base = loads(complete("processors: {normalize: }"))
    configuration = replace(base, processors={"normalize": ComponentSpec("watcher", Watcher, Settings())})
    sources = [Source("f", io.BytesIO("\n".join(map(json.dumps, values)).encode())) for values in files]
    list(Replay(configuration, Stats(), print).run(sources, Until.parse(until) if until else Until()))
    return seen


def test_what_is_due_comes_at_its_own_time_and_before_a_later_record():
    assert steps([log("a", time=0), log("b", time=5), log("c", time=60)]) == [
        ("a", 0),
        ("b", 5),
        ("alarm", 10),
        ("alarm", 15),
        ("c", 60),
        ("closing", 60),
    ]


def test_files_merge_by_time_and_keep_their_order_and_the_clock_never_goes_back():
    first, second = [log("a", time=1), log("b", time=5), log("late", time=2)], [log("x", time=0), log("y", time=3)]
    assert steps(first, second) == [("x", 0), ("a", 1), ("y", 3), ("b", 5), ("late", 5), ("closing", 5)]


@pytest.mark.parametrize(
    ("until", "expected"),
    [
        ("+1 min", [("a", 0), ("alarm", 10), ("b", 30), ("alarm", 40), ("closing", 90)]),
        ("2026-07-24T10:00:20Z", [("a", 0), ("alarm", 10), ("closing", 20)]),
        ("2026-07-24 12:00:30+02:00", [("a", 0), ("alarm", 10), ("b", 30), ("closing", 30)]),
        ("2026-07-24 10:00:35", [("a", 0), ("alarm", 10), ("b", 30), ("closing", 35)]),
    ],
)
def test_until(until, expected):
    assert steps([log("a", time=0), log("b", time=30)], until=until) == expected


@pytest.mark.parametrize("order", [1, -1])
def test_an_event_without_a_time_takes_the_replays(order):
    timed = [{"type": "heartbeat", "agent": "a", "time": time} for time in (1000, 1007)]
    untimed = {"type": "heartbeat", "agent": "a"}
    output = replay(*[[*timed, untimed], [untimed]][::order], config="processors: {normalize: }")
    assert [event.time // SECOND for event in output.events] == [1000, 1000, 1007, 1007]


def test_a_first_event_without_a_time_does_not_move_the_clock_to_today():
    events = [{"type": "heartbeat", "agent": "a"}, {"type": "heartbeat", "agent": "a", "time": 1000}]
    assert [event.time // SECOND for event in replay(events, config="processors: {normalize: }").events] == [1000] * 2


def test_each_signal_takes_the_first_pipeline_that_is_for_it():
    config = """
        processors:
          attributes/one: {actions: {action: insert, key: by, value: one}}
          attributes/two: {actions: {action: insert, key: by, value: two}}
        service:
          pipelines:
            traces: {processors: [attributes/one]}
            all: {processors: [attributes/two]}
    """
    output = replay([span(), log(), gauge("m", {})], config=config)
    assert [item["by"] for item in output.spans + output.events + output.metrics] == ["one", "two", "two"]
