"""What a collector says of itself when it starts and when it stops."""

from collections.abc import Sequence
from typing import Any

from ..delivery.dispatch import Undelivered
from ..model.records import Payload, Signal
from ..plugins.components import Processor
from ..plugins.stats import Stat, Stats
from ..runtime.running import Collector
from .terminal import plural

_PAYLOADS = {Payload.MESSAGES: "messages", Payload.TOOLS: "tool arguments and results", Payload.REASONING: "reasoning"}


def opening(collector: Collector) -> list[str]:
    """Where it listens, where data goes, and whether content goes too."""
    rows = [("Listening", line) for receiver in collector.receivers.values() for line in receiver.describe()]
    for id, exporter in collector.exporters.items():
        signals = exporter.config.signals
        only = "" if set(signals) == set(Signal) else f", {' and '.join(signals)} only"
        rows += [("Sending", f"{line} ({id}{only})") for line in exporter.describe() or ["to its destination"]]
    contents = {route.name: _content(route.processors) for route in collector.routes}
    if len(set(contents.values())) == 1:
        rows.append(("Content", contents.popitem()[1]))
    else:
        rows += [("Content", f"{content} (pipeline {name})") for name, content in contents.items()]
    others = (*collector.extensions.values(), collector.own_metrics)
    rows += [("Also", line) for service in others for line in service.describe()]
    if collector.member:
        rows.append(("Cluster", collector.member.describe()))
    rows.append(("State", str(collector.configuration.data_dir)))
    rows += [("Queued", f"{items} items for {id}, from before") for id, items in collector.undelivered().queued.items()]
    return [f"{label + ':':<11}{text}" for label, text in rows]


def closing(undelivered: Undelivered, *, ephemeral: bool) -> list[str]:
    fate = "were not delivered" if ephemeral else "wait on disk for the next start"
    return [
        *(f"{id}: {items} items {fate}" for id, items in undelivered.queued.items()),
        *(f"{id}: {items} items were dropped" for id, items in undelivered.dropped.items()),
        *(["what the processors hold could not be queued"] if undelivered.held else []),
    ]


def not_understood(stats: Stats) -> list[str]:
    readings = sorted(stats.readings(Stat.NOT_UNDERSTOOD), key=lambda reading: -reading.value)
    nouns = {Signal.TRACES.value: "span", Signal.LOGS.value: "event"}
    counts = [f"{plural(int(each.value), nouns[each.labels['signal']])} of {each.labels['scope']}" for each in readings]
    advice = "If they are an agent's calls, a mapping can read them: see docs/own-runtime.md."
    return [f"Not understood: {', '.join(counts)}. {advice}"] if counts else []


def _content(processors: Sequence[Processor[Any]]) -> str:
    if not any(processor.redacts for processor in processors):
        return "all that arrives is stored and sent, NOT redacted"
    withheld = {payload for processor in processors for payload in processor.withheld()}
    sent = [name for payload, name in _PAYLOADS.items() if payload not in withheld]
    if not sent:
        return "is dropped; only redacted metadata is sent"
    dropped = [name for payload, name in _PAYLOADS.items() if payload in withheld]
    return f"sent after redaction: {', '.join(sent)}" + (f"; dropped: {', '.join(dropped)}" if dropped else "")
