"""Numbers and times as people read them. Times are in the collector's own zone."""

from datetime import datetime

from ....collector.model.times import DAY, HOUR, MILLISECOND, MINUTE, SECOND
from ..queries.report import Totals


def number(amount: float) -> str:
    return f"{amount:,.0f}" if float(amount).is_integer() else f"{amount:,.2f}"


def compact(amount: float) -> str:
    """Three digits at most: 980, 12.3k, 4.56M."""
    rounded = float(f"{amount:.3g}")
    for size, suffix in ((10**12, "T"), (10**9, "B"), (10**6, "M"), (10**3, "k")):
        if rounded >= size:
            return f"{rounded / size:g}{suffix}"
    return f"{rounded:g}"


def cost(totals: Totals) -> str:
    """Every page spells a cost this way. One that is not known is not zero, and one that is partly known says so."""
    if totals.cost is None:
        return "no price"
    return ("≥ " if totals.unpriced else "") + dollars(totals.cost)


def dollars(amount: float) -> str:
    if 0 < amount < 0.00005:
        return "<$0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.00995 else f"${amount:,.2f}"


def size(amount: float) -> str:
    for unit, name in ((2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB")):
        if amount >= unit:
            return f"{amount / unit:.1f}".removesuffix(".0") + f" {name}"
    return f"{amount:.0f} B"


def duration(nanoseconds: float) -> str:
    if nanoseconds < SECOND:
        return "<1ms" if 0 < nanoseconds < MILLISECOND else f"{max(nanoseconds, 0) // MILLISECOND:.0f}ms"
    if nanoseconds < 10 * SECOND:
        return f"{nanoseconds / SECOND:.1f}".removesuffix(".0") + "s"
    return period(nanoseconds)


def period(nanoseconds: float) -> str:
    """In whole seconds, and at most two units: 45s, 3m 20s, 2d 4h."""
    whole = max(int(nanoseconds), 0)
    for large, name, small, small_name in ((DAY, "d", HOUR, "h"), (HOUR, "h", MINUTE, "m"), (MINUTE, "m", SECOND, "s")):
        if whole >= large:
            rest = whole % large // small
            return f"{whole // large}{name} {rest}{small_name}" if rest else f"{whole // large}{name}"
    return f"{whole // SECOND}s"


def ago(time: int, now: int) -> str:
    rough = period(abs(now - time)).partition(" ")[0]
    if abs(now - time) < 3 * SECOND:
        return "just now"
    return f"{rough} ago" if time < now else f"in {rough}"


def local(time: int) -> datetime:
    return datetime.fromtimestamp(time // SECOND).astimezone()


def clock(time: int, now: int) -> str:
    """With the date, unless that is today."""
    moment, today = local(time), local(now)
    if moment.date() == today.date():
        return f"{moment:%H:%M:%S}"
    return f"{moment.day} {moment:%b}{'' if moment.year == today.year else f' {moment.year}'}, {moment:%H:%M:%S}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def short_id(id: str) -> str:
    """A generated id is known by its ends: its start alone may be a time. A name that someone chose stays."""
    is_generated = len(id) >= 24 and not id.lower().strip("0123456789abcdef-")
    return f"{id[:8]}…{id[-4:]}" if is_generated else id


def short_name(name: str, width: int = 48) -> str:
    """Cut in the middle, since long names often differ only at the end."""
    return name if len(name) <= width else f"{name[: width // 2]}…{name[1 - width // 2 :]}"
