"""A dashboard's file without a collector round it, and spans to fill it with."""

import json
import os
import sqlite3
import time
from contextlib import closing, contextmanager
from itertools import count
from unittest import mock

import pytest
from click.testing import CliRunner
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from agentcol.collector.agents import names
from agentcol.collector.cli.main import main
from agentcol.collector.model.otlp.protobuf import encode
from agentcol.collector.model.records import Resource, Scope, Signal, SpanRecord
from agentcol.collector.model.times import SECOND, parse_time
from agentcol.exporters.dashboard.config import DashboardConfig
from agentcol.exporters.dashboard.queries.report import report
from agentcol.exporters.dashboard.queries.search import search
from agentcol.exporters.dashboard.queries.selection import Selection
from agentcol.exporters.dashboard.store.file import StoreFile

NOON = parse_time("2026-03-10T12:00:00Z")
_SHORT = {
    "agent": names.AGENT_NAME,
    "session": names.CONVERSATION_ID,
    "user": names.USER_ID,
    "team": names.TEAM,
    "repo": names.REPOSITORY,
    "model": names.REQUEST_MODEL,
    "tool": names.TOOL_NAME,
    "input": names.INPUT_TOKENS,
    "output": names.OUTPUT_TOKENS,
    "cost": names.COST,
    "error": names.ERROR_TYPE,
    "heard": names.INPUT_MESSAGES,
    "arguments": names.TOOL_ARGUMENTS,
    "result": names.TOOL_RESULT,
}
_IDS = count(1)


def step(operation="chat", *, trace=None, at=NOON, seconds=1, **fields):
    ids = {"trace_id": (trace or 10**6 + next(_IDS)).to_bytes(16, "big"), "span_id": next(_IDS).to_bytes(8, "big")}
    span = Span(**ids, name=operation, start_time_unix_nano=at - seconds * SECOND, end_time_unix_nano=at)
    record = SpanRecord(span, Resource.of({names.SERVICE_NAME: "shop"}), Scope.named("test"))
    record.attributes.update({names.OPERATION: operation} | {_SHORT.get(key, key): fields[key] for key in fields})
    return record


def tool(name, **fields):
    return step("execute_tool", tool=name, **fields)


class History:
    def __init__(self, path, told=pytest.fail, **settings):
        self.path = path
        self.file = StoreFile(path, DashboardConfig(**settings), told)
        self.file.open()
        self.db = sqlite3.connect(path, isolation_level=None)
        self._arrivals = count(NOON)

    def close(self):
        self.db.close()
        self.file.close()

    def add(self, *spans, now=None):
        self.file.add(Signal.TRACES, encode(Signal.TRACES, spans), now or next(self._arrivals))

    def ask(self, query):
        return self.db.execute(query).fetchall()

    def report(self, by, **selection):
        return {row.keys: row.totals for row in report(self.db, by.split(), Selection(**selection))}

    def search(self, text, most=20, **selection):
        return search(self.db, text, Selection(**selection), most)


def agentcol(data_dir, *arguments, input=None, **env):
    """With a home of its own, so that `import` finds nothing of this machine's."""
    home = {"HOME": str(data_dir.parent / "home"), "CLAUDE_CONFIG_DIR": None, "CODEX_HOME": None}
    env = {"AGENTCOL_DATA_DIR": str(data_dir), **home, **env}
    return CliRunner().invoke(main, list(map(str, arguments)), input=input, env=env, catch_exceptions=False)


def answer(data_dir, *arguments):
    result = agentcol(data_dir, *arguments, "--format", "json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture
def history(tmp_path):
    with closing(History(tmp_path / "dashboard.db")) as history:
        yield history


@contextmanager
def zone(rule):
    """A POSIX rule, so that no zone database is needed."""
    try:
        with mock.patch.dict(os.environ, TZ=rule):
            time.tzset()
            yield
    finally:
        time.tzset()
