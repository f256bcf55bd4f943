"""Keeping a processor's bug small: it costs the record or the stored key that set it off, and nothing else."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..model.batch import Batch
from ..plugins.components import Processor, Step
from .storage.database import is_storage_failure


def process(processor: Processor[Any], batch: Batch, step: Step) -> None:
    before = Batch()
    _merge(before, batch)
    if _succeeds(processor, step, lambda: processor.process(batch, step)):
        return
    for name in ("spans", "events", "metrics", "raw", "observations", "drops"):
        setattr(batch, name, [])
    batch.rejections[:] = before.rejections
    for single in _singles(before):
        result = Batch()
        _merge(result, single)
        if _succeeds(processor, step, lambda result=result: processor.process(result, step)):
            _merge(batch, result)
            continue
        for record in single.records():
            batch.drop(record, "failed")
        for raw in single.raw:
            batch.reject(raw, f"`{processor.context.id}` failed on it")


def tick(processor: Processor[Any], batch: Batch, step: Step) -> None:
    """After a failure the due keys are tried one by one, and one that fails alone is deleted."""
    if _adds(processor, batch, step, processor.tick):
        return
    state, ordinary = step.state, replace(step, closing=False)
    keys = state.due(step.now)
    times = [state.reschedule(key, None) for key in keys]
    for key, due in zip(keys, times, strict=True):
        state.reschedule(key, due)
        if not _adds(processor, batch, ordinary, processor.tick):
            state.delete(key)
            state.save()
            processor.context.stats.problem(processor.context.id, "deleted a stored entry on which it failed")


def finish(processor: Processor[Any], result: object, batch: Batch, step: Step) -> None:
    _adds(processor, batch, step, lambda added, step: processor.finish(result, added, step))


def _adds(processor: Processor[Any], batch: Batch, step: Step, call: Callable[[Batch, Step], None]) -> bool:
    added = Batch()
    if succeeded := _succeeds(processor, step, lambda: call(added, step)):
        _merge(batch, added)
    return succeeded


def _succeeds(processor: Processor[Any], step: Step, call: Callable[[], None]) -> bool:
    """A failed call leaves no trace in the state or the jobs. A failing disk is not the processor's fault."""
    jobs = len(step.jobs)
    try:
        if processor.remembers:
            with step.state.attempt():
                call()
        else:
            call()
    except Exception as error:
        if is_storage_failure(error):
            raise
        del step.jobs[jobs:]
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


def _merge(batch: Batch, other: Batch) -> None:
    batch.extend(other)
    batch.observations += other.observations
    batch.drops += other.drops
