"""A data directory as text, and the collector that writes and reads it. As a program, it makes a new sample."""

import json
import sqlite3
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from agentcol.collector.agents import names
from agentcol.collector.plugins.stats import Stat
from support.agent_spans import NOW, chat, request, span, together
from support.backend import Backend, Reply, eventually
from support.collector import CHAIN, InProcess
from support.loopback import Hook
from support.replay import RECORDINGS

FOLLOWED = "agent.jsonl"
_FOLDER = "FOLDER"
_LOOP = {"type": "tool", "tool": "search", "arguments": "a", "result": "nothing"}
_RUNS = {
    "open": [
        {"type": "turn.start", "input": "Write to dana@example.org"},
        {"type": "model", "model": "small", "input_tokens": 100, "output_tokens": 7, "cost_usd": 0.25},
        {"type": "progress", "value": 3, "id": "p-1"},
        *[_LOOP] * 3,
    ],
    "false": [{"type": "done"}, {"type": "outcome", "passed": False, "evidence": "sitemap"}],
    "waits": [{"type": "wait", "reason": "review", "owner": "ops", "due": "1h"}],
}


@contextmanager
def clock_at(start):
    """The wall clock runs on from `start`, so that a sample never ages. Yields a function that moves it on."""
    real = time.time_ns
    offsets = [start - real()]
    with mock.patch("time.time_ns", lambda: real() + sum(offsets)):
        yield offsets.append


def collector_in(folder, backend, hook):
    """It has every component that stores something."""
    receivers = {
        "otlp": {"protocols": {"http": {"endpoint": "127.0.0.1:0"}}},
        "filelog": {"include": [str(folder / FOLLOWED)], "start_at": "beginning"},
    }
    exporters = {
        "otlp_http": {"endpoint": backend.url},
        "dashboard": {"endpoint": "127.0.0.1:0"},
        "webhook": {"endpoint": hook.url},
        "recover": {"reopen": {"http": {"url": hook.url + "/reopen/{run}"}}},
    }
    config = {"receivers": receivers, "processors": CHAIN["processors"] | {"metrics": None}, "exporters": exporters}
    return InProcess(config, folder / "data")


def post(collector, run, *events):
    body = json.dumps([{"agent": "bot", "run": run, **event} for event in events])
    assert collector.post("/v1/events", body).body == b"{}\n"


def restore(sample, folder):
    (folder / "data").mkdir()
    (folder / FOLLOWED).write_bytes((sample / FOLLOWED).read_bytes())
    for path in sample.glob("*.json"):
        (folder / "data" / path.name).write_bytes(path.read_bytes())
    for path in sample.glob("*.sql"):
        with closing(sqlite3.connect(folder / "data" / f"{path.stem}.db")) as database:
            database.executescript(path.read_text("utf-8").replace(f"'{_FOLDER}/", f"'{folder}/"))


def _save(folder, sample):
    sample.mkdir(parents=True)
    (sample / FOLLOWED).write_bytes((folder / FOLLOWED).read_bytes())
    for path in (folder / "data").glob("*.json"):
        (sample / path.name).write_bytes(path.read_bytes().rstrip() + b"\n")
    for path in (folder / "data").glob("*.db"):
        with closing(sqlite3.connect(path)) as database:
            text = "".join(f"{line}\n" for line in database.iterdump())
        (sample / f"{path.stem}.sql").write_text(text.replace(str(folder), _FOLDER), "utf-8")


def leave_work_unfinished(collector):
    for run, events in _RUNS.items():
        post(collector, run, *events)
    usage = {names.INPUT_TOKENS: 10, names.CONVERSATION_ID: "c-1"}
    tool = {names.OPERATION: "execute_tool", names.TOOL_NAME: "read"}
    awaiting_their_parent = request(chat(2, usage, parent=1), span(3, tool, parent=1))
    alone = request(chat(4, {names.INPUT_TOKENS: 1}, trace=2))
    assert collector.post("/v1/traces", json.dumps(together(awaiting_their_parent, alone))).status == 200
    for recording in ("claude-code/waiting-killed.hooks", "cloudflare-agents/chat-hang.events"):
        assert collector.post("/v1/events", (RECORDINGS / f"{recording}.jsonl").read_bytes()).status == 200


def _make(sample):
    with TemporaryDirectory() as name, clock_at(NOW), Backend() as backend, Hook() as hook:
        folder = Path(name).resolve()
        (folder / FOLLOWED).write_text('{"agent": "bot", "run": "followed", "type": "tool", "tool": "before"}\n')
        backend.behave = lambda _: Reply(503)
        with collector_in(folder, backend, hook) as collector:
            leave_work_unfinished(collector)
            eventually(lambda: hook.taken and collector.stats.total(Stat.ACCEPTED, receiver="filelog"))
        _save(folder, sample)


if __name__ == "__main__":
    _make(Path(sys.argv[1]))
