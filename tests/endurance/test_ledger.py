"""Whatever was acknowledged is delivered at least once, or counted as dropped, whatever befalls the collector.

`make test` runs a short form. `make ledger` kills it 20 times, and gives it a small disk of its own to fill.
"""

import os
import random
import signal
import sqlite3
import subprocess
import time
from contextlib import suppress

import grpc
import pytest

from agentcol.collector.agents import names
from support.backend import Reply, eventually
from support.collector import CHAIN, SCRAPED, Subprocess
from support.ledger import RAW_VALUES, Ledger
from support.sending import exporter
from support.spans import numbers

FULL = os.environ.get("LEDGER") == "full"
KILLS = 20 if FULL else 2
DISK_SIZE = 48 * 2**20
PAGE = 4096
TRANSPORTS = ("http", "grpc")
TRY_AGAIN = {503, grpc.StatusCode.UNAVAILABLE}


class Trial:
    def __init__(self, directory, backend):
        queue = {} if FULL else {"max_disk_size": "512KiB"}
        settings = {"timeout": "1s", "sending_queue": queue, "signals": ["traces"]}
        config = {
            "processors": CHAIN["processors"] | {"assemble": {"hold": "2s"}},
            "exporters": {f"otlp_{each}": exporter(backend, each, **settings) for each in TRANSPORTS},
            "service": {"telemetry": SCRAPED},
        }
        self.collector = Subprocess(config, directory, grpc=True)
        self.database = self.collector.data_dir / "agentcol.db"
        self.ballast = self.collector.data_dir / "ballast"
        self.ledger = Ledger(self.collector)
        self.backend = backend
        self.chance = random.Random(7)
        self.kills = 0
        self.lost = {each: set() for each in TRANSPORTS}
        """What an audit has found missing, and counted."""

    def start(self):
        self.collector.start()
        self.ledger.collector_is_up.set()

    def kill(self):
        self.ledger.collector_is_up.clear()
        assert self.collector.stop(signal.SIGKILL) == -signal.SIGKILL
        self.kills += 1
        stored = self.on_disk() + self.collector.log.encode()
        assert [value for value in RAW_VALUES if value.encode() in stored] == []

    def on_disk(self):
        return b"".join(path.read_bytes() for path in self.collector.data_dir.iterdir())

    def take_all_room(self):
        with suppress(OSError):
            self.ballast.write_bytes(bytes(DISK_SIZE))

    def misbehave(self, received):
        throttled = Reply(429, retry_after=0.2)
        return self.chance.choices([Reply(), Reply(503), throttled, Reply(hang=1.2)], [8, 4, 2, 1])[0]

    def delivered(self, transport):
        taken = [each for each in list(self.backend.taken) if each.path.startswith("/v1/") == (transport == "http")]
        return set(numbers(span for each in taken for span in each.records if span.message.name != names.HEALTH_EVENT))

    def missing(self, transport):
        return self.ledger.acknowledged - self.delivered(transport) - self.lost[transport]

    def dropped(self, **labels):
        return self.collector.metric("agentcol_dropped_total", **labels)

    def counted(self):
        return sum(map(len, self.lost.values()))

    def wait_until_nothing_is_missing(self):
        eventually(lambda: time.sleep(0.1) or not any(map(self.missing, TRANSPORTS)), 90)

    def wait_until_drained(self):
        eventually(lambda: time.sleep(0.1) or not self.collector.metric("agentcol_exporter_queue_size"), 90)


@pytest.fixture
def trial(tmp_path, backend):
    trial = Trial(tmp_path, backend)
    disk = trial.collector.data_dir
    disk.mkdir()
    if FULL:
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_SIZE}", "tmpfs", disk], check=True)
    trial.start()
    yield trial
    trial.collector.stop(signal.SIGKILL)
    if FULL:
        subprocess.run(["umount", disk], check=True)


def kill_under_load(trial):
    ledger, backend = trial.ledger, trial.backend
    backend.behave = trial.misbehave
    with ledger.load(ledger.plain_spans, ledger.turn):
        for kill in range(KILLS):
            ledger.wait_for_more(trial.chance.randrange(50, 2000 if FULL else 100))
            if flaps := kill % 3 == 1:
                backend.stop()
            time.sleep(trial.chance.random() / 5)
            trial.kill()
            if flaps:
                assert b"[email:" in trial.on_disk()
                backend.start()
            trial.start()
    backend.behave = lambda _: Reply()
    trial.wait_until_nothing_is_missing()
    assert trial.dropped() == trial.counted()


