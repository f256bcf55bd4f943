"""What the core promises a processor: its keys, messages, clock and migration, and that its bugs stay small."""

import msgspec
import pytest

from agentcol.collector.agents.facts import Fact, Kind, Part, Run
from agentcol.collector.agents.hashing import Hasher
from agentcol.collector.model import parcel
from agentcol.collector.model.batch import Batch, Observation
from agentcol.collector.model.otlp.protobuf import decode
from agentcol.collector.model.parcel import Parcel, UnreadableError
from agentcol.collector.model.records import Payload, RawRecord, Signal, SpanOrEvent
from agentcol.collector.model.times import HOUR, SECOND
from agentcol.collector.plugins.components import Context, Partition, Processor, StartError
from agentcol.collector.plugins.state import State, create_state_table
from agentcol.collector.plugins.stats import Stat, Stats
from agentcol.collector.runtime.pipeline import Pipeline
from agentcol.collector.runtime.storage.database import connect
from support.partitions import Partitions
from support.spans import numbered, numbers, one_log, one_metric

NOW = 1_800_000_000 * SECOND


def spans(*which):
    return decode(Signal.TRACES, numbered(which))


def built(processor):
    return processor(processor.Config(), Context("own", Stats(), Hasher(b"key")))


@pytest.fixture
def connection():
    connection = connect(None)
    create_state_table(connection)
    return connection


def started(processor, connection, now=NOW):
    pipeline = Pipeline(
        "agents", [built(processor) if isinstance(processor, type) else processor], connection, live=True
    )
    pipeline.start(now)
    return pipeline


def through(pipeline, batch, now=NOW):
    pipeline.prepare(batch, now)
    pipeline.complete(batch, now)
    pipeline.save()
    return batch


class Handed(msgspec.Struct, frozen=True):
    record: SpanOrEvent


def test_the_wire_form_keeps_all_that_a_record_carries():
    batch = spans(1, 2)
    batch.extend(decode(Signal.LOGS, one_log()))
    batch.extend(decode(Signal.METRICS, one_metric(2)))
    first, [held] = batch.spans[0], spans(3).spans
    fact = Fact(Kind.TOOL, 5, keys=(b"12345678",), brings=Part.SPAN | Part.INPUT)
    first.source, first.facts, first.fallbacks, first.payloads = "own/1", [fact], ("a",), {"": Payload.TOOLS}
    first.resource.schema_url = "https://example.org/schema"
    batch.observations = [Observation(fact, Run("bot", "r"), first), Observation(fact, Run("bot", "r"), held)]

    copy = parcel.decode(parcel.encode(Parcel("agents", "own", batch, [Handed(held)])), lambda *_: [Handed])
    assert [record.message for record in copy.batch.records()] == [record.message for record in batch.records()]
    one, two = copy.batch.spans
    assert (one.source, one.facts, one.fallbacks, one.payloads) == ("own/1", [fact], ("a",), {"": Payload.TOOLS})
    assert one.resource is two.resource and one.resource.schema_url == "https://example.org/schema"
    of_first, of_held = copy.batch.observations
    assert (of_first.fact, of_first.run, of_first.record) == (fact, Run("bot", "r"), one)
    assert of_held.record is copy.messages[0].record and numbers([of_held.record]) == [3]


def test_records_that_arrive_with_the_same_keys_do_not_share_their_index():
    batch = spans(1, 2)
    for record in batch.spans:
        record.attributes.update({"first": "a", "second": "b"})
    before = batch.spans[1].attributes.items()
    one, two = parcel.decode(parcel.encode(Parcel("agents", "own", batch)), lambda *_: ()).batch.spans
    one.attributes.remove(("first",))
    one.attributes["third"] = "c"
    assert (one.attributes.text("second"), one.attributes.text("third")) == ("b", "c")
    assert two.attributes.items() == before


@pytest.mark.parametrize(
    ("data", "why"), [(msgspec.msgpack.encode({"version": 99}), "version 99"), (b"\x81", "cannot be read")]
)
def test_a_parcel_that_cannot_be_read_says_why(data, why):
    with pytest.raises(UnreadableError, match=why):
        parcel.decode(data, lambda *_: ())


