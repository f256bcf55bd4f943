"""A sample of all that a release stores, as text, and the collector that reads it. `support.sampling` makes one.

A sample's own files are those of the data directory, with each database as SQL. Its folder `beside` has what stood
beside that: followed files, a home with clients' settings, and what was sent to other collectors.
"""

import json
import sqlite3
import time
from contextlib import closing, contextmanager
from unittest import mock

from click.testing import CliRunner

from agentcol.collector.agents import names
from agentcol.collector.cli.main import main
from support.agent_spans import chat, request, span, together
from support.collector import CHAIN, InProcess
from support.loopback import ask
from support.replay import RECORDINGS

FOLLOWED = "agent.jsonl"
FOLLOWED_TABLE = "rows.db"
BESIDE = "beside"
FOLDER = "FOLDER"
"""It stands for the folder that a sample was made in, or is restored to."""
_TOKEN = "the-token-of-a-sample"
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
    (folder / "tokens").write_text(f'{_TOKEN} name="Dana Quill" team=data\n')
    free = {"endpoint": "127.0.0.1:0"}
    rows = {"include": [str(folder / FOLLOWED_TABLE)], "sqlite": [{"table": "events", "column": "json"}]}
    receivers = {
        "otlp": {"protocols": {"http": free}},
        "otlp/named": {"protocols": {"http": free | {"auth": {"authenticator": "bearertokenauth"}}}},
        "filelog": {"include": [str(folder / FOLLOWED)], "start_at": "beginning"},
        "filelog/rows": rows | {"start_at": "beginning"},
    }
    exporters = {
        "otlp_http": {"endpoint": backend.url, "temporality": "cumulative"},
        "dashboard": free,
        "webhook": {"endpoint": hook.url},
        "recover": {"reopen": {"http": {"url": hook.url + "/reopen/{run}"}}},
    }
    config = {
        "extensions": {"bearertokenauth": {"filename": str(folder / "tokens")}},
        "receivers": receivers,
        "processors": CHAIN["processors"] | {"metrics": None},
        "exporters": exporters,
    }
    return InProcess(config, folder / "data")


def agentcol(folder, *arguments):
    """With the folder's data directory, and its home in place of this machine's."""
    env = {"AGENTCOL_DATA_DIR": str(folder / "data"), "HOME": str(folder / "home")}
    with mock.patch.dict("os.environ", env, clear=True):
        env["AGENTCOL_CLAUDE_MANAGED_DIR"] = str(folder / "managed")
        return CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)


def sql(path, statement, *values):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(statement, values).fetchall()


def post(collector, run, *events):
    body = json.dumps([{"agent": "bot", "run": run, **event} for event in events])
    assert collector.post("/v1/events", body).body == b"{}\n"


def post_as_dana(collector, run, *events):
    body = json.dumps([{"agent": "bot", "run": run, **event} for event in events])
    address = collector.collector.receivers["otlp/named"].addresses["http"]
    assert ask(address, "POST", "/v1/events", body, {"Authorization": f"Bearer {_TOKEN}"}).body == b"{}\n"


def add_row(folder, tool):
    event = {"agent": "bot", "run": "followed", "type": "tool", "tool": tool}
    sql(folder / FOLLOWED_TABLE, "INSERT INTO events VALUES (?)", json.dumps(event))


def restore(sample, folder):
    for path in filter(lambda each: each.is_file(), sample.rglob("*")):
        first, *rest = path.relative_to(sample).parts
        target = folder.joinpath(*rest) if first == BESIDE else folder / ("" if first == FOLLOWED else "data") / first
        target.parent.mkdir(parents=True, exist_ok=True)
        text = path.read_text("utf-8").replace(f"{FOLDER}/", f"{folder}/")
        if path.suffix == ".sql":
            with closing(sqlite3.connect(target.with_suffix(".db"))) as database:
                database.executescript(text)
        else:
            target.write_text(text, "utf-8")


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