def fill_up(trial):
    """The short form fills the queue. The full form fills the disk, and then takes the collector's reserve too."""
    ledger = trial.ledger
    trial.backend.stop()
    ledger.refusals.clear()
    with ledger.load(ledger.plain_spans, ledger.turn):
        eventually(lambda: ledger.refusals >= TRY_AGAIN, 300)
        assert trial.collector.metric("agentcol_receiver_refused_total", reason="disk_full" if FULL else "queue_full")
        if FULL:
            trial.take_all_room()
            time.sleep(3)
    assert ledger.refusals == TRY_AGAIN
    if FULL:
        trial.kill()
        trial.start()
    trial.backend.start()
    trial.wait_until_drained()
    trial.ballast.unlink(missing_ok=True)
    trial.wait_until_nothing_is_missing()
    assert trial.dropped() == trial.counted()
    if FULL:
        eventually(lambda: trial.database.stat().st_size < DISK_SIZE / 4)
    with ledger.load(ledger.plain_spans):
        ledger.wait_for_more(20)
    trial.wait_until_nothing_is_missing()


def damage_the_file(trial):
    """It comes first, while the queues hold only acknowledged spans, so the count of the loss must be exact."""
    ledger = trial.ledger
    trial.backend.stop()
    with ledger.load(ledger.plain_spans):
        ledger.wait_for_more(3000 if FULL else 200)
    trial.kill()
    # Opening the database moves its log into the main file, so that the damage meets the queued rows.
    sqlite3.connect(trial.database).executescript("PRAGMA wal_checkpoint(TRUNCATE)").connection.close()
    content = bytearray(trial.database.read_bytes())
    pages = [start for start in range(0, len(content), PAGE) if b"[email:" in content[start : start + PAGE]]
    for start in trial.chance.sample(pages, len(pages) // 8):
        content[start : start + PAGE] = trial.chance.randbytes(PAGE)
    trial.database.write_bytes(content)
    trial.start()
    trial.backend.start()
    trial.wait_until_drained()
    for transport in TRANSPORTS:
        counted = trial.dropped(component=f"otlp_{transport}", reason="damaged")
        assert 0 < len(trial.missing(transport)) == counted
        trial.lost[transport] |= trial.missing(transport)


def destroy_the_file(trial):
    """Held spans go with it. They are counted among the entries of `assemble`."""
    ledger = trial.ledger
    before = trial.dropped(component="assemble")
    for _ in range(5):
        ledger.send(next(ledger.turn()))
    trial.kill()
    for path in trial.collector.data_dir.glob("agentcol.db*"):
        path.write_bytes(trial.chance.randbytes(PAGE))
    trial.start()
    assert "the database is damaged" in trial.collector.log
    for transport in TRANSPORTS:
        counted = trial.dropped(component=f"otlp_{transport}") - len(trial.lost[transport])
        assert 0 < len(trial.missing(transport)) <= counted + trial.dropped(component="assemble") - before
        trial.lost[transport] |= trial.missing(transport)


def test_nothing_acknowledged_is_lost_uncounted(trial):
    ledger = trial.ledger
    damage_the_file(trial)
    kill_under_load(trial)
    fill_up(trial)
    destroy_the_file(trial)
    with ledger.load(ledger.turn):
        ledger.wait_for_more(20)
    trial.wait_until_nothing_is_missing()
    trial.kill()
    for transport in TRANSPORTS:
        assert trial.delivered(transport) <= ledger.offered
    print(f"{trial.kills} kills, {len(ledger.acknowledged)} spans acknowledged of {len(ledger.offered)} offered")
    print("lost to damage, and counted:", {transport: len(lost) for transport, lost in trial.lost.items()})


@pytest.mark.skipif(not FULL, reason="it needs the small disk of `make ledger`")
def test_a_backlog_goes_out_though_the_disk_filled_while_the_collector_was_stopped(trial):
    trial.backend.stop()
    with trial.ledger.load(trial.ledger.plain_spans):
        trial.ledger.wait_for_more(3000)
    assert trial.collector.stop() == 0
    trial.take_all_room()
    trial.backend.start()
    trial.start()
    trial.wait_until_nothing_is_missing()
    eventually(lambda: trial.database.stat().st_size < 2**20)


@pytest.mark.skipif(not FULL, reason="it needs the small disk of `make ledger`")
def test_a_backlog_goes_out_after_kills_on_a_disk_that_stays_full(trial):
    trial.backend.stop()
    with trial.ledger.load(trial.ledger.plain_spans):
        trial.ledger.wait_for_more(20)
    for _ in range(2):
        trial.kill()
        trial.take_all_room()
        trial.start()
    trial.backend.start()
    trial.wait_until_nothing_is_missing()
