"""Values as they are shown on a terminal."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import click
from rich.cells import cell_len, set_cell_size

from ..model.times import HOUR, MILLISECOND, MINUTE, SECOND

_JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"


def printable(text: str, width: int = 200) -> str:
    """Untrusted text as one line of at most `width` cells, with nothing in it that a terminal would act on."""
    words = " ".join(text[: width * 8].split())
    line = "".join(each if each.isprintable() or each in _JOINERS else "\N{REPLACEMENT CHARACTER}" for each in words)
    return line if cell_len(line) <= width else set_cell_size(line, width - 1).rstrip() + "…"


def say(message: str) -> None:
    """A line of agentcol's own among a command's output."""
    # The terminal may have hung up.
    with suppress(OSError):
        click.echo(f"agentcol: {printable(message, 1000)}", err=True)


def duration(nanoseconds: int) -> str:
    if nanoseconds < SECOND:
        return f"{nanoseconds // MILLISECOND}ms"
    if nanoseconds < MINUTE:
        return f"{nanoseconds / SECOND:.1f}s"
    if nanoseconds < HOUR:
        return f"{nanoseconds // MINUTE}m{nanoseconds % MINUTE // SECOND:02}s"
    return f"{nanoseconds // HOUR}h{nanoseconds % HOUR // MINUTE:02}m"


def ago(seconds: float) -> str:
    size, unit = next(each for each in ((86400, "d"), (3600, "h"), (60, "m"), (1, "s")) if max(seconds, 1) >= each[0])
    return f"{int(max(seconds, 0) // size)}{unit} ago"


def dollars(amount: float) -> str:
    return "<$0.0001" if 0 < amount < 0.00005 else f"${amount:,.4f}"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, figures: int = 0) -> list[str]:
    """The last `figures` columns are flush right."""
    lines, left = [headings, *rows], len(headings) - figures
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - cell_len(cell))
        return cell + gap if column < left else gap + cell

    return ["  ".join(padded(*each) for each in enumerate(line)).rstrip() for line in lines]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
