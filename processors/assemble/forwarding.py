"""Lets `health` run on a second agentcol.

The spans that leave `assemble` do not show all that `health` needs: a wait, a turn that was only guessed, a run's
former name. So a pipeline without `health` writes each observation onto its record, and the next one reads it back.

An empty attribute means that the record has been judged already, as `exec --check` does before it passes a run on.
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


def take(record: SpanOrEvent) -> list[Observation] | None:
    """Remove a record's observations and return them. None if they are missing, or this release cannot read them."""
    text = record.attributes.pop(names.OBSERVATIONS)
    if not isinstance(text, str):
        return None
    try:
        lines = _DECODER.decode_lines(text)
    except msgspec.MsgspecError:
        return None
    readable = [Observation(e.fact, e.run, record, e.replaces, e.held) for e in lines if e.version == _VERSION]
    return None if lines and not readable else readable
