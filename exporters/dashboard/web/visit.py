"""One request for a page: what it asks for, and what there is to answer it from."""

import re
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias, TypeVar

from ....collector.network.senders import real_names
from ....collector.plugins.components import Context
from .. import questions
from ..config import DashboardConfig
from ..queries.filters import Filter, Window
from ..queries.selection import NAMES, Selection
from .links import link

T = TypeVar("T")
Values: TypeAlias = dict[str, object]
"""What a template is given."""

_WITHOUT_A_NAME = "not known"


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
    host: str
    """The name under which the visitor reached this machine."""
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
            raise bad_parameter(name, "expected hexadecimal digits") from None

    @cached_property
    def filter(self) -> Filter:
        """Raises `QuestionError`."""
        state, since = questions.state(self.text("state")), self.text("since")
        start = questions.selection({}, since, "", failed=False, people=questions.People(), now=self.now).since
        return Filter(self.text("agent"), state, start)

    @cached_property
    def people(self) -> questions.People:
        return questions.People(real_names(self.context.extensions), lambda: self.context.hasher)

    @property
    def names(self) -> dict[str, str]:
        """The filters on calls, which are those of `report` and of the API."""
        return {name: self.text(name) for name in NAMES if self.text(name)}

    def calls(self, since: str) -> Selection:
        """Raises `QuestionError`."""
        names, failed = {name: [value] for name, value in self.names.items()}, self.text("failed") in ("true", "1")
        return questions.selection(names, since, self.text("until"), failed=failed, people=self.people, now=self.now)

    def name(self, key: str, value: str) -> str:
        """What a person calls this value of one of `NAMES`."""
        return (self.people.name(value) if key == "user" else value) or _WITHOUT_A_NAME

    def number(self, name: str) -> int:
        number = self.text(name) or "1"
        if not re.fullmatch("[1-9][0-9]{0,8}", number):
            raise bad_parameter(name, "expected a number from 1 up")
        return int(number)

    def window(self, size: int) -> Window:
        return Window(self.number("page"), size)

    def but(self, **changes: object) -> str:
        """A link to this page, with some parameters changed."""
        return link(self.path, {name: self.text(name) for name in self.query} | changes)

    def failures(self, **names: object) -> str:
        """A link to the failed calls that a count of errors stands for."""
        return link("/search", {"failed": "true", "since": self.text("since")} | names)

    def filtered(self, path: str, **changes: object) -> str:
        """A link to another list, under the same filters."""
        return link(path, {name: self.text(name) for name in ("agent", "state", "since")} | changes)


def bad_parameter(name: str, expected: str) -> PageError:
    return PageError(400, "This address cannot be read", f"`{name}`: {expected}.")
