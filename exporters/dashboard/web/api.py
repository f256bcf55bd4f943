"""The read-only JSON API. Its parameters are the options of `report` and `search`."""

import re
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from ....collector.config.problems import advice
from ....collector.model.times import format_time
from ....collector.network.senders import real_names
from ....collector.plugins.components import Context
from ....collector.runtime.storage.database import connect_read_only, is_storage_failure
from .. import answers, queries, questions
from ..answers import Answer
from ..queries.report import PERIODS, Totals
from ..queries.selection import NAMES, Selection
from ..questions import People, QuestionError
from . import links

PREFIX = "/api/v1/"

_COMMON = ("since", "until", "limit", "offset", "format")
_FILTERS = (*PERIODS, *NAMES, "failed")
_DEFAULT_LIMIT = 100
_LARGEST_LIMIT = 10_000
_FLAGS = {"": False, "false": False, "0": False, "true": True, "1": True}


class Document(NamedTuple):
    status: int
    body: bytes
    content_type: str = "application/json"


def error(status: int, message: str) -> Document:
    return Document(status, msgspec.json.encode({"error": message.encode(errors="replace").decode()}))


@dataclass(frozen=True)
class Request:
    db: sqlite3.Connection
    parameters: Mapping[str, Sequence[str]]
    people: People
    now: int

    def text(self, name: str, default: str = "") -> str:
        return self.parameters.get(name, [default])[-1]

    def number(self, name: str, default: int, largest: int) -> int:
        text = self.text(name) or str(default)
        if not re.fullmatch("[0-9]{1,9}", text) or int(text) > largest:
            raise QuestionError(name, f"expected a whole number up to {largest:,}")
        return int(text)

    @cached_property
    def window(self) -> tuple[int, int]:
        """The first row, and the one after the last."""
        offset = self.number("offset", 0, 10**6)
        return offset, offset + self.number("limit", _DEFAULT_LIMIT, _LARGEST_LIMIT)

    def selection(self, since: str = "") -> Selection:
        """`since` holds unless the parameters say anything of time. An empty one, as a form sends it, is no filter."""
        if (failed := _FLAGS.get(self.text("failed").lower())) is None:
            raise QuestionError("failed", "expected true or false")
        filters = {name: list(filter(None, values)) for name, values in self.parameters.items()}
        if any(filters.get(name) for name in ("since", "until", *PERIODS)):
            since = self.text("since")
        return questions.selection(filters, since, self.text("until"), failed=failed, people=self.people, now=self.now)


def report(request: Request) -> list[Answer]:
    by = _keys(request)
    rows = queries.report.report(request.db, by, request.selection(questions.DEFAULT_SINCE))
    start, end = request.window
    return answers.report(by, rows[start : end if request.text("limit") else None], request.people)


def search(request: Request) -> list[Answer]:
    start, end = request.window
    hits = queries.search.search(request.db, questions.words(request.text("q")), request.selection(), max(end, 1))
    return answers.hits(hits[start:end], request.people, "")


def sessions(request: Request) -> list[Answer]:
    selection = request.selection()
    found = queries.listings.sessions(request.db, selection, *request.window)
    usage = _usage(request.db, "session", [each.id for each in found], selection)
    return [
        {
            "agent": each.agent,
            "session": each.id,
            **answers.user(each.user, request.people),
            "team": each.team or None,
            "repo": each.repo or None,
            "first_call": format_time(each.first),
            "last_call": format_time(each.last),
            **answers.figures(usage.get((each.agent, each.id), Totals())),
            "url": links.session(each.agent, each.id) if each.has_traces else None,
        }
        for each in found
    ]


def runs(request: Request) -> list[Answer]:
    state, selection = questions.state(request.text("state")) or "", request.selection()
    found = queries.listings.runs(request.db, selection, state, *request.window)
    usage = _usage(request.db, "run", [each.id for each in found], replace(selection, names={}))
    return [
        {
            "agent": each.agent,
            "run": each.id,
            "session": each.conversation or None,
            "state": each.status,
            "reason": each.record.reason.value,
            "since": format_time(each.since),
            "last_contact": format_time(each.contact),
            **answers.figures(usage.get((each.agent, each.id), Totals())),
            "url": links.run(each.agent, each.id),
            **({} if _is_csv(request) else {"health": each.record.attributes()}),
        }
        for each in found
    ]


def findings(request: Request) -> list[Answer]:
    wanted, (start, end) = questions.findings(request.text("kind"), request.text("rule")), request.window
    found = queries.findings.latest(request.db, request.selection(), wanted, start, end - start)
    return answers.findings(found, request.people, "")


_ROUTES: dict[str, tuple[Callable[[Request], list[Answer]], tuple[str, ...]]] = {
    "report": (report, ("by", *_FILTERS)),
    "search": (search, ("q", *_FILTERS)),
    "sessions": (sessions, (*PERIODS, *queries.listings.OF_SESSIONS, "failed")),
    "runs": (runs, ("agent", "run", "session", "state")),
    "findings": (findings, ("rule", "kind", *PERIODS, *queries.findings.FILTERS)),
}


def answer(path: str, parameters: Mapping[str, Sequence[str]], file: Path, context: Context) -> Document:
    try:
        with closing(connect_read_only(file)) as db:
            db.execute("BEGIN")
            people = People(real_names(context.extensions), lambda: context.hasher)
            return _route(path, Request(db, parameters, people, time.time_ns()))
    except Exception as failure:
        if is_storage_failure(failure):
            return error(503, f"the dashboard's file cannot be read: {failure}")
        context.stats.fault(context.id, failure)
        return error(500, "this query failed; the pipeline page says where")


def _route(path: str, request: Request) -> Document:
    name = path.removeprefix(PREFIX).rstrip("/")
    if name not in _ROUTES:
        return error(404, f"no such route; there are {', '.join(PREFIX + each for each in _ROUTES)}")
    route, known = _ROUTES[name]
    try:
        for parameter in request.parameters:
            if parameter not in (*known, *_COMMON):
                raise QuestionError(parameter[:40], f"no such parameter{advice(parameter, (*known, *_COMMON))}")
        if _is_csv(request):
            columns = answers.report_columns(_keys(request)) if route is report else ()
            return Document(200, answers.as_csv(route(request), columns).encode(), "text/csv")
        return Document(200, msgspec.json.encode(route(request)))
    except QuestionError as bad:
        return error(400, f"`{bad.name}`: {bad}")


def _keys(request: Request) -> list[str]:
    return questions.keys(request.parameters.get("by", [questions.DEFAULT_KEYS]))


def _is_csv(request: Request) -> bool:
    if (form := request.text("format").lower()) not in ("", "json", "csv"):
        raise QuestionError("format", "expected json or csv")
    return form == "csv"


def _usage(db: sqlite3.Connection, key: str, ids: list[str], selection: Selection) -> dict[tuple[str, ...], Totals]:
    return dict(
        queries.report.report(db, ("agent", key), replace(selection, names={**selection.names, key: ids}, failed=False))
    )
