import os
import shutil
from contextlib import closing

import pytest

from agentcol.collector.plugins.stats import Stat, Stats
from agentcol.collector.runtime.storage.store import Store
from support.backend import eventually
from support.collector import InProcess
from support.sending import sending
from support.spans import numbered, numbers


def test_a_drained_backlog_gives_its_space_back(collect, backend, tmp_path):
    def used():
        return sum(path.stat().st_size for path in (tmp_path / "data").iterdir())

    backend.stop()
    collector = collect(sending(backend, compression="none"))
    for number in range(1, 21):
        collector.post("/v1/traces", numbered([number], "x" * 2**19))
    assert used() > 10 * 2**20
    backend.start()
    eventually(lambda: len(backend.spans) == 20 and used() < 2**20)


def test_requests_are_refused_before_the_disk_is_too_full_to_delete(collect, backend, monkeypatch):
    collector = collect(sending(backend))
    with monkeypatch.context() as patch:
        patch.setattr(os, "statvfs", lambda _: os.statvfs_result((1, 1, 2**30, 0, 17 * 2**20, 0, 0, 0, 0, 0)))
        assert collector.post("/v1/traces", numbered([1], "x" * 2**20)).status == 503
        assert collector.post("/v1/traces", numbered([2])).status == 200
    assert collector.post("/v1/traces", numbered([3], "x" * 2**20)).status == 200
    collector.stop()
    assert numbers(backend.spans) == [2, 3]
    assert collector.stats.total(Stat.REFUSED, reason="disk_full") == 1


def test_opening_the_database_writes_nothing_so_a_full_disk_cannot_stop_it(collect, backend, tmp_path):
    """`make ledger` does this on a disk that is really full."""
    backend.stop()
    collect(sending(backend)).post("/v1/traces", numbered([1]))
    killed = shutil.copytree(tmp_path / "data", tmp_path / "killed")
    assert (killed / "agentcol.room").stat().st_size
    log = (killed / "agentcol.db-wal").read_bytes()
    with InProcess(sending(backend), killed) as restarted:
        assert restarted.collector.undelivered().queued == {"otlp_http": 1}
        assert (killed / "agentcol.db-wal").read_bytes() == log


@pytest.mark.parametrize("fsync", [False, True])
def test_fsync_waits_for_the_drive_on_macos_too(tmp_path, fsync):
    with closing(Store(tmp_path, [], Stats(), fsync=fsync)) as store:
        assert store.connection.execute("PRAGMA fullfsync").fetchone() == (fsync,)
