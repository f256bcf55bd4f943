"""The `webhook` exporter. Incidents go out as the queue brings them; a timer reports the waits that last."""

import asyncio
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from hashlib import blake2b
from typing import Annotated
from urllib.parse import urlsplit

import msgspec

from ...collector.agents import names
from ...collector.agents.facts import Run
from ...collector.agents.findings import FindingKind, findings_in
from ...collector.agents.health.record import HealthState, Reason, Transition
from ...collector.config.types import Duration, Secret, doc
from ...collector.delivery.client import Headers, is_http_url, plain_headers
from ...collector.delivery.retry import LONGEST_HINT, pauses
from ...collector.model.otlp.protobuf import decode
from ...collector.model.records import EventRecord, Signal
from ...collector.model.times import MINUTE, SECOND, parse_time
from ...collector.plugins.components import Exporter, PermanentError, RetryableError, StartError
from ...collector.runtime.storage.damage import is_damage, set_aside
from ...collector.runtime.storage.versions import NewerFormatError
from ..health_reports import HealthExporterConfig, Report, read_reports
from ..http_call import call
from .formats import Format, convert, format_for
from .memory import FILE, Memory
from .notices import Notice, Occasion, finding_notice, key_of, notice

_TICK = 0.5
_CATCH_UP = SECOND
"""The record that ends a wait may be next in the queue, so it gets this long to arrive."""


class WebhookConfig(HealthExporterConfig, frozen=True, kw_only=True):
    endpoint: Annotated[Secret, doc("The URL to POST each notice to.")]
    format: Annotated[
        Format, doc("The body: the whole record as `json`, or a chat service's message. `auto` goes by the host.")
    ] = Format.AUTO
    headers: Annotated[Headers, doc("Request headers.")] = msgspec.field(default_factory=dict[str, Secret])
    states: Annotated[tuple[HealthState, ...], doc("Report only runs in these states.")] = tuple(HealthState)
    findings: Annotated[tuple[FindingKind, ...], doc("Report findings of these kinds.")] = tuple(FindingKind)
    wait_after: Annotated[Duration, doc("Report a wait once it has lasted this long.")] = Duration(5 * MINUTE)
    timeout: Annotated[Duration, doc("The limit on one request.")] = Duration(10 * SECOND)

    def __post_init__(self) -> None:
        plain_headers(self.headers)
        if not is_http_url(self.endpoint.reveal()):
            raise ValueError("`endpoint` must be a URL that begins with http:// or https://")


