"""What a release stored opens in every later one.

Each folder in tests/stored/ is a data directory that its release left in mid-work, with its databases as SQL text.
`PYTHONPATH=tests .venv/bin/python -m support.sampling` makes that of the version in pyproject.toml. Never make a
released one again: if a test here fails, the change needs a migration.
"""

import json
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import msgspec
import pytest

from agentcol.collector.agents import names
from agentcol.collector.agents.findings import findings_in
from agentcol.collector.agents.health.record import HealthRecord
from agentcol.collector.cluster.changelog import Changelog
from agentcol.collector.cluster.messages import Output, read_part
from agentcol.collector.model import parcel
from agentcol.collector.model.otlp.protobuf import decode
from agentcol.collector.model.times import DAY, MINUTE, SECOND
from agentcol.collector.plugins.components import StartError
from agentcol.collector.plugins.state import State
from agentcol.collector.plugins.stats import Stats
from agentcol.exporters.dashboard.store.forgetting import Marks
from agentcol.processors.health.runs import RECORDS
from support.agent_spans import NOW, request, span
from support.backend import eventually
from support.dashboard import Visitor
from support.history import tool
from support.loopback import Hook
from support.metrics import DELTA, counter
from support.partitions import default_processors
from support.replay import RECORDINGS, replay
from support.sampling import FORWARDED, SETTINGS, TOPICS, TRANSCRIPT
from support.spans import numbers
from support.stored import (
    FOLLOWED,
    add_row,
    agentcol,
    clock_at,
    collector_in,
    leave_work_unfinished,
    post,
    post_as_dana,
    restore,
    sql,
)

SAMPLES = sorted((Path(__file__).parent / "stored").iterdir())
CURRENT = Path(__file__).parent / "stored" / version("agentcol")
RETIRED_FIELDS = {"process", "down"}
"""Of stored structs. Name one here when it is dropped on purpose; a renamed one needs a migration."""


since_0_2 = pytest.mark.parametrize("folder", SAMPLES[1:], ids=lambda sample: sample.name, indirect=True)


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


@since_0_2
def test_slices_notes_totals_rows_and_a_dismissal_go_on(folder, backend, hook, advance):
    add_row(folder, "second row")
    with collector_in(folder, backend, hook) as collector:
        assert collector.post("/v1/metrics", counter([(2, 3, 4)], DELTA)).status == 200
        post_as_dana(collector, "risky", {"type": "tool", "tool": "after"})
        parent = span(9, {names.OPERATION: "invoke_agent", names.AGENT_NAME: "clerk"}, trace=3)
        assert collector.post("/v1/traces", json.dumps(request(parent))).status == 200
        eventually(lambda: len(list(findings_in(backend.events))) >= 4)
    assert collector.problems() == []

    found = sorted((finding.run, finding.rule) for _, finding in findings_in(backend.events))
    assert found == [(run, "force_push") for run in ("risky", "risky-3", "risky-4", "risky-5")]
    tools = [span.attributes.text(names.TOOL_NAME) for span in backend.spans]
    expected = {"shell": 3, "first row": 1, "second row": 1, "private": 0}
    assert {tool: tools.count(tool) for tool in expected} == expected
    assert [each.points[0].as_int for each in backend.metrics if each.message.name == "calls"] == [5, 9]
    assert len({span.lookup(names.USER_ID) for span in backend.spans if span.lookup(names.RUN_ID) == "risky"}) == 1
    notices = [
        (each["event"], each.get("agent.health.incident.resolution"))
        for each in hook.taken
        if each[names.RUN_ID] in ("crashed", "risky")
    ]
    assert notices == [("incident.closed", "dismissed")]


@since_0_2
def test_the_commands_read_the_history_and_the_senders(folder, advance):
    def answer(*arguments):
        return json.loads(agentcol(folder, *arguments, "--format", "json").stdout)

    (dana,) = json.loads(agentcol(folder, "senders", "--json").stdout)
    assert (dana["name"], dana["last_sent"] is None) == ("Dana Quill", False)
    assert [(each["rule"], each["user"]) for each in answer("findings")] == [("force_push", "Dana Quill")]
    costs = {row["model"]: row["cost_usd"] for row in answer("report", "--by", "model", "--agent", "bot")}
    assert costs == {"small": 0.25}
    assert [hit["tool"] for hit in answer("search", "nothing", "--agent", "bot")] == ["search"] * 3
    imported = answer("report", "--by", "agent", "--agent", "codex_exec")
    assert imported and "Added 0 calls" in agentcol(folder, "import", folder / TRANSCRIPT).stdout
    assert answer("report", "--by", "agent", "--agent", "codex_exec") == imported


