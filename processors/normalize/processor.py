"""Hands each record to the adapter that knows it."""

from ...collector.agents import names
from ...collector.agents.facts import Fact, Kind
from ...collector.agents.stamps import stamp_record
from ...collector.model.batch import Batch
from ...collector.model.records import RESOURCE_PARAMETER, MetricRecord, RawRecord, Record, SpanRecord
from ...collector.plugins.components import Context, Processor, Step
from ...collector.plugins.registry import Group, available
from ...collector.plugins.stats import Stat
from .adapter import Adapter, Arrival, BadRecordError
from .adapters.langchain import take_interrupt
from .adapters.normalized import Normalized
from .config import NormalizeConfig
from .cost.pricing import Pricing
from .dispatch import Dispatch
from .not_understood import OTHERS, NotUnderstood, is_name_of_software, may_be_an_agents

# What another agentcol wrote stands under the runtime's resource, and is not the runtime's.
_OWN_SCOPES = ("agentcol.findings", "agentcol.health", "agentcol.metrics")
_FORWARDED = f"{Normalized.name}/{Normalized.version}"
_MOST_LABELS = 100
_UNKNOWN_FORMAT = "neither OTLP nor an event that agentcol knows; a plain event is an object with `type` and `agent`"


class Normalize(Processor[NormalizeConfig]):
    """Rewrites each runtime's telemetry in the GenAI semantic conventions."""

    Config = NormalizeConfig
    safe_to_repeat = True
    thread_safe = True

    def __init__(self, config: NormalizeConfig, context: Context) -> None:
        super().__init__(config, context)
        classes: list[type[Adapter]] = [point.load() for _, point in sorted(available(Group.ADAPTERS).items())]
        adapters = [adapter for each in classes for adapter in each.instances(config, context.hasher)]
        self._adapters = sorted(adapters, key=lambda adapter: -adapter.priority)
        self._labels = {adapter.name for adapter in adapters}
        self._dispatch = Dispatch(self._adapters)
        self._readers = [adapter for adapter in self._adapters if adapter.reads_lines and _can_read(adapter)]
        self._with_plumbing = [each for each in adapters if type(each).is_plumbing is not Adapter.is_plumbing]
        self._not_understood = NotUnderstood(context.id, context.stats)
        self._pricing = Pricing(config.prices)

    def process(self, batch: Batch, step: Step) -> None:
        arrival = Arrival(batch)
        for record in list(batch.records()):
            if record.scope.name not in _OWN_SCOPES:
                self._normalize(record, arrival)
        if batch.raw:
            self._read_all(arrival)
        if batch.spans:
            self._arrange(arrival)
        if arrival.not_understood:
            self._not_understood.count(arrival.not_understood)
        self._count(batch)

    def _normalize(self, record: Record, arrival: Arrival) -> None:
        arrival.original = None
        adapter = self._adapters[0]
        try:
            for adapter in self._dispatch.adapters_for(record, arrival):
                if adapter.recognizes(record):
                    arrival.original = record.message.SerializePartialToString()
                    wait = take_interrupt(record) if isinstance(record, SpanRecord) else None
                    adapter.normalize(record, arrival)
                    self._finish(record, adapter)
                    if wait:
                        record.facts.append(wait)
                    return
            if may_be_an_agents(record) and not any(each.is_plumbing(record) for each in self._with_plumbing):
                arrival.not_understood.append(record)
        except BadRecordError as error:
            arrival.batch.reject(record, str(error))
        except Exception as error:
            self._report(adapter, error)
            if arrival.original is not None:
                record.restore(arrival.original)
                record.source = ""

    def _read_all(self, arrival: Arrival) -> None:
        batch = arrival.batch
        sent_as_otlp = len(batch.spans)
        for raw in batch.raw:
            self._read(raw, arrival)
        batch.raw.clear()
        for span in batch.spans[sent_as_otlp:]:
            # Cloudflare's streaming tail carries other runtimes' spans too (flue/workerd-content).
            if not span.source and names.OPERATION in span.attributes:
                self._normalize(span, arrival)

    def _read(self, raw: RawRecord, arrival: Arrival) -> None:
        adapter = self._adapters[0]
        try:
            for adapter in self._readers:
                records = adapter.read(raw, arrival)
                if records is not None:
                    for record in records:
                        self._finish(record, adapter)
                        if raw.parameters:
                            _name_from_url(record, raw)
                        if raw.stamp:
                            stamp_record(record, raw.stamp)
                        arrival.batch.add(record)
                    return
            arrival.batch.reject(raw, _UNKNOWN_FORMAT)
        except BadRecordError as error:
            arrival.batch.reject(raw, str(error))
        except Exception as error:
            self._report(adapter, error)
            arrival.batch.reject(raw, f"the {adapter.name} adapter could not read it")

    def _arrange(self, arrival: Arrival) -> None:
        sources = {span.source for span in arrival.batch.spans}
        for adapter in [adapter for adapter in self._adapters if adapter.source in sources]:
            try:
                adapter.arrange(arrival)
            except Exception as error:
                self._report(adapter, error)

    def _finish(self, record: Record, adapter: Adapter) -> None:
        record.source = record.source or adapter.source
        for fact in record.facts:
            if fact.kind is Kind.MODEL:
                self._pricing.add_cost(record)
                break
            if fact.kind is Kind.TURN and not fact.forwarded:
                self._pricing.add_total_cost(record)
        if isinstance(record, MetricRecord):
            return
        if names.SOURCE not in (attributes := record.attributes):
            attributes[names.SOURCE] = record.source
        if not record.facts:
            record.facts.append(Fact(Kind.CONTACT, record.time))

    def _count(self, batch: Batch) -> None:
        counts: dict[str, int] = {}
        for record in batch.records():
            source = record.source
            if source == _FORWARDED:  # It counts for the runtime that first sent it, which is the name a user knows.
                source = record.attributes.text(names.SOURCE) or source
            counts[source] = counts.get(source, 0) + 1
        for source, count in counts.items():
            if source:
                self.context.stats.count(Stat.RECOGNIZED, count, source=self._label(source.partition("/")[0]))

    def _label(self, runtime: str) -> str:
        """An imported or forwarded record's runtime is whatever its sender says, unredacted, and its counter stays."""
        if runtime not in self._labels and len(self._labels) < _MOST_LABELS and is_name_of_software(runtime):
            self._labels.add(runtime)
        return runtime if runtime in self._labels else OTHERS

    def _report(self, adapter: Adapter, error: Exception) -> None:
        self.context.stats.count(Stat.ADAPTER_FAILURES, source=adapter.name)
        self.context.stats.fault(f"{self.context.id}: the {adapter.name} adapter", error)


def _can_read(adapter: Adapter) -> bool:
    return type(adapter).read is not Adapter.read


def _name_from_url(record: Record, raw: RawRecord) -> None:
    """The URL names what a sender cannot name in its body."""
    record.attributes.fill({names.AGENT_NAME: raw.parameters.get("agent"), names.RUN_ID: raw.parameters.get("run")})
    for key, value in raw.parameters.items():
        if key.startswith(RESOURCE_PARAMETER):
            record.resource.attributes.fill({key.removeprefix(RESOURCE_PARAMETER): value})