class Counts(Processor):
    """Notes on each span how many it has seen."""

    remembers = True

    def process(self, batch, step):
        for span in batch.spans:
            step.state.put("seen", (step.state.get("seen", int) or 0) + 1)
            span.attributes["seen"] = step.state.get("seen", int)


def test_a_plug_in_that_names_no_key_keeps_its_state_whole():
    cluster = Partitions([built(Counts)], 3, NOW)
    for number in range(1, 10):
        cluster.send(spans(number))
    assert [span["seen"] for span in cluster.close().spans] == list(range(1, 10))


@pytest.mark.parametrize("partitions", [1, 3])
def test_a_message_takes_a_record_to_the_partition_of_its_key(partitions):
    class HandsOn(Counts):
        messages = (Handed,)

        def key_of(self, item):
            return item.message.span_id

        def process(self, batch, step):
            for span in batch.spans:
                assert step.owns(span.message.span_id)
                step.send("all", Handed(span))
            batch.spans.clear()

        def receive(self, messages, batch, step):
            batch.spans += [message.record for message in messages]
            super().process(batch, step)

    cluster = Partitions([built(HandsOn)], partitions, NOW)
    cluster.send(spans(*range(1, 10)))
    assert sorted(span["seen"] for span in cluster.close().spans) == list(range(1, 10))
    assert cluster.parcels_sent == partitions - 1


def test_a_key_s_partition_is_the_same_in_every_release():
    assert [Partition(0, 64).owner_of(key) for key in ("", "bot", b"bot", "é")] == [0, 17, 17, 62]


@pytest.mark.parametrize("remembers", [False, True])
def test_a_processor_that_fails_changes_no_record_twice(connection, remembers):
    class Scales(Processor):
        def process(self, batch, step):
            for resource in {span.resource for span in batch.spans}:
                resource.attributes["size"] = resource.attributes.get("size") * 100
            for span in batch.spans:
                span.attributes["size"] = span.attributes.get("size") * 100
                span.facts[0].time *= 100
                assert numbers([span]) != [3]

    Scales.remembers = remembers
    batch, processor = spans(1, 2, 3, 4), built(Scales)
    for span in batch.spans:
        span.attributes["size"] = span.resource.attributes["size"] = 1
        span.facts.append(Fact(Kind.CONTACT, 1))
    through(started(processor, connection), batch)
    assert numbers(batch.spans) == [1, 2, 4]
    assert {(s.attributes.get("size"), s.resource.attributes.get("size"), s.facts[0].time) for s in batch.spans} == {
        (100, 100, 100)
    }
    assert len({span.resource for span in batch.spans}) == 1
    assert processor.context.stats.total(Stat.DROPPED, reason="failed") == 1


def test_a_processor_that_fails_changes_no_raw_value_twice(connection):
    seen = []

    class Scales(Processor):
        def process(self, batch, step):
            for raw in batch.raw:
                raw.value["size"] *= 100
            seen.extend([raw.value["size"] for raw in batch.raw])
            batch.raw.clear()

    batch = through(started(Scales, connection), Batch(raw=[RawRecord({"size": 1}, 0), RawRecord({}, 0, line=2)]))
    assert seen == [100]
    assert [rejection.line for rejection in batch.rejections] == [2]


def test_a_message_that_breaks_a_processor_costs_that_message_alone(connection):
    class Breaks(Processor):
        remembers = True
        messages = (Handed,)

        def process(self, batch, step):
            for span in batch.spans:
                step.send("", Handed(span))
            batch.spans.clear()

        def receive(self, messages, batch, step):
            for message in messages:
                message.record.message.name += "!"
                assert numbers([message.record]) != [2]
                batch.add(message.record)

    batch = through(started(Breaks, connection), spans(1, 2, 3))
    assert (numbers(batch.spans), {span.message.name for span in batch.spans}) == ([1, 3], {"work!"})


class Holds(Processor):
    remembers = True
    uses_clock = True

    def process(self, batch, step):
        for number in numbers(batch.spans):
            step.state.put(f"{number:04}", number, due=step.clock + 30 * SECOND)
        batch.spans.clear()

    def tick(self, batch, step):
        for key in step.page("") if step.closing else step.state.due(step.clock):
            assert key != "0013"
            batch.extend(spans(step.state.get(key, int)))
            step.state.delete(key)


