"""What a release stored opens in every later one.

Each folder in tests/stored/ is a data directory that its release left in mid-work, with its databases as SQL text.
`PYTHONPATH=tests .venv/bin/python -m support.stored tests/stored/VERSION` makes one for a new release. Never make a
released one again: if a test here fails, the change needs a migration.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from click.testing import CliRunner

from agentcol.collector.agents import names
from agentcol.collector.agents.health.record import HealthRecord
from agentcol.collector.cli.main import main
from agentcol.collector.model.times import DAY, MINUTE, SECOND
from agentcol.collector.plugins.components import StartError
from agentcol.collector.plugins.state import State
from agentcol.processors.health.runs import RECORDS
from support.agent_spans import NOW, request, span
from support.backend import eventually
from support.dashboard import Visitor
from support.loopback import Hook
from support.stored import FOLLOWED, clock_at, collector_in, leave_work_unfinished, post, restore

SAMPLES = sorted((Path(__file__).parent / "stored").iterdir())
RETIRED_FIELDS = {"process", "down"}
"""Of stored structs. Name one here when it is dropped on purpose; a renamed one needs a migration."""


@pytest.fixture(params=SAMPLES, ids=lambda sample: sample.name)
def folder(request, tmp_path):
    restore(request.param, tmp_path.resolve())
    return tmp_path.resolve()


@pytest.fixture
def advance():
    with clock_at(NOW + 10 * SECOND) as advance:
        yield advance


@pytest.fixture
def hook():
    with Hook() as hook:
        yield hook


def agentcol(folder, *arguments):
    return CliRunner().invoke(main, arguments, env={"AGENTCOL_DATA_DIR": str(folder / "data")}, catch_exceptions=False)


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def fields(value):
    """The paths to the keys of its maps, such as `calls.fact.kind`."""
    if isinstance(value, dict):
        return {*map(str, value), *(f"{key}.{path}" for key, inner in value.items() for path in fields(inner))}
    return {path for item in value for path in fields(item)} if isinstance(value, list) else set()


def test_the_work_goes_on_where_it_stopped(folder, backend, hook, advance):
    states = {r[names.RUN_ID]: r["agent.health.state"] for r in json.loads(agentcol(folder, "status", "--json").output)}
    assert {"open": "working", "false": "false_success", "waits": "waiting"}.items() <= states.items()
    held = agentcol(folder, "approve").output
    assert "reopen for bot (run false)" in held
    assert agentcol(folder, "approve", held[:6]).exit_code == 0
    with (folder / FOLLOWED).open("a") as file:
        file.write('{"agent": "bot", "run": "followed", "type": "tool", "tool": "after"}\n')

    with collector_in(folder, backend, hook) as collector:
        turn = span(1, {names.OPERATION: "invoke_agent", names.AGENT_NAME: "clerk"})
        assert collector.post("/v1/traces", json.dumps(request(turn))).status == 200
        eventually(lambda: any(each.path == "/reopen/false" for each in hook.requests))
        pages = "".join(Visitor(collector).crawl().values())
        assert "sitemap" in pages and "execute_tool search" in pages
        post(collector, "open", {"type": "turn.end", "output": "Sent to dana@example.org"})
        post(collector, "false", {"type": "outcome", "passed": True})
        advance(6 * MINUTE)
        eventually(lambda: {"incident.closed", "wait"} <= {body.get("event") for body in hook.taken})
    assert collector.problems() == []

    told = [(body.get("event", "reopen"), body[names.RUN_ID]) for body in hook.taken]
    assert sorted(each for each in told if each[1] in ("false", "waits")) == [
        ("incident.closed", "false"),
        ("reopen", "false"),
        ("wait", "waits"),
    ]
    spans = [(each.message.name, each.attributes) for each in backend.spans]
    tools = [(each.text(names.AGENT_NAME), each.text(names.TOOL_NAME)) for name, each in spans if "tool" in name]
    expected = {("bot", "search"): 3, ("bot", "before"): 1, ("bot", "after"): 1, ("clerk", "read"): 1}
    assert {tool: tools.count(tool) for tool in expected} == expected
    (root,) = (each for name, each in spans if name == "invoke_agent bot" and each.text(names.RUN_ID) == "open")
    asked, answered = (json.loads(root.text(key))[0] for key in (names.INPUT_MESSAGES, names.OUTPUT_MESSAGES))
    pseudonym = asked["parts"][0]["content"].removeprefix("Write to ")
    assert pseudonym.startswith("[email:") and answered["parts"][0]["content"] == f"Sent to {pseudonym}"
    assert root.integer("agentcol.usage.input_tokens") == 100


def test_each_struct_of_the_state_is_read_and_loses_no_field(folder, backend, hook, advance, monkeypatch):
    """A field that a struct no longer has is passed over in silence, so no failure would show it."""
    rows = sql(folder / "data" / "agentcol.db", "SELECT owner, key, value FROM state")
    unread = {(owner, key): stored for owner, key, value in rows if (stored := fields(msgspec.msgpack.decode(value)))}
    assert len(unread) > 20
    lost, get = set(), State.get

    def check(owner, key, value):
        lost.update(unread.pop((owner, key), set()) - fields(msgspec.msgpack.decode(msgspec.msgpack.encode(value))))

    def checked_get(state, key, type):
        if (value := get(state, key, type)) is not None:
            check(state.owner, key, value)
        return value

    for owner, key, value in rows:
        if key.startswith(RECORDS):  # Only `status` reads these.
            check(owner, key, msgspec.msgpack.decode(value, type=HealthRecord))
    monkeypatch.setattr(State, "get", checked_get)
    monkeypatch.setattr("agentcol.collector.runtime.clock.LONGEST_PAUSE", 31 * DAY)  # The jumps below are no sleep.
    with collector_in(folder, backend, hook) as collector:
        leave_work_unfinished(collector)
        for _ in range(3):
            advance(30 * DAY)
            post(collector, "later", {"type": "heartbeat"})
    assert [path for path in lost if RETIRED_FIELDS.isdisjoint(path.split("."))] == []
    assert (list(unread), collector.problems()) == ([], [])


@pytest.mark.parametrize(
    ("file", "name"),
    [
        *(("agentcol.db", name) for name in ("queue", "state", "checkpoints", "pipelines", "series")),
        *((f"{name}.db", name) for name in ("dashboard", "webhook", "recover")),
        ("tally.json", "tally"),
        ("pseudonym-key.json", "key"),
    ],
)
def test_what_a_later_release_stored_is_refused_and_left_alone(folder, backend, hook, file, name):
    path = folder / "data" / file
    if path.suffix == ".db":
        sql(path, f"REPLACE INTO formats VALUES ('{name}', 99)")
    else:
        path.write_text('{"version": 99}')
    message = f"{name} format is version 99"
    with pytest.raises(StartError, match=f"{file}.*{message}"):
        collector_in(folder, backend, hook).start()
    if path.suffix == ".db":
        assert sql(path, f"SELECT version FROM formats WHERE name = '{name}'") == [(99,)]
    else:
        assert path.read_text() == '{"version": 99}'
    if command := {"state": "status", "recover": "approve"}.get(name):
        assert message in agentcol(folder, command).stderr
