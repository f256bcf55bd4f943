"""The data directory, or files in it, deleted under a running collector."""

import shutil
import signal

import pytest

from agentcol.collector.plugins.components import StartError
from agentcol.collector.plugins.stats import Stat
from support.backend import eventually
from support.collector import InProcess, Subprocess
from support.loopback import get
from support.sending import exporter, sending
from support.spans import numbered, numbers


def delete(directory, pattern):
    if pattern == "rm -rf":
        shutil.rmtree(directory)
    for path in list(directory.glob(pattern)):
        path.unlink()


@pytest.mark.parametrize("pattern", ["rm -rf", "*", "agentcol.db", "agentcol.db-wal"])
def test_nothing_more_is_acknowledged_and_the_backlog_is_kept(collect, backend, tmp_path, pattern):
    backend.stop()
    config = {"exporters": {"otlp_http": exporter(backend), "file": None}}
    collector = collect(config | {"extensions": {"health_check": {"endpoint": "127.0.0.1:0"}}})
    assert collector.post("/v1/traces", numbered(range(1, 51))).status == 200
    eventually(lambda: collector.stats.total(Stat.SENT, exporter="file"))
    key = (tmp_path / "data" / "pseudonym-key.json").read_bytes()
    delete(tmp_path / "data", pattern)
    (tmp_path / "data").mkdir(exist_ok=True)  # As the `file` exporter does for its next line.
    assert collector.post("/v1/traces", numbered([51])).status == 503
    assert get(str(collector.collector.extensions["health_check"].page.endpoint), "/").status == 503
    assert any("restart agentcol" in problem for problem in collector.problems())
    collector.stop(0)
    backend.start()
    restarted = collect(config)
    assert not restarted.stop()
    assert (numbers(backend.spans), restarted.problems()) == (list(range(1, 51)), [])
    assert (tmp_path / "data" / "pseudonym-key.json").read_bytes() == key


def test_an_idle_collector_notices_and_its_backlog_outlasts_a_kill(backend, tmp_path):
    backend.stop()
    config = sending(backend) | {"extensions": {"health_check": {"endpoint": "127.0.0.1:0"}}}
    with Subprocess(config, tmp_path) as collector:
        collector.post("/v1/traces", numbered([1, 2]))
        collector.data_dir.rename(tmp_path / "trash")
        eventually(lambda: get(collector.addresses["health"], "/").status == 503)
        eventually((collector.data_dir / "agentcol.db-wal").exists)
        collector.stop(signal.SIGKILL)
        backend.start()
        collector.start()
        assert eventually(lambda: numbers(backend.spans)) == [1, 2]


def test_the_backlog_goes_out_without_a_restart_and_only_once(collect, backend, tmp_path):
    backend.stop()
    collector = collect(sending(backend))
    collector.post("/v1/traces", numbered([1]))
    delete(tmp_path / "data", "agentcol.db*")
    eventually((tmp_path / "data" / "agentcol.db").exists)
    backend.start()
    eventually(lambda: backend.spans)
    collector.stop()
    collect(sending(backend)).stop()
    assert numbers(backend.spans) == [1]


def test_a_deleted_lock_or_tally_is_put_back_and_the_work_goes_on(collect, backend, tmp_path):
    collector = collect(sending(backend))
    delete(tmp_path / "data", "*.lock")
    delete(tmp_path / "data", "tally.json")
    eventually((tmp_path / "data" / "tally.json").exists)
    assert collector.post("/v1/traces", numbered([1])).status == 200
    with pytest.raises(StartError, match="another agentcol"):
        collect(sending(backend))


def test_another_collectors_database_is_left_alone_and_the_loss_is_counted(collect, backend, tmp_path):
    backend.stop()
    with InProcess(sending(backend), tmp_path / "other") as other:
        other.post("/v1/traces", numbered([7]))
    collector = collect(sending(backend))
    collector.post("/v1/traces", numbered([1, 2]))
    (tmp_path / "other" / "agentcol.db").replace(tmp_path / "data" / "agentcol.db")
    theirs = (tmp_path / "data" / "agentcol.db").read_bytes()
    undelivered = collector.stop(0)
    assert (undelivered.queued, undelivered.dropped) == ({}, {"otlp_http": 2})
    assert collector.stats.total(Stat.DROPPED, reason="deleted") == 2
    assert (tmp_path / "data" / "agentcol.db").read_bytes() == theirs
