"""Dates as people write them, so that a date of birth is known again in another spelling."""

import re
from typing import TypeAlias

from .words import LETTER

Day: TypeAlias = tuple[int, int, int]

_MONTH_NAMES = (
    "january jan januar janvier enero janeiro gennaio januari января",
    "february feb februar février febrero fevereiro febbraio februari февраля",
    "march mar märz mars marzo março maart марта",
    "april apr avril abril aprile апреля",
    "may mai mayo maio maggio mei мая",
    "june jun juni juin junio junho giugno июня",
    "july jul juli juillet julio julho luglio июля",
    "august aug août agosto augustus августа",
    "september sep sept septembre septiembre setembro settembre сентября",
    "october oct oktober octobre octubre outubro ottobre октября",
    "november nov novembre noviembre novembro ноября",
    "december dec dezember décembre diciembre dezembro dicembre декабря",
)
MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}

_YEAR = r"(?:19|20)\d\d"
_DAY = r"\d\d?(?:st|nd|rd|th|er|\.)?"
DATE = (
    rf"(?<!\d)(?:{_YEAR}(?:[-/.]\d\d?[-/.]\d\d?|[01]\d[0-3]\d| ?[年년] ?\d\d? ?[月월] ?\d\d? ?[日일]?)"
    rf"|\d\d?[-/. ]\d\d?[-/. ](?:{_YEAR}|\d\d)"
    rf"|{_DAY}[ -]?(?:of |de )?{LETTER}{{3,10}}+\.?,?[ -]?(?:de )?(?:{_YEAR}|\d\d)"
    rf"|(?<!{LETTER}){LETTER}{{3,10}}+\.? {_DAY},? {_YEAR}"
    r"|(?:昭和|平成|令和|大正)\d\d?年\d\d?月\d\d?日)(?!\d)"
)


def readings(date: str) -> list[Day]:
    """The days that a match of `DATE` may mean: 04/05/1990 has two. A year stays as short as it is written."""
    numbers = [int(digits) for digits in re.findall(r"\d+", date)]
    months = [MONTHS[word] for word in re.findall(f"{LETTER}+", date.lower()) if word in MONTHS]
    match numbers:
        case [day, year] if months:
            days = [(year, months[0], day)]
        case [packed]:
            days = [(packed // 10_000, packed // 100 % 100, packed % 100)]
        case [year, month, day] if year > 31 or "年" in date:
            days = [(year, month, day)]
        case [first, second, year]:
            days = [(year, first, second), (year, second, first)]
        case _:
            days = []
    return [day for day in dict.fromkeys(days) if 1 <= day[1] <= 12 and 1 <= day[2] <= 31]
