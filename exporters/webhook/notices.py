"""What a notice says."""

import html
import re
from enum import StrEnum
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from ...collector.agents.findings import Finding
from ...collector.agents.health.record import Cause, HealthRecord
from ...collector.agents.health.words import (
    EXPLANATIONS,
    OVER_BUDGET,
    OVER_COST_LIMIT,
    RESOLUTIONS,
    Explanation,
    details,
)
from ...collector.model.records import EventRecord
from ...collector.model.times import format_time
from ..health_reports import Report

_MENTION = re.compile(r"@(?=(?:all|channel|everyone|here)\b)", re.IGNORECASE)
_OVERSPENT: dict[Cause | None, Explanation] = {Cause.COST: OVER_COST_LIMIT, Cause.BUDGET: OVER_BUDGET}


class Occasion(StrEnum):
    OPENED = "incident.opened"
    CLOSED = "incident.closed"
    WAITING = "wait"
    FINDING = "finding"


class Notice(NamedTuple):
    key: str
    """The same at every try, and in every process."""
    body: bytes


def key_of(occasion: Occasion, subject: str) -> str:
    return f"{occasion}.{subject}"


def notice(occasion: Occasion, subject: str, report: Report) -> Notice:
    key = key_of(occasion, subject)
    body = report.body(_inert(_text(occasion, report.record)))
    return Notice(key, msgspec.json.encode({"event": occasion, "id": key, **body}))


def finding_notice(event: EventRecord, finding: Finding) -> Notice:
    key = key_of(Occasion.FINDING, blake2b(finding.id.encode(), digest_size=10).hexdigest())
    who = {"user": finding.user, "team": finding.team, "host": finding.host, "repository": finding.repo}
    known = "".join(f", {label} {value}" for label, value in who.items() if value)
    text = _inert(f"{finding.agent} (run {finding.run}{known}): {finding.summary()}")
    trace = {"trace_id": event.message.trace_id.hex()} if event.message.trace_id else {}
    body = {"event": Occasion.FINDING, "id": key, "text": text, "time": format_time(event.time), **trace}
    return Notice(key, msgspec.json.encode(body | finding.attributes()))


def _text(occasion: Occasion, record: HealthRecord) -> str:
    who = f"{record.agent} (run {record.run})"
    if occasion is Occasion.CLOSED:
        why = f": {RESOLUTIONS[record.incident_resolution]}" if record.incident_resolution else ""
        return f"{who}: {record.incident_cause} incident {record.incident_id} is closed{why}."
    overspent = _OVERSPENT.get(record.incident_cause) if occasion is Occasion.OPENED else None
    explanation = overspent or EXPLANATIONS[record.reason]
    found = f" ({'; '.join(details(record))})" if details(record) else ""
    if occasion is Occasion.WAITING:
        due = f", due {record.dependency_due}" if record.dependency_due else ""
        return f"{who} has been waiting since {record.dependency_since}{due}{found}. {explanation.advice}"
    state = explanation.label if overspent else record.state
    return f"{who}: {state}. {explanation.meaning[:-1]}{found}. {explanation.advice} Incident {record.incident_id}."


def _inert(text: str) -> str:
    """One line, in which an agent's text can neither link nor call everyone."""
    return _MENTION.sub("@\N{ZERO WIDTH SPACE}", html.escape(" ".join(text.split()), quote=False))
