import json
import sqlite3
from contextlib import closing

import pytest

from agentcol.collector.agents import names
from agentcol.collector.model.times import DAY
from agentcol.collector.plugins.components import Processor
from agentcol.collector.plugins.stats import Stat
from support.agent_spans import request, span
from support.sending import exporter, sending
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
    assert other.stats.total(Stat.DROPPED, component="own", signal="state", reason="abandoned") == 1
    assert collect("exporters: {file: }").problems() == []


def pipelines(backend, **exporters):
    """Each pipeline's name, with the name of its one exporter."""
    chain = ["normalize", "redact", "assemble"]
    return {
        "processors": dict.fromkeys(chain),
        "exporters": {f"otlp_http/{name}": exporter(backend) for name in exporters.values()},
        "service": {
            "pipelines": {
                pipeline: {"receivers": ["otlp"], "processors": chain, "exporters": [f"otlp_http/{name}"]}
                for pipeline, name in exporters.items()
            }
        },
    }


@pytest.mark.parametrize(
    ("before", "after", "released"),
    [
        ({"old": "a"}, {"new": "a"}, 1),
        ({"old": "a"}, {"new": "elsewhere"}, 0),
        ({"old": "a"}, {"one": "a", "two": "a"}, 0),
    ],
)
def test_held_spans_follow_a_renamed_pipeline_and_go_nowhere_else(collect, backend, before, after, released):
    first = collect(pipelines(backend, **before))
    call = span(2, {names.OPERATION: "execute_tool", names.TOOL_NAME: "read"}, parent=1)
    assert first.post("/v1/traces", json.dumps(request(call))).status == 200
    first.stop()
    assert not backend.spans
    renamed = collect(pipelines(backend, **after), ephemeral=True)
    renamed.stop()
    assert [each.message.name for each in backend.spans].count("execute_tool read") == released
    assert any("the pipeline `old`, which is gone" in each for each in renamed.problems()) == (not released)
