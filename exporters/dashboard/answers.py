"""Answers as plain objects, for JSON and CSV. Their keys are documented, and later releases keep them."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import msgspec

from ...collector.model.times import SECOND, format_time
from .queries.findings import Listed
from .queries.report import Row, Totals
from .queries.search import Hit
from .questions import People
from .web import links

Answer: TypeAlias = dict[str, object]

_FORMULA_STARTS = tuple("=+-@\t\r\n\N{FULLWIDTH EQUALS SIGN}\N{FULLWIDTH PLUS SIGN}\uff0d\N{FULLWIDTH COMMERCIAL AT}")


def figures(totals: Totals) -> Answer:
    return {
        "cost_usd": totals.cost,
        "input_tokens": totals.input,
        "output_tokens": totals.output,
        "calls": totals.calls,
        "errors": totals.errors,
        "model_calls": totals.model_calls,
        "tool_calls": totals.tool_calls,
        "cache_read_tokens": totals.cache_read,
        "cache_creation_tokens": totals.cache_write,
        "reasoning_tokens": totals.reasoning,
        "duration_seconds": round(totals.duration / SECOND, 3),
        "cost_partial": totals.unpriced > 0,
        "cost_estimated": totals.estimated > 0,
    }


def user(id: str, people: People) -> Answer:
    return {"user": people.name(id) or None, "user_id": id or None}


def report(by: Sequence[str], rows: Iterable[Row], people: People) -> list[Answer]:
    answers = [
        {key: value or None for key, value in zip(by, keys, strict=True)} | figures(totals) for keys, totals in rows
    ]
    for answer in answers if "user" in by else ():
        answer |= user(str(answer["user"] or ""), people)
    return answers


def report_columns(by: Sequence[str]) -> list[str]:
    return [*by, *figures(Totals()), *(["user_id"] if "user" in by else [])]


def hits(found: Iterable[Hit], people: People, url: str) -> list[Answer]:
    """`url` is the dashboard's. A call whose content has expired has no page."""
    return [
        {
            "time": format_time(hit.time),
            "agent": hit.agent,
            "session": hit.session,
            "run": hit.run,
            **user(hit.user, people),
            "kind": hit.kind,
            "model": hit.model or None,
            "tool": hit.tool or None,
            "failed": hit.failed,
            "error": hit.error or None,
            "cost_usd": hit.cost,
            "excerpt": hit.excerpt,
            "trace_id": hit.trace.hex(),
            "span_id": hit.span.hex() or None,
            "url": url + links.trace(hit.trace, hit.span) if hit.has_trace else None,
            "session_url": url + links.session(hit.agent, hit.session) if hit.has_trace else None,
        }
        for hit in found
    ]


def findings(found: Iterable[Listed], people: People, url: str) -> list[Answer]:
    return [
        {
            "time": format_time(time),
            **{key: value or None for key, value in msgspec.structs.asdict(finding).items()},
            **user(finding.user, people),
            "approver": (people.name(finding.user) or finding.approver) if finding.approver else None,
            "imported": finding.imported,
            "trace_id": trace.hex() or None,
            "span_id": span.hex() or None,
            "url": url + links.trace(trace, span) if has_trace else None,
        }
        for finding, time, trace, span, has_trace in found
    ]


def as_csv(answers: Sequence[Mapping[str, object]], columns: Sequence[str] = ()) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    columns = columns or list(answers[0] if answers else ())
    if columns:
        writer.writerow(columns)
    writer.writerows([_cell(answer[column]) for column in columns] for answer in answers)
    return text.getvalue()


def _cell(value: object) -> object:
    """Names come from telemetry. After an apostrophe, a spreadsheet takes a cell for text."""
    if isinstance(value, str):
        return f"'{value}" if value.startswith(_FORMULA_STARTS) or value.lstrip().startswith(_FORMULA_STARTS) else value
    if isinstance(value, float):
        return f"{value:.9f}".rstrip("0").rstrip(".")
    return str(value).lower() if isinstance(value, bool) else value
