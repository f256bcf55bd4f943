"""Columns of personal values and of passwords, in tables with a header: CSV, TSV, Markdown and SQL clients' output."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from ..rule import Candidate
from ..view import HIDDEN, QUOTES
from .labelled import is_of_a_person, kind_of
from .labels import KINDS, Label, label_of
from .secret_names import Certainty, judge_name
from .values import is_placeholder

_LONGEST_HEADER = 1024
_MOST_STRAY_LINES = 2
"""A rule under the header, a row that was cut, or a note of what was left out."""
_MOST_HEADERS = 1000
_DELIMITERS = b",\t;|"
_QUOTE = rb'["\x01-\x03]'
_LINE_NUMBER = re.compile(rb"(?: *\d+(?:\t|\xe2\x86\x92|: ?))?")
"""As an agent's tool for reading files writes it."""
_HEADING = re.compile(rb"[\w\x80-\xff#*](?:[\w\x80-\xff #./*?%-]|'s|\([^()]*\)){0,47}")
_HEADER_END = re.compile(rb"(?:[,;\t|][^,;\t|=]*[^,;\t|=:({\[]|\|\r?)\Z")
"""Spares most lines of code a closer look."""
_STRING_OPENS = re.compile(rb'.*(?:[:=(\[] ?|\A)(%b)(?![^"\x01-\x03]*\1[,\t;|\r\n])' % _QUOTE, re.DOTALL)

Column = Label | str | None
"""A personal value's label, or a secret's kind."""


@cache
def _cell(delimiter: int, closers: bytes) -> re.Pattern[bytes]:
    """`closers` are the quotes that end the string in which the table lies."""
    own = re.escape(QUOTES[len(closers) :][:1] or b"\0")
    ends = re.escape(bytes([delimiter]))
    return re.compile(
        rb" *+(?:%b((?:[^%b%b]|%b%b){0,2000}+)%b *+(?=[%b\r\n%b]|\Z)|([^%b\r\n%b]*+))(%b)?"
        % (own, own, closers, own, own, own, ends, closers, ends, closers, ends)
    )


def _row(text: bytes, position: int, cell: re.Pattern[bytes]) -> tuple[list[tuple[int, int]], int]:
    """The cells of a row, and its end."""
    cells: list[tuple[int, int]] = []
    while match := cell.match(text, position):
        first, last = match.span(1 if match[1] is not None else 2)
        cells.append((first, first + len(text[first:last].rstrip())))
        position = match.end()
        if not match[3]:
            break
    return cells, position


def _columns(headings: Sequence[bytes]) -> list[Column]:
    """Empty unless the line is a header, with a column to redact."""
    headings = [headings[0].rpartition(b": ")[2], *headings[1:]]  # "Result: id,name"
    # A table in Markdown has an empty cell at each end, and one from pandas at its start.
    named = headings if headings[0] else headings[1 : None if headings[-1] else -1]
    if len(named) < 2 or not all(map(_HEADING.fullmatch, named)):
        return []
    columns: list[Column] = []
    for heading in headings:
        kind, certainty = judge_name(heading)
        label = (
            label_of(heading.decode(errors="replace"))
            if heading.count(b" ") < (3 if heading.islower() else 5)
            else None
        )
        columns.append(kind if certainty is Certainty.SURE else label)
    return columns if any(isinstance(column, str) or column in KINDS for column in columns) else []


def _kind(column: Column, value: bytes, *, of_a_person: bool, follows_a_space: bool) -> str:
    if not value or column is None or HIDDEN in value:
        return ""
    if isinstance(column, str):
        is_secret = len(value) > 5 and b" " not in value and not is_placeholder(value)
        # In code, a list of names has much the shape of a table.
        return column if is_secret and not re.fullmatch(rb"[A-Za-z_.]+\d?\W*|.*[(=].*", value) else ""
    text = value.decode(errors="replace")
    if follows_a_space and text.islower() and KINDS.get(column) == "person" and " " not in text:
        return ""  # As one of a function's arguments does.
    return kind_of(column, text, of_a_person=of_a_person)


