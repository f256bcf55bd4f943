"""What a running collector tells `agentcol doctor` of itself."""

import asyncio
from importlib.metadata import version
from typing import Any

import msgspec

from ...delivery.errors import backend_words
from ...plugins.components import Context, Exporter, PermanentError, RetryableError
from ...plugins.stats import Stat, Stats

PROBE_SECONDS = 10


class Backend(msgspec.Struct):
    """Its times, like the others here, are seconds since the epoch."""

    id: str
    address: str
    queued: int
    sent: float | None
    failure: str
    """Why data does not reach it now. Empty if it does."""


class Status(msgspec.Struct):
    release: str
    sources: dict[str, float]
    """When each runtime last sent."""
    backends: list[Backend]
    version: int = 1


async def status_of(context: Context, *, in_detail: bool) -> Status:
    """Without detail it names no address and quotes no backend, which are not a remote sender's to know."""
    backends = await asyncio.gather(*(_backend(each, context.stats) for each in context.exporters.values()))
    if not in_detail:
        for backend in backends:
            backend.address, backend.failure = "", backend.failure and "it fails; see the collector's log"
    sources = {reading.labels["source"]: reading.changed for reading in context.stats.readings(Stat.RECOGNIZED)}
    return Status(version("agentcol"), sources, backends)


async def _backend(exporter: Exporter[Any], stats: Stats) -> Backend:
    id = exporter.context.id
    queued = int(stats.total(Stat.QUEUE_SIZE, exporter=id))
    sent = _last(stats, Stat.SENT, exporter=id)
    failure = await _probe(exporter)
    failed = max(_last(stats, Stat.RETRIES, exporter=id), _last(stats, Stat.DROPPED, component=id, reason="rejected"))
    if not failure and failed > sent:
        problems = [problem for problem in stats.problems() if problem.component == id]
        failure = max(problems, key=lambda problem: problem.time).message if problems else "its last request failed"
    return Backend(id, "; ".join(exporter.describe()), queued, sent or None, failure)


async def _probe(exporter: Exporter[Any]) -> str:
    try:
        await asyncio.wait_for(exporter.probe(), PROBE_SECONDS)
    except TimeoutError:
        return f"it gave no answer within {PROBE_SECONDS} seconds"
    except (RetryableError, PermanentError) as error:
        return "; ".join(filter(None, (str(error), backend_words(error))))
    return ""


def _last(stats: Stats, stat: Stat, **labels: str) -> float:
    readings = stats.readings(stat)
    return max((each.changed for each in readings if each.value and labels.items() <= each.labels.items()), default=0)
