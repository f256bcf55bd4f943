"""From a request to HTML."""

import sqlite3
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ....collector.plugins.components import Context
from ....collector.runtime.storage.database import connect_read_only, is_storage_failure
from ..config import DashboardConfig
from ..queries import runs, traces
from .pages import PAGES
from .rendering import TEMPLATES
from .visit import PageError, Visit

_AGENTS_IN_THE_FILTER = 200


class Reply(NamedTuple):
    status: int
    html: bytes


class Site:
    def __init__(self, config: DashboardConfig, context: Context, path: Path) -> None:
        self._config = config
        self._context = context
        self._path = path

    def answer(self, path: str, query: Mapping[str, str]) -> Reply:
        try:
            return self._page(path.rstrip("/") or "/", query)
        except PageError as error:
            return _render(error.status, "error", title=error.title, message=str(error))
        except Exception as error:
            if is_storage_failure(error):
                return _render(503, "error", title="The dashboard's file cannot be read", message=f"{error}.")
            self._context.stats.fault(self._context.id, error)
            return _render(500, "error", title="This page failed", message="The pipeline page says where.")

    def sign_in(self, *, was_wrong: bool) -> Reply:
        return _render(401, "sign_in", was_wrong=was_wrong)

    def _page(self, path: str, query: Mapping[str, str]) -> Reply:
        if path not in PAGES:
            raise PageError(404, "No such page", "Check the address.")
        with closing(connect_read_only(self._path)) as db:
            # One transaction, so that a page's figures agree with each other.
            db.execute("BEGIN")
            visit = Visit(path, query, time.time_ns(), db, self._config, self._context)
            page = PAGES[path]
            return _render(200, page.__name__, **page(visit), **_frame(db), visit=visit, now=visit.now)


def _frame(db: sqlite3.Connection) -> dict[str, object]:
    return {"alerts": runs.count_needing_attention(db), "agent_names": traces.agent_names(db, _AGENTS_IN_THE_FILTER)}


def _render(status: int, template: str, **values: object) -> Reply:
    return Reply(status, TEMPLATES.get_template(f"{template}.html").render(values).encode(errors="replace"))
