import asyncio
import itertools
import json
import os
import random
import shutil
import sqlite3
import time
from contextlib import closing, suppress

import cramjam
import msgspec
import pytest

from agentcol.collector.model.batch import Batch
from agentcol.collector.model.framing import json_stream
from agentcol.collector.plugins.components import StartError
from agentcol.collector.receivers.filelog import files
from agentcol.collector.receivers.filelog import receiver as filelog
from support.receiving import KeepingIntake, build, problems


class Follower:
    """Each `read` is a whole life of the receiver, so every test is also one of restarts."""

    def __init__(self, *include, **settings):
        self.settings = {"include": [str(each) for each in include], "start_at": "beginning"} | settings
        self.intake = KeepingIntake()

    def read(self):
        async def live():
            await self.receiver.start()
            await self.receiver.stop()

        self.intake.kept = self.batch = Batch()
        self.receiver = build("filelog", self.settings, self.intake)
        asyncio.run(live())
        assert "failed with" not in problems(self.receiver)
        return [raw.value["n"] for raw in self.batch.raw]


def append(path, *numbers, text=""):
    with path.open("a") as file:
        file.write("".join(json.dumps({"n": n}) + "\n" for n in numbers) + text)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "app.jsonl"


def test_lines_are_read_once_with_their_file_line_and_first_line(log):
    follower = Follower(log.parent / "**" / "*.jsonl", agent="bot")
    log.write_bytes(b'\xef\xbb\xbf\r\n{"n": "private"}\r\n\r\n')
    assert follower.read() == ["private"]
    append(log, 2)
    assert follower.read() == [2]
    [raw] = follower.batch.raw
    assert (raw.line, raw.file, raw.first_line, raw.parameters) == (4, str(log), {"n": "private"}, {"agent": "bot"})
    assert follower.read() == []
    assert b"private" not in b"".join(follower.intake.stored.values())


def test_a_running_receiver_keeps_up_with_a_writer_that_rotates(log):
    async def live():
        await receiver.start()
        for n in range(60):
            append(log, n)
            if n % 10 == 9:
                log.rename(f"{log}.{n}")
            while n % 10 in (0, 9) and len(receiver.intake.kept.raw) <= n:
                await asyncio.sleep(0.001)
            await asyncio.sleep(n % 3 / 1000)
        await receiver.stop()

    receiver = build("filelog", {"include": str(log), "poll_interval": "1ms"})
    asyncio.run(asyncio.wait_for(live(), 20))
    assert [raw.value["n"] for raw in receiver.intake.kept.raw] == list(range(60))


def test_a_log_that_is_rotated_just_after_it_was_listed_is_not_read_again(log, monkeypatch):
    follower = Follower(log)
    append(log, 1)
    assert follower.read() == [1]
    append(log, 2)
    renames, listed = iter([rename]), files.matching

    def list_then_rotate(patterns):
        found = listed(patterns)
        next(renames, bool)(log)
        return found

    monkeypatch.setattr(files, "matching", list_then_rotate)
    assert follower.read() + follower.read() == [2]
    assert not log.exists()


def test_by_default_only_what_comes_after_the_first_start_is_read(log):
    follower = Follower(log.parent / "*.jsonl", start_at="end")
    append(log, 1, 2, text='{"n":')
    append(log.with_name("old.txt"), 9)
    assert follower.read() == []
    append(log, text='3}\n{"n": 4}\n')
    assert follower.read() == [4]
    assert (follower.batch.raw[0].line, follower.batch.raw[0].first_line) == (4, {"n": 1})
    append(log.with_name("later.jsonl"), 5)
    assert follower.read() == [5]
    follower.settings["include"].append(str(log.parent / "*.txt"))
    assert follower.read() == []


def test_a_file_taken_out_of_the_configuration_is_no_longer_read(log):
    follower = Follower(log)
    append(log, 1)
    follower.read()
    append(log, 2)
    follower.settings["include"] = [str(log.with_name("other"))]
    assert follower.read() == []


def test_a_half_written_line_waits_and_a_whole_one_needs_no_newline(log):
    follower = Follower(log)
    append(log, 1, text='{"x": {}')
    assert follower.read() == [1]
    append(log, text=', "n": 2}')
    assert follower.read() == [2]
    append(log, text='\n{"n": 3}\n')
    assert follower.read() == [3]
    assert (follower.batch.raw[0].line, follower.batch.rejections) == (3, [])


