"""Keeping a processor's bug small: it costs the record, message or stored key that set it off, and nothing else."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from ..model import parcel
from ..model.batch import Batch
from ..model.parcel import Parcel
from ..model.records import Resource, Scope
from ..plugins.components import OverloadedError, Processor, Step
from ..plugins.stats import Stat
from .storage.database import is_storage_failure


def process(processor: Processor[Any], batch: Batch, step: Step) -> None:
    """After a failure the records are tried one by one, as they were before it."""
    original = batch.copy() if processor.safe_to_repeat else _Snapshot(processor, batch, [])
    rejections = len(batch.rejections)
    if _succeeds(processor, processor.process, batch, step):
        return
    batch.clear()
    del batch.rejections[rejections:]
    for single in _singles(original if isinstance(original, Batch) else original.restore().batch):
        # Each gets a resource and a scope of its own, or those would be changed once for each record.
        result = single.copy() if processor.safe_to_repeat else _Snapshot(processor, single, []).restore().batch
        if _succeeds(processor, processor.process, result, step):
            batch.merge(result)
            continue
        for record in single.records():
            batch.drop(record, "failed")
        for raw in single.raw:
            batch.reject(raw, f"`{processor.context.id}` failed on it")
    _share_origins(batch)


def receive(processor: Processor[Any], messages: list[msgspec.Struct], batch: Batch, step: Step) -> None:
    """After a failure the messages are tried one by one."""
    original = None if processor.safe_to_repeat else _Snapshot(processor, Batch(), messages)
    if _adds(processor, batch, step, partial(processor.receive, messages[:])):
        return
    for each in original.restore().messages if original else messages:
        if not _adds(processor, batch, step, partial(processor.receive, [each])):
            processor.context.stats.problem(processor.context.id, "dropped a message on which it failed")


def tick(processor: Processor[Any], batch: Batch, step: Step) -> None:
    """After a failure the keys are tried one by one, and a due one that fails alone is deleted."""
    pages, last_keys = step.pages, dict(step.pages.last_keys)
    if _adds(processor, batch, step, processor.tick):
        return
    if pages.last_keys != last_keys and pages.size > 1:
        pages.last_keys, pages.size = last_keys, 1
        tick(processor, batch, step)
        return
    state, ordinary = step.state, replace(step, closing=False)
    keys = state.due(step.clock if processor.uses_clock else step.now)
    times = [state.reschedule(key, None) for key in keys]
    for key, due in zip(keys, times, strict=True):
        state.reschedule(key, due)
        if not _adds(processor, batch, ordinary, processor.tick):
            state.delete(key)
            state.save()
            processor.context.stats.problem(processor.context.id, "deleted a stored entry on which it failed")


def finish(processor: Processor[Any], result: object, batch: Batch, step: Step) -> None:
    _adds(processor, batch, step, partial(processor.finish, result))


def warm_up(processor: Processor[Any]) -> None:
    try:
        with processor.exclusive:
            processor.warm_up()
    except Exception as error:
        processor.context.stats.fault(processor.context.id, error)


def count_drops(processor: Processor[Any], batch: Batch) -> None:
    """Take out what a processor has dropped."""
    if not batch.drops:
        return
    dropped = Counter[tuple[str, str]]()
    for record, reason in batch.sweep():
        dropped[record.signal, reason] += record.count
    for (signal, reason), count in dropped.items():
        processor.context.stats.count(Stat.DROPPED, count, component=processor.context.id, signal=signal, reason=reason)


class _Snapshot:
    """A way back to what a processor is about to be handed. The wire form is the cheapest full copy."""

    def __init__(self, processor: Processor[Any], batch: Batch, messages: list[msgspec.Struct]) -> None:
        self._types = processor.messages
        self._data = parcel.encode(Parcel("", "", batch, messages))
        self._raw = [each.copy(each.notes) for each in batch.raw]

    def restore(self) -> Parcel:
        copy = parcel.decode(self._data, lambda _pipeline, _id: self._types)
        copy.batch.raw = self._raw
        return copy


def _adds(processor: Processor[Any], batch: Batch, step: Step, call: Callable[[Batch, Step], None]) -> bool:
    added = Batch()
    if succeeded := _succeeds(processor, call, added, step):
        batch.merge(added)
    return succeeded


def _succeeds(processor: Processor[Any], call: Callable[[Batch, Step], None], batch: Batch, step: Step) -> bool:
    """A failed call leaves no trace in the state, jobs or messages. A failing disk is not the processor's fault."""
    jobs, sent = len(step.jobs), len(step.sent)
    try:
        with processor.exclusive:
            if processor.remembers:
                with step.state.attempt():
                    call(batch, step)
            else:
                call(batch, step)
    except Exception as error:
        if is_storage_failure(error) or (step.may_refuse and isinstance(error, OverloadedError)):
            raise
        del step.jobs[jobs:], step.sent[sent:]
        processor.context.stats.fault(processor.context.id, error)
        return False
    return True


def _singles(batch: Batch) -> list[Batch]:
    """Each record with the observations of it, in the order of the observations."""
    singles: dict[int, Batch] = {}
    for observation in batch.observations:
        singles.setdefault(id(observation.record), Batch()).observations.append(observation)
    for record in batch.records():
        record.dropped = False
        singles.setdefault(id(record), Batch()).add(record)
    return [*singles.values(), *(Batch(raw=[raw]) for raw in batch.raw)]


def _share_origins(batch: Batch) -> None:
    """Records whose resources and scopes came out equal share them again."""
    resources: dict[tuple[bytes, str], Resource] = {}
    scopes: dict[tuple[bytes, str], Scope] = {}
    for record in batch.records():
        resource, scope = record.resource, record.scope
        record.resource = resources.setdefault((resource.message.SerializeToString(), resource.schema_url), resource)
        record.scope = scopes.setdefault((scope.message.SerializeToString(), scope.schema_url), scope)