def _is_named_after_an_id(header: bytes) -> bool:
    """As in `customer_id,name`."""
    owner = re.search(rb"(?i)\b(\w{1,24}?)[_ ]?id\W{1,4}name\b", header)
    return bool(owner) and label_of(owner[1].decode()) is Label.ROLE


def _read_table(text: bytes, start: int, end: int) -> Iterator[Candidate]:
    """The table under the line from `start` to `end`, if that is a header."""
    closers = b""
    if opening := _STRING_OPENS.match(text, start, end):
        start, closers = opening.end(), QUOTES[: QUOTES.index(opening[1]) + 1]
    elif quote := re.search(rb"[\x01-\x03]", text[start : end + 200]):
        closers = QUOTES[: QUOTES.index(quote[0])]
    number = _LINE_NUMBER.match(text, start)
    is_numbered = bool(number and number[0])
    start = number.end() if number else start
    cell = _cell(max(_DELIMITERS, key=text[start:end].count), closers)
    headings, position = _row(text, start, cell)
    columns = _columns([text[first:last] for first, last in headings]) if position >= end - 1 else []
    if not columns:
        return
    of_a_person = is_of_a_person(column for column in columns if isinstance(column, Label))
    of_a_person = of_a_person or columns.count(Label.HALF_NAME) > 1 or _is_named_after_an_id(text[start:end])
    strays = 0
    while strays <= _MOST_STRAY_LINES and text.startswith((b"\n", b"\r\n"), position):
        position = text.index(b"\n", position) + 1
        if is_numbered and (number := _LINE_NUMBER.match(text, position)):
            position = number.end()
        cells, position = _row(text, position, cell)
        is_cut_short = len(cells) < len(columns) and not text.startswith((b"\n", b"\r\n"), position)
        strays = 0 if len(cells) == len(columns) or is_cut_short else strays + 1
        for column, (first, last) in zip(columns, cells, strict=False) if not strays else ():
            if kind := _kind(
                column, text[first:last], of_a_person=of_a_person, follows_a_space=text[first - 1] == ord(" ")
            ):
                yield first, last, kind
    yield position, position, ""


def read_tables(text: bytes, start: int, stop: int) -> Iterator[Candidate]:
    position = max(start, 0)
    while position < stop and (end := text.find(b"\n", position, stop + _LONGEST_HEADER)) >= 0:
        earliest = max(0, end - _LONGEST_HEADER)
        first = max(text.rfind(b"\n", earliest, end) + 1, earliest)
        position = end + 1
        if _HEADER_END.search(text, max(first, end - 56), end):
            for candidate in _read_table(text, first, end):
                position = max(position, candidate[1] + 1)
                yield candidate


def header_before(text: str, end: int, rows: bytes) -> bytes:
    """Of the raw text up to `end`, the last line that may be the header of some rows. Empty if they are no table's."""
    lines = rows.split(b"\n")[1:-1][-8:]
    counts = [(min(line.count(each) for line in lines), each) for each in _DELIMITERS] if lines else []
    least, delimiter = max(counts, default=(0, 0))
    if not least:
        return b""
    # Few lines have no value with a digit or an @, so this finds few that are not a header.
    without_values = rb"\n((?:[^\n\d@%(d)b]*+\d?%(d)b){%(n)d,}+[^\n\d@]*+\d?\r?)(?=\n)"
    pattern = without_values % {b"d": re.escape(bytes([delimiter])), b"n": least}
    for line in reversed(re.findall(pattern, b"\n" + text[:end].encode())[:_MOST_HEADERS]):
        if _columns([cell.strip(b' "\r') for cell in line.split(bytes([delimiter]))]):
            return line + b"\n"
    return b""
