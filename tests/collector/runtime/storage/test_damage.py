import random
import sqlite3
from contextlib import closing

import pytest

from agentcol.collector.plugins.components import Processor, StartError
from agentcol.collector.plugins.stats import Stat
from support.backend import Backend, eventually
from support.collector import InProcess
from support.sending import sending
from support.spans import numbered, numbers

QUEUED = 60


@pytest.fixture(scope="module")
def backlog(tmp_path_factory):
    """The files of a collector that stopped with numbered spans in its queue."""
    directory = tmp_path_factory.mktemp("backlog")
    with Backend() as dead:
        dead.stop()
        with InProcess(sending(dead), directory) as collector:
            for number in range(1, QUEUED + 1):
                collector.post("/v1/traces", numbered([number], f"<{number}>".ljust(3000, ".")))
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture
def restart(backlog, collect, backend, tmp_path):
    """Starts on the backlog once `harm` has had its database, and holds the promise against what arrives."""

    def restart(harm):
        (tmp_path / "data").mkdir()
        for name, content in (backlog | {"agentcol.db": harm(backlog["agentcol.db"])}).items():
            (tmp_path / "data" / name).write_bytes(content)
        collector = collect(sending(backend))
        eventually(lambda: collector.post("/v1/traces", numbered([1000])).status == 200)
        eventually(lambda: 1000 in numbers(backend.spans))
        assert not collector.stop().queued
        arrived = set(numbers(backend.spans)) - {1000}
        assert arrived <= set(range(1, QUEUED + 1))
        assert all(span.attributes.text("text").strip(".") in ("", f"<{numbers([span])[0]}>") for span in backend.spans)
        assert collector.stats.total(Stat.DROPPED, reason="damaged") == QUEUED - len(arrived)
        return collector, arrived

    return restart


def overwritten(data, start, length):
    return data[:start] + random.Random(start).randbytes(length) + data[start + length :]


def test_a_file_of_noise_is_set_aside_and_its_loss_counted(restart, tmp_path):
    collector, arrived = restart(lambda data: overwritten(data, 0, len(data)))
    assert not arrived
    assert (tmp_path / "data" / "agentcol.db.damaged").stat().st_size > 3000 * QUEUED
    assert "storage: the database is damaged: it is now" in collector.problems()[0]


def test_an_emptied_file_has_its_loss_counted(restart):
    collector, _ = restart(lambda data: b"")
    assert collector.problems() == [f"otlp_http: damage lost {QUEUED} items of traces"]


def test_a_torn_tail_loses_only_the_tail(restart):
    _, arrived = restart(lambda data: data[: len(data) * 3 // 4])
    assert QUEUED // 2 < len(arrived) < QUEUED


def test_a_changed_byte_is_not_delivered(restart):
    _, arrived = restart(lambda data: data.replace(b"<7>", b"<8>"))
    assert len(arrived) == QUEUED - 1


def test_a_bad_page_that_is_met_only_in_delivery_loses_only_its_rows(restart):
    _, arrived = restart(lambda data: overwritten(data, data.index(b"<30>") // 16384 * 16384, 16384))
    assert QUEUED - 10 < len(arrived) < QUEUED


class Remembers(Processor):
    remembers = True

    def process(self, batch, step):
        for span in batch.spans:
            stored = step.state.keys()
            span.attributes["before"] = [step.state.get(key, str) for key in stored]
            step.state.put(span.message.span_id.hex(), span.attributes.text("text"))


def test_a_processor_with_a_changed_entry_begins_anew_and_the_others_keep_their_state(collect, backend, tmp_path):
    class Counts(Processor):
        remembers = True

        def process(self, batch, step):
            batch.spans[0].attributes["request"] = request = (step.state.get("requests", int) or 0) + 1
            step.state.put("requests", request)

    processors = {"remembers": Remembers, "counts": Counts}
    first = collect(sending(backend), processors=processors)
    first.post("/v1/traces", numbered([1], "the first") + numbered([2], "the second"))
    first.stop()
    database = tmp_path / "data" / "agentcol.db"
    database.write_bytes(database.read_bytes().replace(b"the first", b"the worst"))
    second = collect(sending(backend), processors=processors)
    assert second.post("/v1/traces", numbered([3])).status == 503
    eventually(lambda: second.post("/v1/traces", numbered([3])).status == 200)
    second.stop()
    assert (backend.spans[-1].attributes.get("before"), backend.spans[-1].attributes.get("request")) == ([], 2)
    assert second.stats.total(Stat.DROPPED, component="remembers", signal="state", reason="damaged") == 2


def test_a_database_of_a_later_release_is_left_alone(collect, tmp_path):
    collect("exporters: {file: }").stop()
    with closing(sqlite3.connect(tmp_path / "data" / "agentcol.db", isolation_level=None)) as connection:
        connection.execute("UPDATE formats SET version = 99 WHERE name = 'queue'")
    with pytest.raises(StartError, match="queue format is version 99"):
        collect("exporters: {file: }")
    assert not list((tmp_path / "data").glob("*.damaged"))
