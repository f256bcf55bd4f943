"""One request for a page: what it asks for, and what there is to answer it from."""

import re
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from ....collector.model.times import parse_duration
from ....collector.plugins.components import Context
from ..config import DashboardConfig
from ..queries.selection import Filter, Window
from ..status import Status
from .links import link

T = TypeVar("T")


class PageError(Exception):
    def __init__(self, status: int, title: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.title = title


def found(thing: T | None, noun: str) -> T:
    if thing is None:
        raise PageError(404, f"No such {noun}", "It has not arrived yet, or is past the limit of age or size.")
    return thing


@dataclass(frozen=True)
class Visit:
    path: str
    query: Mapping[str, str]
    now: int
    db: sqlite3.Connection
    config: DashboardConfig
    context: Context

    def text(self, name: str) -> str:
        return self.query.get(name, "").encode(errors="replace").decode()

    def id(self, name: str) -> bytes:
        try:
            return bytes.fromhex(self.text(name))
        except ValueError:
            raise _bad(name, "expected hexadecimal digits") from None

    @cached_property
    def filter(self) -> Filter:
        state, since = self.text("state").strip().lower(), self.text("since")
        if state and state not in list(Status):
            raise _bad("state", f"expected one of {', '.join(Status)}")
        try:
            start = max(self.now - parse_duration(since), 0) if since else 0
        except ValueError as error:
            raise _bad("since", str(error)) from None
        return Filter(self.text("agent"), Status(state) if state else None, start)

    def window(self, size: int) -> Window:
        number = self.text("page") or "1"
        if not re.fullmatch("[1-9][0-9]{0,8}", number):
            raise _bad("page", "expected a number from 1 up")
        return Window(int(number), size)

    def but(self, **changes: object) -> str:
        """A link to this page, with some parameters changed."""
        return link(self.path, {name: self.text(name) for name in self.query} | changes)

    def filtered(self, path: str, **changes: object) -> str:
        """A link to another list, under the same filters."""
        return link(path, {name: self.text(name) for name in ("agent", "state", "since")} | changes)


def _bad(name: str, expected: str) -> PageError:
    return PageError(400, "This address cannot be read", f"`{name}`: {expected}.")
