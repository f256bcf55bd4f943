"""From a request to HTML."""

import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ....collector.plugins.components import Context
from ....collector.runtime.storage.database import connect_read_only, is_storage_failure
from ..config import DashboardConfig
from ..queries import runs, traces
from ..questions import QuestionError
from ..views.pipeline import lag
from .pages import MENU, PAGES
from .rendering import TEMPLATES
from .visit import PageError, Visit, bad_parameter

_AGENTS_IN_THE_FILTER = 200


class Reply(NamedTuple):
    status: int
    html: bytes


class Site:
    def __init__(self, config: DashboardConfig, context: Context, path: Path) -> None:
        self._config = config
        self._context = context
        self._path = path

    def answer(self, host: str, path: str, query: Mapping[str, str]) -> Reply:
        try:
            with closing(connect_read_only(self._path)) as db:
                # One transaction, so that a page's figures agree with each other.
                db.execute("BEGIN")
                now = time.time_ns()
                return self._page(Visit(host, path.rstrip("/") or "/", query, now, db, self._config, self._context))
        except Exception as error:
            if is_storage_failure(error):
                return self._failure(PageError(503, "The dashboard's file cannot be read", f"{error}."))
            self._context.stats.fault(self._context.id, error)
            return self._failure(PageError(500, "This page failed", "The pipeline page says where."))

    def sign_in(self, *, was_wrong: bool) -> Reply:
        return Reply(401, TEMPLATES.get_template("sign_in.html").render(was_wrong=was_wrong).encode())

    def _page(self, visit: Visit) -> Reply:
        frame = {
            "alerts": runs.count_needing_attention(visit.db),
            "agent_names": traces.agent_names(visit.db, _AGENTS_IN_THE_FILTER),
            "visit": visit,
            "now": visit.now,
        }
        if (page := PAGES.get(visit.path)) is None:
            return self._failure(PageError(404, "No such page", "Check the address."), **frame)
        try:
            return self._render(200, page.show.__name__, **page.show(visit), **frame, tab=page.tab)
        except QuestionError as error:
            return self._failure(bad_parameter(error.name, str(error)), **frame)
        except PageError as error:
            return self._failure(error, **frame)

    def _failure(self, error: PageError, **frame: object) -> Reply:
        return self._render(error.status, "error", title=error.title, message=str(error), **frame)

    def _render(self, status: int, template: str, **values: object) -> Reply:
        behind = lag(self._context.stats, self._context.id)
        frame = {"menu": MENU, "tab": "", "alerts": 0, "can_sign_out": bool(self._config.token), "lag": behind}
        return Reply(status, TEMPLATES.get_template(f"{template}.html").render(frame | values).encode(errors="replace"))
