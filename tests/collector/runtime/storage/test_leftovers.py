import sqlite3
from contextlib import closing

from agentcol.collector.model.times import DAY
from agentcol.collector.plugins.components import Processor
from agentcol.collector.plugins.stats import Stat
from support.sending import sending
from support.spans import numbered, numbers


class Remembers(Processor):
    remembers = True

    def process(self, batch, step):
        step.state.put("key", 1, due=step.now + DAY)


def leave_behind(collect, backend):
    backend.stop()
    first = collect(sending(backend), processors={"own": Remembers})
    first.post("/v1/traces", numbered([1, 2]))
    first.stop()
    backend.start()


def test_what_another_configuration_left_is_reported_and_kept(collect, backend):
    leave_behind(collect, backend)
    other = collect("exporters: {file: }")
    other.stop()
    queue, state = other.problems()
    assert "2 items of traces for the exporter `otlp_http`" in queue
    assert "1 entries of the processor `own` in the pipeline `agents`" in state
    again = collect(sending(backend), processors={"own": Remembers})
    again.stop()
    assert (numbers(backend.spans), again.problems()) == ([1, 2], [])


def test_after_a_week_it_is_counted_and_removed(collect, backend, tmp_path):
    leave_behind(collect, backend)
    with closing(sqlite3.connect(tmp_path / "data" / "agentcol.db")) as connection:
        connection.executescript(f"UPDATE queue SET time = time - {8 * DAY}; UPDATE state SET due = due - {9 * DAY}")
    other = collect("exporters: {file: }")
    other.stop()
    assert other.stats.total(Stat.DROPPED, component="otlp_http", reason="abandoned") == 2
    assert collect("exporters: {file: }").problems() == []
