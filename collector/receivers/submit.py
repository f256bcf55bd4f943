"""Handing a batch to the pipelines, and reporting what was rejected of it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

from ..model.batch import Batch, Rejection
from ..plugins.components import Context, Intake
from ..plugins.stats import Stat

_POSITION = re.compile(r"\[\d+\]| at column \d+")


@dataclass(frozen=True, slots=True)
class Outcome:
    sent: int
    rejections: list[Rejection]

    @property
    def rejected(self) -> int:
        return sum(rejection.count for rejection in self.rejections)

    @property
    def accepted(self) -> int:
        return max(self.sent - self.rejected, 0)


async def submit(
    batch: Batch, intake: Intake, context: Context, checkpoint: Mapping[str, bytes | None] | None = None, file: str = ""
) -> Outcome:
    """Raises `OverloadedError`."""
    # Processors change the batch in place, so it is counted first.
    sent = _items(batch)
    if batch or checkpoint:
        await intake.accept(batch, checkpoint)
    return _report(sent, batch.rejections, context, file)


async def submit_slices(slices: Iterator[Batch], intake: Intake, context: Context) -> Outcome:
    """Like `submit`, for a large request. Also raises what `slices` does."""
    sent, rejections = 0, list[Rejection]()

    def counted(batch: Batch) -> Batch:
        nonlocal sent
        sent += _items(batch)
        rejections.extend(batch.rejections)
        return batch

    rejections += await intake.accept_slices(map(counted, slices))
    return _report(sent, rejections, context, "")


def _items(batch: Batch) -> int:
    return batch.count() - len(batch.metrics) + sum(each.count for each in chain(batch.metrics, batch.rejections))


def _report(sent: int, rejections: list[Rejection], context: Context, file: str) -> Outcome:
    outcome = Outcome(sent, sorted(rejections, key=lambda rejection: rejection.line))
    if outcome.rejections:
        context.stats.count(Stat.REFUSED, outcome.rejected, receiver=context.id, reason="invalid_record")
        origin = f" of {file}" if file else ""
        context.stats.problem(
            context.id, f"rejected a record{origin}: {without_position(outcome.rejections[0].reason)}"
        )
    return outcome


def without_position(reason: str) -> str:
    """So that one fault is one problem in the log, wherever in a request it comes."""
    return _POSITION.sub("", re.sub(r"^line \d+: ", "", reason))