@since_0_2
def test_what_was_forgotten_stays_forgotten(folder):
    with closing(sqlite3.connect(folder / "data" / "dashboard.db")) as database:
        barred = [Marks(database).bars(tool("private", session=session), NOW) for session in ("forgotten", "open")]
    assert barred == [True, False]


@since_0_2
@pytest.mark.parametrize("client", SETTINGS)
def test_installed_settings_are_known_and_can_be_taken_out(folder, client):
    name, original = SETTINGS[client]
    assert "127.0.0.1:4318" in (folder / "home" / name).read_text()
    assert "Took agentcol out" in agentcol(folder, "setup", client, "--uninstall").stdout
    assert (folder / "home" / name).read_text() == original


@since_0_2
def test_forwarded_observations_are_judged(folder):
    output = replay(folder / FORWARDED)
    assert output.stats.problems() == []
    assert "repeating" in [record["agent.health.reason"] for record in output.health]


def topic(folder, name):
    lines = (line.split(",") for line in (folder / TOPICS).read_text().split())
    return [(bytes.fromhex(key), bytes.fromhex(value)) for each, key, value in lines if each == name]


def parcels(folder):
    types = {processor.context.id: processor.messages for processor in default_processors(Stats())}
    stored = [read_part(value).data for _, value in topic(folder, "input")]
    return {data: parcel.decode(data, lambda _, processor: types.get(processor, ())) for data in stored}


@since_0_2
def test_a_clusters_topics_are_read_and_lose_no_field(folder):
    for stored, read in parcels(folder).items():
        lost = fields(msgspec.msgpack.decode(stored)) - fields(msgspec.msgpack.decode(parcel.encode(read)))
        assert [path for path in lost if RETIRED_FIELDS.isdisjoint(path.split("."))] == []

    changelog = Changelog()
    for key, value in topic(folder, "state"):
        changelog.restore(key, value)
    changelog.start()
    state = State(changelog.connection, "own agents")
    assert (state.get("key", dict), state.due_of("key")) == ({"field": 1}, NOW)

    [(_, value)] = topic(folder, "output")
    output = msgspec.msgpack.decode(read_part(value).data, type=Output)
    assert (output.pipeline, output.items, numbers(decode(output.signal, output.request).spans)) == (
        "agents",
        2,
        [1, 2],
    )


def test_the_sample_of_this_release_has_every_type_of_message():
    sent = {type(message) for each in parcels(CURRENT / "beside").values() for message in each.messages}
    assert {each for processor in default_processors(Stats()) for each in processor.messages} - sent == set()


def test_the_sample_of_this_release_has_every_file_format_and_table(tmp_path, backend, hook):
    restore(CURRENT, tmp_path / "sample")
    with collector_in(tmp_path, backend, hook):
        pass
    for path in (*tmp_path.glob("data/*.json"), *tmp_path.glob("data/*.db")):
        stored = tmp_path / "sample" / "data" / path.name
        if path.suffix == ".json":
            assert json.loads(stored.read_text())["version"] == json.loads(path.read_text())["version"]
            continue
        assert sorted(sql(stored, "SELECT * FROM formats")) == sorted(sql(path, "SELECT * FROM formats"))
        tables = [name for (name,) in sql(path, "SELECT name FROM sqlite_master WHERE type = 'table'")]
        empty = {table for table in tables if not sql(stored, f"SELECT 1 FROM {table}")}
        assert empty <= {"backlog"}, "only a migration fills `backlog`"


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
        for hook_call in (RECORDINGS / "claude-code/waiting-killed.hooks.jsonl").read_bytes().splitlines():
            collector.post("/v1/events", hook_call)  # One by one, since the whole request is known to be a repeat.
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
        ("senders-bearertokenauth.json", "senders"),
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
