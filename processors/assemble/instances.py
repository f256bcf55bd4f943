"""One instance of an agent may report in many threads and under several names. Its key makes them one run."""

from enum import IntEnum

import msgspec

from ...collector.agents import names
from ...collector.agents.facts import Fact, Kind, Run
from ...collector.agents.hashing import Key
from ...collector.model.records import Record
from ...collector.model.times import DAY
from .thread import Stored
from .work import Work

_PREFIX = "instance/"
_TURNS_KEPT = 32


class _Rank(IntEnum):
    """How well a record knows the run. A better name replaces a worse one."""

    PROVISIONAL = 0
    PROVISIONAL_WITH_CONVERSATION = 1
    AGENT = 2
    GIVEN = 3


class _Instance(Stored):
    run: Run | None = None
    rank: _Rank = _Rank.PROVISIONAL
    subagent: bool = False
    turns: tuple[Fact, ...] = ()
    """The latest that came as spans."""


def key_of(work: Work, fact: Fact) -> Key | None:
    return fact.instance or work.thread.instance


def adopt(work: Work, key: Key, record: Record, fact: Fact, run: Run) -> tuple[Run, Run | None, bool]:
    """The instance's run, given what this record calls it; the run that it replaces; whether it is a subagent."""
    instance, rank = _load(work, key), _rank(record, fact, run)
    former = instance.run if instance.rank < rank else None
    if former is not None and rank is _Rank.AGENT:
        run = msgspec.structs.replace(former, agent=run.agent)
    if instance.run is None or rank > instance.rank or rank is _Rank.GIVEN:
        instance.run, instance.rank = run, rank
    instance.subagent |= fact.subagent
    _store(work, key, instance)
    return instance.run, former, instance.subagent


def note_turn(work: Work, fact: Fact) -> None:
    if key := key_of(work, fact):
        instance = _load(work, key)
        turn = Fact(Kind.TURN, fact.time, fact.start, failed=fact.failed, inferred=fact.inferred)
        instance.turns = (*instance.turns, turn)[-_TURNS_KEPT:]
        _store(work, key, instance)


def real_turn(work: Work, built: Fact) -> Fact | None:
    """The runtime's own span of a turn that its events told of. They share no id, so their times must tell."""
    if built.instance is None or built.aside:
        return None
    turns = reversed(_load(work, built.instance).turns)
    return next((real for real in turns if real.start <= built.time and built.start <= real.time), None)


def _rank(record: Record, fact: Fact, run: Run) -> _Rank:
    if names.RUN_ID in record.attributes:
        return _Rank.GIVEN
    if fact.provisional_name or fact.kind is Kind.CONTACT:
        return _Rank.PROVISIONAL_WITH_CONVERSATION if run.conversation else _Rank.PROVISIONAL
    return _Rank.GIVEN if run.conversation else _Rank.AGENT


def _load(work: Work, key: Key) -> _Instance:
    return work.state.get(_PREFIX + key.hex(), _Instance) or _Instance()


def _store(work: Work, key: Key, instance: _Instance) -> None:
    work.state.put(_PREFIX + key.hex(), instance, due=work.now + DAY)
