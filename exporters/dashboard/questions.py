"""A question as a person writes it, in a command's options or in a URL, which take the same words."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from ...collector.agents.findings import FindingKind
from ...collector.agents.hashing import Hasher
from ...collector.config.problems import advice
from ...collector.model.times import LATEST_TIME, SECOND, parse_duration, parse_time
from .queries.findings import Wanted
from .queries.report import KEYS, midnight
from .queries.search import LONGEST_TEXT
from .queries.selection import NAMES, Selection
from .status import Status

DEFAULT_KEYS = "day,model"
DEFAULT_SINCE = "30d"

_SYNONYMS = {"mcp": "mcp_server", "server": "mcp_server", "repository": "repo", "person": "user", "date": "day"}
_DATE = re.compile(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?")
_WEEKS = re.compile(r"(\d{1,4})\s*w(?:eeks?)?")
_DAYS_AGO = {"today": 0, "yesterday": 1}


class QuestionError(ValueError):
    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


@dataclass(frozen=True)
class People:
    """The file has pseudonyms. Real names are joined to an answer, and never stored."""

    names: Mapping[str, str] = field(default_factory=dict[str, str])
    hasher: Callable[[], Hasher | None] = lambda: None

    def name(self, user: str) -> str:
        return self.names.get(user, user)

    def ids(self, written: str) -> list[str]:
        """All that may be stored for a user who is given by name, address or pseudonym."""
        ids = [written, *(id for id, name in self.names.items() if name.casefold() == written.casefold())]
        if not written.startswith("[") and (hasher := self.hasher()):
            spellings = (written, written.lower())
            ids += [hasher.pseudonym(kind, each) for kind in ("user", "email") for each in spellings]
        return list(dict.fromkeys(ids))


def keys(texts: Iterable[str]) -> list[str]:
    """Raises `QuestionError`."""
    words = (word.strip().lower().replace("-", "_").replace(" ", "_") for text in texts for word in text.split(","))
    chosen = list(dict.fromkeys(_SYNONYMS.get(word, word) for word in words if word))
    for key in chosen:
        if key not in KEYS:
            raise QuestionError("by", f"there is no such key{advice(key, KEYS)}")
    return chosen


def findings(kind: str, rule: str) -> Wanted:
    """Raises `QuestionError`."""
    kind = kind.strip().lower()
    if kind and kind not in list(FindingKind):
        raise QuestionError("kind", f"expected one of {', '.join(FindingKind)}")
    return Wanted(kind, typed(rule))


def state(text: str) -> Status | None:
    """Raises `QuestionError`."""
    text = text.strip().lower()
    if text and text not in list(Status):
        raise QuestionError("state", f"expected one of {', '.join(Status)}")
    return Status(text) if text else None


def words(text: str) -> str:
    """Raises `QuestionError`."""
    if len(text) > LONGEST_TEXT:
        raise QuestionError("q", f"expected at most {LONGEST_TEXT} characters")
    return typed(text)


def selection(
    filters: Mapping[str, Sequence[str]], since: str, until: str, *, failed: bool, people: People, now: int
) -> Selection:
    """Raises `QuestionError`."""
    names = {name: [typed(value) for value in filters[name]] for name in NAMES if filters.get(name)}
    if "user" in names:
        names["user"] = [id for user in names["user"] for id in (people.ids(user) if user else [""])]
    start, end = _stretch("since", since, now)[0], _stretch("until", until, now)[1]
    if start >= end:
        raise QuestionError("until", "it is not later than `since`")
    for period in ("day", "week", "month"):
        for text in filters.get(period, ()):
            first, last = _period(period, text, now)
            start, end = max(start, first), min(end, last)
    return Selection(start, end, names, failed)


def typed(text: str) -> str:
    """An argument may hold bytes that are no text."""
    return text.strip().encode(errors="replace").decode()


def _period(period: str, text: str, now: int) -> tuple[int, int]:
    """The day, week or month in which a date lies."""
    day = date.fromtimestamp(_stretch(period, text, now)[0] // SECOND)
    if period == "week":
        day -= timedelta(day.weekday())
    return (
        _month(day) if period == "month" else (midnight(day), midnight(day + timedelta(7 if period == "week" else 1)))
    )


def _month(day: date) -> tuple[int, int]:
    first = day.replace(day=1)
    return midnight(first), midnight((first + timedelta(31)).replace(day=1))


def _stretch(name: str, text: str, now: int) -> tuple[int, int]:
    """A date or a month stands for all of it, in the local zone."""
    try:
        start, end = _read_stretch(text.strip().lower(), now)
    except (ValueError, OverflowError):
        expected = "a duration such as 30d, a date such as 2026-07-24 (year first), a month, a time, `today` or `all`"
        raise QuestionError(name, f"expected {expected}") from None
    return min(max(start, 0), LATEST_TIME), min(max(end, 0), LATEST_TIME + 1)


def _read_stretch(text: str, now: int) -> tuple[int, int]:
    if text in ("", "all"):
        return 0, LATEST_TIME + 1
    if found := _DATE.fullmatch(text):
        day = date(int(found[1]), int(found[2]), int(found[3] or 1))
        return (midnight(day), midnight(day + timedelta(1))) if found[3] else _month(day)
    if text in _DAYS_AGO:
        return _read_stretch(str(date.fromtimestamp(now // SECOND) - timedelta(_DAYS_AGO[text])), now)
    if text.isdigit() and len(text) >= len("1000000000"):
        time = parse_time(text)
    elif text[:4].isdigit() and text[4:5] in ("-", "/"):
        time = round(datetime.fromisoformat(text.upper().replace("/", "-")).timestamp() * 1000) * 10**6
    else:
        time = now - parse_duration(f"{7 * int(weeks[1])}d" if (weeks := _WEEKS.fullmatch(text)) else text)
    return time, time
