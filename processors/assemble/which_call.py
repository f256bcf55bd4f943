"""Finds the call that a piece belongs to.

Some providers use a tool call's id again. One account tells of a call once, so its second telling is of a second call.
That holds only for a record that can be told from a copy of itself.
"""

from typing import TypeAlias

from ...collector.agents.facts import Fact, Kind, Role
from ...collector.agents.hashing import Key
from ...collector.model.records import EventRecord, SpanRecord
from .thread import Call, append_hash
from .work import Work

_Account: TypeAlias = tuple[Role, int]

# A piece without a key follows its call closely.
_NEARBY = 64


def find(work: Work, record: SpanRecord | EventRecord, fact: Fact) -> list[Call] | None:
    """The open calls that the piece makes one, oldest first. None if its call has gone on already."""
    if fact.by_order:
        return _by_order(work, fact)
    is_distinct = isinstance(record, SpanRecord) or record.facts[0].id is not None
    account = _account(fact) if is_distinct and fact.kind is not Kind.MODEL else None
    if fact.role is not Role.IS and _is_late(work, fact, account):
        return None
    found: list[Call] = []
    heard: set[_Account] = {account} if account else set()
    for call in _candidates(work, fact):
        accounts = () if fact.kind is Kind.MODEL else [_account(piece.fact) for piece in call.pieces]
        if heard.isdisjoint(accounts):
            heard.update(accounts)
            found.append(call)
    return found


def is_finished(work: Work, kind: Kind, key: Key) -> bool:
    return work.hasher.key(kind, key) in work.thread.finished


def note_finished(work: Work, call: Call) -> None:
    facts = [piece.fact for piece in call.pieces if not piece.fact.by_order]
    for key in dict.fromkeys(key for fact in facts for key in fact.keys):
        append_hash(work.thread.finished, work.hasher.key(call.kind, key))
    if call.kind is not Kind.MODEL:
        for fact in facts:
            if fact.keys and fact.role is not Role.IS:
                append_hash(work.thread.finished, work.hasher.key(call.kind, fact.keys[0], _account(fact)))


def _account(fact: Fact) -> _Account:
    return fact.role, int(fact.brings)


def _is_late(work: Work, fact: Fact, account: _Account | None) -> bool:
    """Whether a call with its key has gone on that its account has yet to tell of."""
    finished = work.thread.finished
    calls = max((finished.count(work.hasher.key(fact.kind, key)) for key in fact.keys), default=0)
    if not calls or account is None:
        return calls > 0
    telling = work.hasher.key(fact.kind, fact.keys[0], account)
    if finished.count(telling) >= calls:
        return False
    append_hash(finished, telling)
    return True


def _candidates(work: Work, fact: Fact) -> list[Call]:
    calls = work.calls.with_keys(fact.kind, fact.keys)
    return [call for call in calls if not call.has_span] if fact.role is Role.IS else calls


def _by_order(work: Work, fact: Fact) -> list[Call]:
    brings = int(fact.brings)  # Flags are slow to combine.
    if fact.keys:
        calls = _candidates(work, fact)
    else:
        calls = [call for call in work.thread.calls[-_NEARBY:] if call.kind is fact.kind] if brings else []
    lacking = [
        call
        for call in calls
        if not any(int(piece.fact.brings) & brings for piece in call.pieces)
        and not (fact.announces and call.is_complete)
    ]
    # Where their arguments do not pair spans with reports, their order does.
    counterparts = [call for call in lacking if _is_counterpart(call, fact)]
    alike = [call for call in counterparts if call.pieces[0].fact.arguments == fact.arguments]
    return alike[:1] or counterparts[:1] or lacking[-1:]


def _is_counterpart(call: Call, fact: Fact) -> bool:
    roles = {fact.role, *(piece.fact.role for piece in call.pieces)}
    return bool(fact.keys) and roles == {Role.IS, Role.BUILDS}
