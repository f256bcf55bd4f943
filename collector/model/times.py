"""Times and durations as people write them. Inside agentcol both are whole nanoseconds."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from .attributes import as_number

MILLISECOND = 10**6
SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_UNITS = {
    spelling: size
    for size, spellings in (
        (1, "ns"),
        (1000, "us µs"),
        (MILLISECOND, "ms msec millisecond milliseconds"),
        (SECOND, "s sec secs second seconds"),
        (MINUTE, "m min mins minute minutes"),
        (HOUR, "h hr hrs hour hours"),
        (DAY, "d day days"),
    )
    for spelling in spellings.split()
}
_TERM = re.compile(r"\s*(\d{1,18}(?:\.\d{1,9})?|\.\d{1,9})\s*([a-zµ]+)\s*")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LONGEST = 36500 * DAY
LATEST_TIME = 2**63 - 1 - _LONGEST
"""Any duration can be added to a time up to this one, and the sum still fits in 64 bits."""


def parse_duration(text: str) -> int:
    """Read `200ms`, `1m30s` or `5 min`."""
    text = text.strip().lower()
    if text == "0":
        return 0
    terms = _TERM.findall(text) if len(text) <= 100 else []
    if not terms or _TERM.sub("", text) or any(unit not in _UNITS for _, unit in terms):
        raise ValueError("expected a duration with its unit, such as 30s, 5m or 1h30m")
    duration = int(sum(Decimal(amount) * _UNITS[unit] for amount, unit in terms))
    if duration > _LONGEST:
        raise ValueError("expected a duration of at most 100 years")
    return duration


def format_duration(duration: int) -> str:
    """The shortest exact form that `parse_duration` reads."""
    text = ""
    for unit in ("h", "m", "s", "ms", "us", "ns"):
        amount, duration = divmod(duration, _UNITS[unit])
        text += f"{amount}{unit}" if amount else ""
    return text or "0s"


def parse_time(value: object) -> int:
    """Read RFC 3339, or seconds, milliseconds, microseconds or nanoseconds since the epoch. No zone means UTC."""
    # Failing to read a date as a number takes longer than reading the date.
    if not (isinstance(value, str) and ":" in value) and as_number(value) is not None:
        time = _from_epoch(Decimal(str(value)))
    else:
        try:
            moment = datetime.fromisoformat(str(value).strip().upper().replace(" UTC", "Z"))
        except ValueError:
            raise ValueError("expected a time such as 2026-07-24T10:00:00Z, or epoch seconds or milliseconds") from None
        time = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
    if not 0 <= time <= LATEST_TIME:
        raise ValueError("expected a time between 1970 and 2160")
    return time


def _from_epoch(number: Decimal) -> int:
    # The unit is the largest that gives a time before the year 5000.
    unit = next((unit for unit in (SECOND, MILLISECOND, 1000) if number * unit < 10**20), 1)
    return int(number * unit)


def format_time(time: int) -> str:
    return (_EPOCH + timedelta(microseconds=time // 1000)).isoformat(timespec="milliseconds").replace("+00:00", "Z")
