"""What is remembered of one run: what has been reported, who approved what, and the findings that wait."""

import msgspec
from msgspec.structs import replace

from ...collector.agents.facts import Run
from ...collector.agents.findings import Approval, Finding, FindingKind
from ...collector.agents.hashing import Key
from ...collector.model.times import DAY, HOUR, SECOND

MOST_FINDINGS = 1000
_MOST_ANSWERS = 64
_MEMORY = 7 * DAY
# Claude Code's hooks say nothing of the user or the team. Its telemetry does, and leaves every five seconds.
_WAIT_FOR_WHO = 10 * SECOND
_WAIT_FOR_ANSWER = HOUR
LONGEST_WAIT = max(_WAIT_FOR_WHO, _WAIT_FOR_ANSWER)
_BY_THE_USER = "user"


class Sighting(msgspec.Struct, omit_defaults=True):
    """A note, with what its record says of the call."""

    finding: Finding
    subject: str
    time: int
    resource: bytes
    trace_id: bytes
    span_id: bytes
    call_keys: tuple[Key, ...] = ()
    lacks_who: bool = False
    deadline: int = 0

    @property
    def identity(self) -> str:
        """The same for its repeats. A call that was stopped does not hide one that then ran."""
        if self.finding.kind is FindingKind.SECRET:
            return self.subject
        has_run = self.finding.approval in (Approval.APPROVED, Approval.NONE)
        return self.subject if has_run else f"{self.subject} {self.finding.approval}"

    @property
    def is_request(self) -> bool:
        return self.finding.approval == Approval.UNANSWERED


class RunFindings(msgspec.Struct, omit_defaults=True):
    run: Run
    reported: set[str] = set()
    waiting: list[Sighting] = []
    answered: list[Key] = []
    """The keys of the latest calls that a person was asked about."""
    who: dict[str, str] = {}
    """Fields of a finding, as the latest record that knew them had them."""
    resource: bytes = b""
    expires: int = 0

    @property
    def due(self) -> int:
        return min((each.deadline for each in self.waiting), default=self.expires)

    def touch(self, now: int) -> None:
        self.expires = now + _MEMORY

    def note_answer(self, keys: tuple[Key, ...]) -> None:
        self.answered = [*self.answered, *keys][-_MOST_ANSWERS:]

    def note_denial(self, tool: str, call: str, keys: tuple[Key, ...], now: int) -> None:
        """Without content, a denied call is known only by the request for it, which names its tool alone."""
        requests = [each for each in self.waiting if each.is_request and each.finding.tool == tool]
        for each in requests:
            if each.time == requests[-1].time:
                approver = _BY_THE_USER if self._was_answered(keys) else ""
                each.finding = replace(each.finding, approval=Approval.DENIED, approver=approver, call=call)
                each.deadline = now + _WAIT_FOR_WHO

    def note_who(self, who: dict[str, str], resource: bytes) -> None:
        self.who, self.resource = who, resource

    def add(self, new: Sighting, now: int) -> bool:
        """False if the run has too many."""
        if new.finding.kind is FindingKind.ACTION and not new.is_request:
            self._settle(new)
        if new.identity in self.reported or any(each.identity == new.identity for each in self.waiting):
            return True
        if len(self.reported) + len(self.waiting) >= MOST_FINDINGS:
            return False
        new.deadline = now + (_WAIT_FOR_ANSWER if new.is_request else _WAIT_FOR_WHO if new.lacks_who else 0)
        self.waiting.append(new)
        return True

    def merge(self, former: "RunFindings", now: int) -> None:
        """Take over what was known of this run under an earlier name."""
        self.reported |= former.reported
        if not self.who:
            self.note_who(former.who, former.resource)
        self.note_answer(tuple(former.answered))
        for each in former.waiting:
            self.add(each, now)

    def release(self, now: int, *, closing: bool) -> list[Sighting]:
        for each in self.waiting if self.who else ():
            known = {field: getattr(each.finding, field) or value for field, value in self.who.items()}
            each.finding = replace(each.finding, **known)
            each.resource = self.resource if each.lacks_who else each.resource
            each.deadline = each.deadline if each.is_request else now
        ready = [each for each in self.waiting if closing or each.deadline <= now]
        self.waiting = [each for each in self.waiting if not (closing or each.deadline <= now)]
        new = [each for each in ready if each.identity not in self.reported]
        self.reported.update(each.identity for each in new)
        return new

    def _settle(self, call: Sighting) -> None:
        """A call that runs after a request for it was approved, even if no record says so."""
        others = [each for each in self.waiting if not (each.is_request and each.subject == call.subject)]
        was_asked = len(others) < len(self.waiting) or self._was_answered(call.call_keys)
        self.waiting = others
        if was_asked:
            approval = Approval.DENIED if call.finding.approval == Approval.DENIED else Approval.APPROVED
            call.finding = replace(call.finding, approval=approval, approver=_BY_THE_USER)

    def _was_answered(self, keys: tuple[Key, ...]) -> bool:
        return any(key in self.answered for key in keys)
