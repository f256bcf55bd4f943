import os

from agentcol.collector.plugins.stats import Stat
from support.backend import eventually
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