class Webhook(Exporter[WebhookConfig]):
    """Sends a notice when an incident opens or closes, when a wait lasts, and for each finding."""

    Config = WebhookConfig
    only_event = (names.HEALTH_EVENT, names.FINDING_EVENT)
    _timer: asyncio.Task[None] | None = None
    _behind_until = 0
    """While the queue is held up, what is known of waits is out of date."""

    async def start(self) -> None:
        try:
            self._memory = self._open_memory()
        except (sqlite3.Error, OSError, NewerFormatError) as error:
            raise StartError(f"cannot use {FILE} in the data directory: {error}") from None
        self._behind_until = time.time_ns() + _CATCH_UP
        self._timer = asyncio.create_task(self._send_due_waits())

    async def stop(self) -> None:
        if timer := self._timer:
            self._timer = None
            timer.cancel()
            with suppress(asyncio.CancelledError):
                await timer
            self._memory.close()

    def describe(self) -> list[str]:
        return [
            f"notices of incidents, waits and findings to {urlsplit(self.config.endpoint.reveal().strip()).hostname}"
        ]

    async def export(self, signal: Signal, request: bytes) -> int:
        reports = await read_reports(request)
        has_findings = names.FINDING_EVENT.encode() in request
        events = (await asyncio.to_thread(decode, Signal.LOGS, request)).events if has_findings else []
        try:
            for report in reports:
                self._follow_wait(report)
            refused = [not await self._send(each) for report in reports if (each := self._incident_notice(report))]
            refused += [not await self._send(each) for each in self._finding_notices(events)]
        except RetryableError:
            self._behind_until = time.time_ns() + 2 * self.config.retry_on_failure.max_interval
            raise
        except sqlite3.OperationalError as error:
            raise RetryableError(f"cannot write {FILE}: {error}") from None
        self._behind_until = min(self._behind_until, time.time_ns() + _CATCH_UP)
        return sum(refused)

    def _open_memory(self) -> Memory:
        directory, id = self.context.data_dir, self.context.id
        report = partial(self.context.stats.problem, id)
        try:
            return Memory(directory, id, report)
        except sqlite3.DatabaseError as error:
            if directory is None or not is_damage(error):
                raise
        damaged = set_aside(directory / FILE)
        report(f"its file was damaged, and is set aside as {damaged.name}; notices may repeat")
        return Memory(directory, id, report)

    def _incident_notice(self, report: Report) -> Notice | None:
        """An incident may come to fit `states` after it opened. If its opening was sent, its close always is."""
        record = report.record
        if not record.incident_id:
            return None
        was_opened = self._memory.was_sent(key_of(Occasion.OPENED, record.incident_id))
        if record.incident_transition is Transition.CLOSED:
            # In a cluster, another member may have sent the opening.
            was_opened = was_opened or (self.context.cluster is not None and self.config.matches(report.event))
            is_new = was_opened and not self._memory.was_sent(key_of(Occasion.CLOSED, record.incident_id))
            return notice(Occasion.CLOSED, record.incident_id, report) if is_new else None
        is_new = not was_opened and record.alert and self._is_wanted(report)
        return notice(Occasion.OPENED, record.incident_id, report) if is_new else None

    def _finding_notices(self, events: list[EventRecord]) -> Iterator[Notice]:
        """What `import` finds is in the past, and calls nobody."""
        for event, finding in findings_in(events):
            is_wanted = finding.kind in self.config.findings and not finding.imported and self.config.matches(event)
            if is_wanted and not self._memory.was_sent((each := finding_notice(event, finding)).key):
                yield each

    def _follow_wait(self, report: Report) -> None:
        record = report.record
        run = Run(record.agent, record.run).key
        if record.replaces_run:
            self._memory.cancel(Run(record.replaces_agent, record.replaces_run).key)
        if record.reason not in (Reason.DEPENDENCY, Reason.UNTYPED_WAIT) or not self._is_wanted(report):
            self._memory.cancel(run)
            return
        subject = blake2b(f"{record.dependency_id} {run}".encode(), digest_size=10).hexdigest()
        with suppress(ValueError):
            due = max(parse_time(record.dependency_since) + self.config.wait_after, time.time_ns() + _CATCH_UP)
            self._memory.expect(run, notice(Occasion.WAITING, subject, report), due)

    def _is_wanted(self, report: Report) -> bool:
        return report.record.state in self.config.states and self.config.matches(report.event)

    async def _send_due_waits(self) -> None:
        waits, pause = pauses(self.config.retry_on_failure), _TICK
        while True:
            await asyncio.sleep(pause)
            try:
                while (now := time.time_ns()) >= self._behind_until and (due := self._memory.next_wait(now)):
                    run, wait = due
                    if self._memory.was_sent(wait.key):
                        self._memory.cancel(run)
                    else:
                        await self._send(wait)
                waits, pause = pauses(self.config.retry_on_failure), _TICK
            except (RetryableError, sqlite3.Error) as error:
                self.context.stats.problem(self.context.id, f"{error}; the notice is kept for another try")
                pause = max(next(waits), min(error.after, LONGEST_HINT) if isinstance(error, RetryableError) else 0)

    async def _send(self, notice: Notice) -> bool:
        """False if it was refused for good. Raises `RetryableError`."""
        config, is_taken = self.config, True
        url, headers = config.endpoint.reveal().strip(), plain_headers(config.headers)
        body = convert(notice.body, format_for(url) if config.format is Format.AUTO else config.format)
        try:
            await call("POST", url, headers, body, notice.key, config.timeout)
        except PermanentError as error:
            self.context.stats.problem(self.context.id, f"{error}; the notice is dropped")
            is_taken = False
        self._memory.mark_sent(notice.key, time.time_ns())
        return is_taken
