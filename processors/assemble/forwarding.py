"""Lets `health` run on a second agentcol.

The spans that leave `assemble` do not show all that `health` needs: a wait, a turn that was only guessed, a run's
former name. So a pipeline without `health` writes each observation onto its record, and the next one reads it back.
"""

from collections.abc import Iterable

import msgspec

from ...collector.agents import names
from ...collector.agents.facts import Fact, Run
from ...collector.model.batch import Observation
from ...collector.model.records import SpanOrEvent
from .messages import Frozen

_VERSION = 1


class _Line(Frozen, frozen=True):
    """The attribute is JSON Lines, since a held record may be observed again later."""

    version: int
    fact: Fact
    run: Run
    replaces: Run | None = None
    held: bool = False


_DECODER = msgspec.json.Decoder(_Line)


def write(observations: Iterable[Observation]) -> None:
    for each in observations:
        line = msgspec.json.encode(_Line(_VERSION, each.fact, each.run, each.replaces, each.held)).decode()
        attributes = each.record.attributes
        attributes[names.OBSERVATIONS] = f"{attributes.text(names.OBSERVATIONS)}{line}\n"


def take(record: SpanOrEvent) -> list[Observation]:
    """Remove a record's observations and return them. None are returned of text that this release cannot read."""
    text = record.attributes.pop(names.OBSERVATIONS)
    try:
        lines = _DECODER.decode_lines(text) if isinstance(text, str) else []
    except msgspec.MsgspecError:
        return []
    return [Observation(e.fact, e.run, record, e.replaces, e.held) for e in lines if e.version == _VERSION]