def released_at(pipeline):
    while True:
        now = pipeline.next_due()
        if pipeline.tick(now):
            return now


def test_a_timeout_runs_on_the_clock(connection):
    pipeline = started(Holds, connection)
    through(pipeline, spans(1))
    assert released_at(pipeline) == NOW + 30 * SECOND


def test_a_pulse_finds_a_key_that_a_command_has_made_due(connection):
    pipeline = started(Holds, connection)
    through(pipeline, spans(1))
    assert pipeline.next_due() == NOW + 5 * SECOND
    State(connection, "own agents").reschedule("0001", 0)
    assert released_at(pipeline) == NOW + 5 * SECOND


def test_time_down_does_not_count(connection):
    through(started(Holds, connection), spans(1))
    assert released_at(started(Holds, connection, NOW + HOUR)) == NOW + HOUR + 29 * SECOND


def test_the_first_release_s_due_times_go_on_from_when_it_last_ran(connection):
    class Idle(Processor):
        remembers = True

        def process(self, batch, step):
            pass

    for owner, key, value, due in [
        ("own agents", "0001", 1, NOW + 30 * SECOND),
        ("health agents", "clock", {"process": "a1b2", "wall": NOW, "down": 5}, None),
    ]:
        state = State(connection, owner)
        state.put(key, value, due)
        state.save()
    health = Idle(Idle.Config(), Context("health", Stats(), Hasher(b"key")))
    pipeline = Pipeline("agents", [built(Holds), health], connection, live=True)
    pipeline.start(NOW + HOUR)
    assert released_at(pipeline) == NOW + HOUR + 29 * SECOND


@pytest.mark.parametrize("jump", [HOUR, -HOUR], ids=["asleep", "set back"])
def test_a_jump_of_the_wall_clock_does_not_count(connection, jump):
    pipeline = started(Holds, connection)
    through(pipeline, spans(1))
    assert not pipeline.tick(NOW + jump)
    assert released_at(pipeline) == NOW + jump + 30 * SECOND


def test_a_clock_that_is_stopped_lets_nothing_time_out(connection):
    pipeline = started(Holds, connection)
    through(pipeline, spans(1))
    pipeline.clock.set_running(False, NOW + 10 * SECOND)
    while (now := pipeline.next_due()) < NOW + 100 * SECOND:
        assert not pipeline.tick(now)
    pipeline.clock.set_running(True, NOW + 100 * SECOND)
    assert released_at(pipeline) == NOW + 120 * SECOND


def test_closing_goes_a_page_at_a_time_and_past_a_key_that_fails(connection):
    pipeline = started(Holds, connection)
    through(pipeline, spans(*range(1, 10), *range(20, 500)))
    assert [len(batch.spans) for batch in pipeline.close(NOW)] == [200, 200, 89, 0]
    through(pipeline, spans(12, 13, 14))
    assert [number for batch in pipeline.close(NOW) for number in numbers(batch.spans)] == [12, 14]


class Doubles(Counts):
    state_version = 2

    def migrate(self, version, step):
        step.state.put("seen", step.state.get("seen", int) * 2 * version)


def test_a_state_is_migrated_once(connection):
    through(started(Counts, connection), spans(1, 2))
    started(Doubles, connection)
    assert through(started(Doubles, connection), spans(3)).spans[0].attributes.get("seen") == 5
    with pytest.raises(StartError, match="`own` state format is version 2"):
        started(Counts, connection)


def test_a_new_state_is_never_migrated(connection):
    through(started(Doubles, connection), spans(1))
    assert through(started(Doubles, connection), spans(2)).spans[0].attributes.get("seen") == 2


def test_a_migration_that_fails_changes_nothing(connection):
    class Fails(Doubles):
        def migrate(self, version, step):
            super().migrate(version, step)
            step.state.save()
            raise ValueError("stored text")

    through(started(Counts, connection), spans(1))
    with pytest.raises(StartError, match=r"unchanged: ValueError$"):
        started(Fails, connection)
    assert State(connection, "own agents").get("seen", int) == 1
    assert through(started(Doubles, connection), spans(2)).spans[0].attributes.get("seen") == 3
