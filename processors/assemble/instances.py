"""One instance of an agent may report in many groups, and under several names. Here they become one run.

Cloudflare's events name a Durable Object by its class, and its spans, each invocation a trace, by its agent
(`cloudflare-agents/think-tools.tail`). Each of those groups sends its reports to the instance's key.
"""

from enum import IntEnum

from msgspec.structs import replace

from ...collector.agents import names
from ...collector.agents.facts import Fact, Run
from ...collector.agents.hashing import Key
from ...collector.model.batch import Observation
from ...collector.model.records import SpanOrEvent
from ...collector.model.times import DAY
from ...collector.plugins.state import State
from .group import Stored
from .messages import Frozen, TurnSpan

INSTANCES = "instance/"
_TURNS_KEPT = 32


class Rank(IntEnum):
    """How well a record knows the run. A better name replaces a worse one."""

    PROVISIONAL = 0
    PROVISIONAL_WITH_CONVERSATION = 1
    AGENT = 2
    GIVEN = 3


class Instance(Stored):
    run: Run | None = None
    rank: Rank = Rank.PROVISIONAL
    subagent: bool = False
    turns: tuple[TurnSpan, ...] = ()
    """The latest that came as spans."""


class InstanceReport(Frozen, frozen=True, gc=True):
    """Facts of one record, whose run the instance is to name."""

    instance: Key
    facts: list[Fact]
    record: SpanOrEvent
    run: Run
    """As the record has it."""
    rank: Rank
    subagent: bool = False
    """The whole instance is a subagent."""
    replaces: Run | None = None
    held: bool = False
    is_call_or_turn: bool = False
    turn: TurnSpan | None = None


def rank_of(record: SpanOrEvent, run: Run, *, provisional: bool) -> Rank:
    if names.RUN_ID in record.attributes:
        return Rank.GIVEN
    if provisional:
        return Rank.PROVISIONAL_WITH_CONVERSATION if run.conversation else Rank.PROVISIONAL
    return Rank.GIVEN if run.conversation else Rank.AGENT


def observe(report: InstanceReport, state: State, now: int) -> list[Observation]:
    key = INSTANCES + report.instance.hex()
    instance = state.get(key, Instance) or Instance()
    run, former = report.run, instance.run if instance.rank < report.rank else None
    if former is not None and report.rank is Rank.AGENT:
        run = replace(former, agent=run.agent)
    if instance.run is None or report.rank > instance.rank or report.rank is Rank.GIVEN:
        instance.run, instance.rank = run, report.rank
    instance.subagent |= report.subagent
    if report.turn is not None:
        instance.turns = (*instance.turns, report.turn)[-_TURNS_KEPT:]
    state.put(key, instance, due=now + DAY)

    run, former = instance.run, former or report.replaces
    is_another_agent = run.agent != report.record.attributes.text(names.AGENT_NAME)
    subagent = is_another_agent if report.is_call_or_turn else instance.subagent
    facts = [replace(fact, subagent=True) for fact in report.facts] if subagent else report.facts
    return observations_of(facts, run, report.record, former, held=report.held)


def observations_of(
    facts: list[Fact], run: Run, record: SpanOrEvent, former: Run | None, *, held: bool
) -> list[Observation]:
    observations = [Observation(fact, run, record, None, held) for fact in facts]
    if observations and former is not None and former.key != run.key:
        observations[0].replaces = former
    return observations


def span_of_turn(state: State, instance: Key, start: int, end: int) -> TurnSpan | None:
    """An instance's own span of a turn that its events report. They share no id, so their times must tell."""
    known = state.get(INSTANCES + instance.hex(), Instance)
    turns = reversed(known.turns) if known else ()
    return next((turn for turn in turns if turn.start <= end and start <= turn.end), None)
