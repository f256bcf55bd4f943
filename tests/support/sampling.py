"""Makes this release's sample in tests/stored/: `PYTHONPATH=tests .venv/bin/python -m support.sampling`."""

import json
import shutil
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from agentcol.collector.agents import names
from agentcol.collector.plugins.stats import Stat
from support.agent_spans import NOW, request, span
from support.backend import Backend, Reply, eventually
from support.loopback import Hook
from support.metrics import DELTA, counter
from support.replay import replay
from support.shipped import ROOT
from support.stored import (
    BESIDE,
    FOLDER,
    FOLLOWED,
    FOLLOWED_TABLE,
    add_row,
    agentcol,
    clock_at,
    collector_in,
    leave_work_unfinished,
    post,
    post_as_dana,
    sql,
)

SETTINGS = {
    "claude-code": (".claude/settings.json", '{"theme": "dark"}\n'),
    "codex": (".codex/config.toml", 'model = "small"\n'),
    "gemini-cli": (".gemini/settings.json", '{"theme": "dark"}\n'),
    "qwen-code": (".qwen/settings.json", '{"theme": "dark"}\n'),
}
"""Each client's file, as its user had it before `setup --install`."""
FORWARDED = "forwarded.jsonl"
TRANSCRIPT = "transcript.jsonl"
_TRANSCRIPT = next(ROOT.glob("tests/transcripts/codex/sessions/**/rollout-*T02-26-04-*.jsonl"))
_FORCE_PUSH = {"command": "git push --force origin main"}
_WITHOUT_HEALTH = "processors: {normalize: , identity: , redact: , assemble: , truncate: }"


def _run_a_collector(folder):
    (folder / FOLLOWED).write_text('{"agent": "bot", "run": "followed", "type": "tool", "tool": "before"}\n')
    sql(folder / FOLLOWED_TABLE, "CREATE TABLE events (json TEXT)")
    add_row(folder, "first row")
    with Backend() as backend, Hook() as hook, ThreadPoolExecutor(1) as sender:
        backend.behave = lambda _: Reply(503)
        no_slice_taken = mock.patch("agentcol.collector.runtime.engine.work.Work.take_slice", return_value=None)
        with no_slice_taken, collector_in(folder, backend, hook) as collector:
            leave_work_unfinished(collector)
            post_as_dana(collector, "risky", {"type": "tool", "tool": "Bash", "arguments": _FORCE_PUSH})
            post(collector, "crashed", {"type": "exit", "code": 1})
            post(collector, "forgotten", {"type": "tool", "tool": "private"})
            assert collector.post("/v1/metrics", counter([(1, 2, 5)], DELTA)).status == 200
            awaiting_its_parent = request(_risky_call(1, trace=3, parent=9))
            assert collector.post("/v1/traces", json.dumps(awaiting_its_parent)).status == 200
            for receiver in ("filelog", "filelog/rows"):
                eventually(lambda receiver=receiver: collector.stats.total(Stat.ACCEPTED, receiver=receiver))
            _leave_slices(collector, folder, sender)
            eventually(lambda: len(hook.taken) >= 3)


def _risky_call(number, **options):
    call = {names.OPERATION: "execute_tool", names.TOOL_NAME: "shell", names.TOOL_ARGUMENTS: json.dumps(_FORCE_PUSH)}
    return span(number, call | {names.CONVERSATION_ID: f"risky-{options['trace']}"}, **options)


def _leave_slices(collector, folder, sender):
    """A request of two slices, which the collector has admitted and not yet worked through."""
    body = json.dumps(request(_risky_call(1, trace=4), _risky_call(1, trace=5)))
    with (
        mock.patch("agentcol.collector.model.slices.SLICE_RECORDS", 1),
        mock.patch("agentcol.collector.receivers.otlp.bodies.SLICE_RECORDS", 1),
    ):
        sender.submit(collector.post, "/v1/traces", body)
        eventually(lambda: sql(folder / "data" / "agentcol.db", "SELECT 1 FROM state WHERE key LIKE 'admitted/%'"))


def _run_the_commands(folder):
    def run(*arguments):
        result = agentcol(folder, *arguments)
        assert result.exit_code == 0, result.output
        return result.stdout

    shutil.copy(_TRANSCRIPT, folder / TRANSCRIPT)
    run("import", folder / TRANSCRIPT, "--content")
    run("forget", "--session", "forgotten", "--yes")
    (crashed,) = (each for each in json.loads(run("status", "--json")) if each[names.RUN_ID] == "crashed")
    run("dismiss", crashed["agent.health.incident.id"])
    for client, (name, text) in SETTINGS.items():
        (folder / "home" / name).parent.mkdir(parents=True)
        (folder / "home" / name).write_text(text)
        run("setup", client, "--install")


def _write_what_is_sent(folder):
    loop = [{"agent": "bot", "run": "afar", "type": "tool", "tool": "t", "arguments": "a", "result": "b"}] * 6
    (folder / FORWARDED).write_text(replay(loop, config=_WITHOUT_HEALTH).text)


def _dump(path):
    """Unlike `iterdump`, it leaves a full-text index to its triggers, and reads the same in every Python."""
    with closing(sqlite3.connect(path)) as database:
        indexes = tuple(
            name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE sql LIKE '% fts5 %'")
        )
        schema = database.execute(
            "SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL ORDER BY rowid"
        ).fetchall()
        schema = [each for each in schema if not any(each[1].startswith(f"{index}_") for index in indexes)]
        yield "BEGIN"
        yield from (statement for _, _, statement in schema)
        for table in (name for kind, name, _ in schema if kind == "table" and name not in indexes):
            columns = database.execute("SELECT name FROM pragma_table_info(?)", (table,))
            values = " || ',' || ".join(f'quote("{name}")' for (name,) in columns)
            yield from (
                f"INSERT INTO {table} VALUES({row})" for (row,) in database.execute(f"SELECT {values} FROM {table}")
            )
        yield "COMMIT"


def _save(folder, sample):
    kept = [*folder.glob("data/*.db"), *folder.glob("data/*.json")]
    kept += [path for path in folder.rglob("*") if path.is_file() and path.parent.name != "data"]
    for path in (path for path in kept if not path.name.endswith(("-wal", "-shm"))):
        target = sample / (path.name if path.parent.name == "data" else BESIDE / path.relative_to(folder))
        if path.suffix == ".db":
            target, text = target.with_suffix(".sql"), "".join(f"{statement};\n" for statement in _dump(path))
        else:
            text = path.read_text("utf-8").rstrip(" ")
        text = text.replace(str(folder), FOLDER)
        for own in (str(folder), str(ROOT), socket.gethostname()):
            assert own not in text and own.encode().hex() not in text.lower(), f"{path.name} holds {own}"
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text, "utf-8")


def make(sample):
    with TemporaryDirectory() as name, clock_at(NOW):
        folder = Path(name).resolve()
        _run_a_collector(folder)
        _run_the_commands(folder)
        _write_what_is_sent(folder)
        shutil.rmtree(sample, ignore_errors=True)
        _save(folder, sample)


if __name__ == "__main__":
    make(ROOT / "tests" / "stored" / version("agentcol"))
