import pytest

from agentcol.collector.model.otlp import json
from agentcol.collector.model.records import Signal
from agentcol.collector.plugins.components import StartError
from agentcol.collector.plugins.stats import Stat
from support.backend import eventually
from support.spans import numbered, numbers


def writing(path, **settings):
    prompt = {"sending_queue": {"batch": {"flush_timeout": 0}}, "retry_on_failure": {"initial_interval": "10ms"}}
    return {"exporters": {"file": {"path": str(path), **prompt, **settings}}}


def written(*paths):
    lines = (line for path in paths for line in path.read_bytes().splitlines())
    return numbers(span for line in lines for span in json.decode(Signal.TRACES, line).spans)


def send(collector, number, text=""):
    sent = collector.stats.total(Stat.SENT)
    collector.post("/v1/traces", numbered([number], text))
    eventually(lambda: collector.stats.total(Stat.SENT) > sent)


def test_rotation_keeps_the_newest_files_and_touches_no_other(collect, tmp_path):
    path, other = tmp_path / "out" / "spans.jsonl", tmp_path / "out" / "spans-mine.jsonl"
    collector = collect(writing(path, rotation={"max_megabytes": 0.001, "max_backups": 2}))
    other.touch()
    for number in range(1, 6):
        send(collector, number, "x" * 600)
    assert written(*sorted(path.parent.glob("spans-2*")), path) == [3, 4, 5]
    assert other.exists() and path.stat().st_mode & 0o777 == 0o600


def test_a_line_that_a_crash_cut_short_is_removed(collect, tmp_path):
    path = tmp_path / "spans.jsonl"
    collector = collect(writing(path))
    send(collector, 1)
    collector.stop()
    path.write_bytes(path.read_bytes() + path.read_bytes()[:40])
    send(collect(writing(path)), 2)
    assert written(path) == [1, 2]


def test_someone_elses_last_line_is_kept(collect, tmp_path):
    path = tmp_path / "notes"
    path.write_text("mine")
    send(collect(writing(path)), 1)
    assert path.read_text().startswith('mine\n{"resourceSpans"')


def test_data_waits_while_the_file_cannot_be_written(collect, tmp_path):
    path = tmp_path / "spans.jsonl"
    collector = collect(writing(path))
    path.unlink()
    path.mkdir()
    collector.post("/v1/traces", numbered([1]))
    assert "cannot write" in eventually(collector.problems)[0]
    path.rmdir()
    eventually(lambda: collector.stats.total(Stat.SENT))
    assert written(path) == [1]


def test_a_path_that_cannot_be_written_stops_the_start(collect, tmp_path):
    with pytest.raises(StartError, match="file: cannot write to"):
        collect(writing(tmp_path))