def test_a_bad_or_overlong_line_costs_that_line(log, monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_VALUE_BYTES", 50)
    follower = Follower(log)
    append(log, text='{"n": private\n')
    append(log, 1, "x" * 200, 2)
    assert follower.read() == [1, 2]
    assert [rejection.line for rejection in follower.batch.rejections] == [1, 3]
    assert problems(follower.receiver) == f"rejected a record of {log}: not JSON: expecting value"


def rename(log):
    log.rename(f"{log}.1")


def copy_and_truncate(log):
    shutil.copy(log, f"{log}.1")
    log.write_text("")


@pytest.mark.parametrize("glob", ["app.jsonl", "app.jsonl*"])
@pytest.mark.parametrize("rotate", [rename, copy_and_truncate])
def test_rotation_loses_and_repeats_nothing(log, rotate, glob):
    follower = Follower(log.parent / glob)
    append(log, 0)
    assert follower.read() == [0]
    for n in (1, 4, 7):
        append(log, n)
        if n > 1:
            log.with_name("app.jsonl.1").rename(f"{log}.2")
        rotate(log)
        append(log, n + 1, n + 2)
        assert sorted(follower.read()) == [n, n + 1, n + 2]
    assert follower.read() == []


def make_room(log, name):
    """As logrotate does it. `name` gives the older versions theirs."""
    for number in (3, 2, 1):
        with suppress(FileNotFoundError):
            log.with_name(name % number).rename(log.with_name(name % (number + 1)))


def rotated(log, rotate, name):
    make_room(log, name)
    if rotate is rename:
        log.rename(log.with_name(name % 1))
    else:
        shutil.copy(log, log.with_name(name % 1))
        log.write_text("")


@pytest.mark.parametrize("read_before", [[], [0]], ids=["nothing read", "a line read"])
@pytest.mark.parametrize("name", ["app.jsonl.%d", "app.%d.jsonl", "app.jsonl-2026070%d"])
@pytest.mark.parametrize("rotate", [rename, copy_and_truncate])
def test_every_version_that_was_rotated_away_unseen_is_read(log, rotate, name, read_before, monkeypatch):
    monkeypatch.setattr(files, "LINGER_SECONDS", -1)
    follower = Follower(log)
    append(log.with_name(name % 1), "before the first start")
    append(log, *read_before)
    assert follower.read() == read_before
    for n in (1, 2):
        append(log, n)
        rotated(log, rotate, name)
    append(log, 3)
    for other in ("app-2.jsonl", "app.jsonl.5.gz", "apple.jsonl.1"):
        append(log.with_name(other), "not this log's")
    assert sorted(follower.read()) == [1, 2, 3]
    assert follower.read() == []
    append(log, 4)
    rotated(log, rotate, name)
    assert follower.read() == [4]


@pytest.mark.parametrize("seed", (45, 50, 53, 61, 62, 68))
def test_any_mix_of_writes_rotations_and_looks_gives_each_line_once(log, seed):
    chance, numbers, read = random.Random(seed), itertools.count(), []
    name = chance.choice(["app.jsonl.%d", "app.%d.jsonl"])
    follower = Follower(log.parent / chance.choice(["app.jsonl", "*"]))
    log.touch()
    follower.read()

    def go_on():
        append(log, *itertools.islice(numbers, chance.choice([0, 1, 120])))
        if chance.random() < 0.4:
            read.extend(follower.read())

    for _ in range(4):
        go_on()
        make_room(log, name)
        go_on()
        if chance.random() < 0.5:
            log.rename(log.with_name(name % 1))
        else:
            shutil.copy(log, log.with_name(name % 1))
            read += follower.read() if chance.random() < 0.5 else []
            log.write_text("")
    go_on()
    assert sorted(read + follower.read()) == list(range(next(numbers)))


def test_a_copytruncate_while_the_queue_is_full_loses_nothing(log, monkeypatch):
    async def until(condition):
        while not condition():
            await asyncio.sleep(0.001)

    async def live():
        await receiver.start()
        await until(lambda: str(log) in intake.stored)
        intake.full = True
        append(log, *range(100))
        copy_and_truncate(log)
        append(log, *range(100, 110))
        await asyncio.sleep(0.02)
        intake.full = False
        await receiver.stop()

    monkeypatch.setattr(filelog, "_OVERLOAD_SECONDS", 0.001)
    log.touch()
    intake = KeepingIntake()
    receiver = build("file_log", {"include": str(log), "poll_interval": "1ms"}, intake)
    asyncio.run(asyncio.wait_for(live(), 20))
    assert sorted(raw.value["n"] for raw in intake.kept.raw) == list(range(110))


@pytest.mark.parametrize("late", [[], [3]], ids=["still", "written to meanwhile"])
@pytest.mark.parametrize(("glob", "copy"), [("*", "app.jsonl.1"), ("*", "app-old.jsonl"), ("app.jsonl", "app.jsonl.1")])
def test_a_copy_that_is_seen_before_the_truncation_is_not_read_again(log, glob, copy, late):
    follower = Follower(log.parent / glob)
    append(log, 1)
    assert follower.read() == [1]
    append(log, 2)
    shutil.copy(log, log.with_name(copy))
    append(log, *late)
    assert follower.read() == [2, *late]
    log.write_text("")
    append(log, 4)
    assert (follower.read(), follower.read()) == ([4], [])


def test_a_file_that_only_began_like_a_copy_is_read_whole(log):
    follower = Follower(log.parent / "*")
    append(log, 1, 2)
    follower.read()
    append(log.with_name("app-2.jsonl"), 1)
    assert follower.read() == []
    append(log.with_name("app-2.jsonl"), 3)
    assert follower.read() == [1, 3]


def test_positions_of_the_first_release_go_on_through_two_rotations(log):
    follower = Follower(log)
    append(log.with_name("app.jsonl.1"), "read long ago")
    append(log, 0)
    follower.read()
    for key, data in follower.intake.stored.items():
        fields = msgspec.msgpack.decode(data)
        del fields["since" if key == "header" else "head"]
        follower.intake.stored[key] = msgspec.msgpack.encode(fields)
    for n in (1, 2):
        append(log, n)
        os.utime(log, ns=(0, time.time_ns()))
        rotated(log, rename, "app.jsonl.%d")
    append(log, 3)
    assert (sorted(follower.read()), follower.read()) == ([1, 2, 3], [])


def test_a_file_rewritten_in_place_is_read_again_but_one_saved_with_more_lines_is_not(log):
    follower = Follower(log)
    append(log, "x" * 2000, 1)
    follower.read()
    log.write_text("")
    append(log, "x" * 2000, 2, 3)
    assert follower.read()[1:] == [2, 3]
    append(shutil.copy(log, log.with_name("new")), 4)
    log.with_name("new").replace(log)
    assert follower.read() == [4]


def test_files_that_start_alike_are_each_read(log):
    follower = Follower(log.parent / "*")
    append(log, 1)
    assert follower.read() == [1]
    append(log.with_name("other.jsonl"), 1, 2)
    assert follower.read() == [1, 2]


def test_links_pipes_folders_and_excluded_files_add_nothing(log):
    append(log, 1)
    append(log.with_name("skip.jsonl"), 2)
    log.with_name("link").symlink_to(log)
    log.with_name("folder").mkdir()
    os.mkfifo(log.with_name("pipe"))
    assert Follower(log.parent / "*", exclude=[str(log.parent / "skip*")]).read() == [1]


def test_a_full_queue_leaves_the_lines_for_later(log):
    follower = Follower(log)
    append(log, *range(2500))
    follower.intake.full = True
    assert follower.read() == []
    follower.intake.full = False
    assert follower.read() == list(range(2500))


def test_a_deleted_file_is_forgotten(log, monkeypatch):
    follower = Follower(log)
    append(log, 1)
    follower.read()
    log.unlink()
    follower.read()
    assert str(log) in follower.intake.stored
    monkeypatch.setattr(files, "LINGER_SECONDS", -1)
    follower.read()
    assert list(follower.intake.stored) == ["header"]


def test_positions_of_a_newer_version_are_left_alone(log):
    follower = Follower(log)
    follower.intake.stored = {"header": msgspec.msgpack.encode({"version": 2})}
    with pytest.raises(StartError, match="position format is version 2"):
        follower.read()


TABLE = {"table": "events", "column": "json", "zstd_column": "packed", "session_column": "session"}


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a #1?.sqlite", isolation_level=None)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("CREATE TABLE events (session TEXT, json TEXT, packed BLOB)")
        yield connection


def insert(database, session, *numbers):
    database.executemany("INSERT INTO events VALUES (?, ?, NULL)", [(session, json.dumps({"n": n})) for n in numbers])


def test_each_row_comes_with_the_first_of_its_own_session(tmp_path, database):
    follower = Follower(tmp_path / "*", sqlite=[TABLE], start_at="end")
    insert(database, "a", "a0")
    assert follower.read() == []
    insert(database, "b", "b0", "b1")
    database.execute("INSERT INTO events VALUES ('a', NULL, ?)", [bytes(cramjam.zstd.compress(b'{"n": "a1"}'))])
    database.execute("INSERT INTO events VALUES ('a', NULL, x'00')")
    assert follower.read() == ["b0", "b1", "a1"]
    assert [raw.first_line["n"] for raw in follower.batch.raw] == ["b0", "b0", "a0"]
    assert [rejection.line for rejection in follower.batch.rejections] == [5]
    assert follower.read() == []


def test_rows_that_take_the_ids_of_deleted_ones_are_not_missed(tmp_path, database):
    follower = Follower(tmp_path / "*.sqlite", sqlite=[TABLE])
    insert(database, "kept", *range(2100))
    insert(database, "deleted", *range(100))
    assert len(follower.read()) == 2200
    database.execute("DELETE FROM events WHERE session = 'deleted'")
    insert(database, "new", "x", "y")
    read = follower.read()
    assert read[-2:] == ["x", "y"]
    assert len(read) < 30
    assert follower.read() == []


def test_the_database_is_never_written_and_a_wrong_name_is_reported(tmp_path, database):
    insert(database, "a", 1)
    database.execute("PRAGMA journal_mode = DELETE")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    follower = Follower(tmp_path / "*", sqlite=[TABLE | {"column": "jsno"}, TABLE | {"table": "a`; --"}, TABLE])
    assert follower.read() == [1]
    assert "no such column: jsno" in problems(follower.receiver)
    assert "no such table: a`; --" in problems(follower.receiver)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_database_that_has_no_tables_yet_is_no_problem(tmp_path):
    (tmp_path / "new.sqlite").touch()
    follower = Follower(tmp_path / "new.sqlite", sqlite=[{"table": "events", "column": "json"}], start_at="end")
    assert follower.read() == []
    assert not problems(follower.receiver)
