"""Makes this release's sample in tests/stored/: `PYTHONPATH=tests .venv/bin/python -m support.sampling`."""

import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import msgspec

from agentcol.collector.agents import names
from agentcol.collector.cluster.changelog import Changelog
from agentcol.collector.cluster.messages import Output, cut
from agentcol.collector.model import parcel
from agentcol.collector.model.records import Signal
from agentcol.collector.plugins.state import State
from agentcol.collector.plugins.stats import Stat, Stats
from agentcol.processors.health import sorting
from agentcol.processors.health.config import ContractConfig, Counter, HealthConfig
from agentcol.processors.health.processor import Health
from support import golden
from support.agent_spans import NOW, request, span
from support.backend import Backend, Reply, eventually
from support.loopback import Hook
from support.metrics import DELTA, counter
from support.otlp_values import pairs
from support.partitions import Partitions, default_processors, prepared
from support.replay import replay
from support.shipped import ROOT
from support.spans import numbered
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
TOPICS = "topics.csv"
TRANSCRIPT = "transcript.jsonl"
_TRANSCRIPT = next(ROOT.glob("tests/transcripts/codex/sessions/**/rollout-*T02-26-04-*.jsonl"))
_FORCE_PUSH = {"command": "git push --force origin main"}
# With `_counted_pages`, they make the processors send each type of message to another partition.
_WITH_MESSAGES = ("cloudflare-agents/think-submit.otlp", "ai-sdk/v7-approval", "claude-code/waiting-killed+hooks")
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


class _Eavesdropped(Partitions):
    """It keeps the smallest parcel that carries each kind of thing to each processor."""

    def __init__(self, smallest, now):
        processors = default_processors(Stats())
        contract = ContractConfig("pages", match={names.AGENT_NAME: "pager"}, progress=Counter(metric="pages"))
        with_contract = HealthConfig(contracts=(contract,))
        super().__init__([Health(with_contract, p.context) if isinstance(p, Health) else p for p in processors], 3, now)
        self._smallest = smallest

    def _post(self, parcels):
        for _, data in parcels:
            sent = parcel.decode(data, lambda _, processor: self.pipelines[0].message_types(processor))
            for kind in {type(each) for each in (*sent.messages, *sent.batch.observations, *sent.batch.records())}:
                key = sent.processor, kind.__name__
                self._smallest[key] = min(self._smallest.get(key, data), data, key=len)
        super()._post(parcels)


def _counted_pages():
    """Runs whose progress is a metric. Some of its points name their run, and some only the agent."""
    for run in "abcdef":
        yield {"agent": "pager", "run": run, "type": "heartbeat", "time": NOW / 1e9}
        for attributes in ({}, {names.RUN_ID: run}):
            point = {"asInt": "4", "timeUnixNano": str(NOW), "attributes": pairs(attributes)}
            metrics = [{"metrics": [{"name": "pages", "gauge": {"dataPoints": [point]}}]}]
            resource = {"attributes": pairs({names.SERVICE_NAME: "pager"})}
            yield {"resourceMetrics": [{"resource": resource, "scopeMetrics": metrics}]}


def _parcels(folder):
    (pages := folder / "pages").write_text("".join(json.dumps(each) + "\n" for each in _counted_pages()))
    smallest = {}
    with mock.patch.object(sorting, "hold", wraps=sorting.hold) as hold:
        for paths in ([pages], *map(golden.inputs_of, _WITH_MESSAGES)):
            arrivals = prepared(paths)
            partitions = _Eavesdropped(smallest, next(time for time, _ in arrivals if time))
            for time, data in arrivals:
                partitions.wait_until(time)
                partitions.send(parcel.decode(data, lambda *_: ()).batch)
            partitions.close()
    pages.unlink()
    # These wait in a partition's state, in the form that they have as messages.
    updates = {type(update.event): update for call in hold.call_args_list for update in call.args[0]}
    waiting = parcel.encode(parcel.Parcel("agents", "health", messages=list(updates.values())))
    return [*dict.fromkeys(smallest[key] for key in sorted(smallest)), waiting]


def _write_a_clusters_topics(folder):
    """A line is a message: its topic, key and value."""
    changelog = Changelog()
    changelog.start()
    state = State(changelog.connection, "own agents")
    state.put("key", {"field": 1}, due=NOW)
    state.save()
    output = msgspec.msgpack.encode(Output("agents", Signal.TRACES, (), 2, numbered([1, 2])))
    messages = [
        *(("input", b"", part) for data in _parcels(folder) for part in cut(data)),
        *(("state", key, value) for key, value in changelog.take_changes()),
        *(("output", b"", part) for part in cut(output)),
    ]
    (folder / TOPICS).write_text("".join(f"{topic},{key.hex()},{value.hex()}\n" for topic, key, value in messages))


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
        for own in (str(folder), str(ROOT)):
            assert own not in text and own.encode().hex() not in text.lower(), f"{path.name} holds {own}"
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text, "utf-8")


def make(sample):
    with TemporaryDirectory() as name, clock_at(NOW):
        folder = Path(name).resolve()
        _run_a_collector(folder)
        _run_the_commands(folder)
        _write_what_is_sent(folder)
        _write_a_clusters_topics(folder)
        with TemporaryDirectory() as draft:
            _save(folder, Path(draft, "sample"))
            shutil.rmtree(sample, ignore_errors=True)
            shutil.move(Path(draft, "sample"), sample)


if __name__ == "__main__":
    make(ROOT / "tests" / "stored" / version("agentcol"))
