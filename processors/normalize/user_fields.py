"""Reading a field that a user's own program has set. Each raises `ValueError` with what it expected."""

from ...collector.model.attributes import Value, as_number
from ...collector.model.times import LATEST_TIME, parse_duration, parse_time
from .values import as_count


def read_name(value: Value) -> str:
    if not (name := value.strip() if isinstance(value, str) else str(value) if type(value) is int else ""):
        raise ValueError("expected a string that is not empty")
    return name


def read_number(value: Value) -> float:
    if (number := as_number(value)) is None:
        raise ValueError("expected a number")
    return number


def read_amount(value: Value) -> float:
    if not 0 <= (number := read_number(value)) < 2**53:
        raise ValueError("expected a number that is not negative")
    return number


def read_count(value: Value) -> int:
    if (count := as_count(value)) is None:
        raise ValueError("expected a whole number that is not negative")
    return count


def read_flag(value: Value) -> bool:
    if (word := str(value).strip().lower()) not in ("true", "false"):
        raise ValueError("expected true or false")
    return word == "true"


def read_due(value: Value, now: int) -> int:
    try:
        return min(now + parse_duration(str(value)), LATEST_TIME)
    except ValueError:
        pass
    # A small bare number is more likely a duration without its unit than a time in 1970.
    if (number := as_number(value)) is not None and number < 10**9:
        raise ValueError("a duration needs its unit, as in 30m")
    try:
        return parse_time(value)
    except ValueError:
        raise ValueError("expected a time such as 2026-07-24T10:00:00Z, or a duration such as 30m") from None
