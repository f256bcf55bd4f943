"""Values as they are shown on a terminal."""

from rich.cells import cell_len, set_cell_size

from ..model.times import HOUR, MILLISECOND, MINUTE, SECOND

_JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"


def printable(text: str, width: int = 200) -> str:
    """Untrusted text as one line of at most `width` cells, with nothing in it that a terminal would act on."""
    words = " ".join(text[: width * 8].split())
    line = "".join(each if each.isprintable() or each in _JOINERS else "\N{REPLACEMENT CHARACTER}" for each in words)
    return line if cell_len(line) <= width else set_cell_size(line, width - 1).rstrip() + "…"


def duration(nanoseconds: int) -> str:
    if nanoseconds < SECOND:
        return f"{nanoseconds // MILLISECOND}ms"
    if nanoseconds < MINUTE:
        return f"{nanoseconds / SECOND:.1f}s"
    if nanoseconds < HOUR:
        return f"{nanoseconds // MINUTE}m{nanoseconds % MINUTE // SECOND:02}s"
    return f"{nanoseconds // HOUR}h{nanoseconds % HOUR // MINUTE:02}m"


def dollars(amount: float) -> str:
    return "<$0.0001" if 0 < amount < 0.00005 else f"${amount:,.4f}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
