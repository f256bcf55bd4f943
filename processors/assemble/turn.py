"""The life of one turn that events report: a state machine, with all its transitions in `_TRANSITIONS`.

While a turn is in one of the first three phases, it needs a root span and a timer runs. When the timer runs out, the
root is built from a draft.
"""

from enum import Enum, StrEnum, auto
from typing import NamedTuple

from ...collector.agents.facts import Part, Role
from ...collector.agents.hashing import Key
from ...collector.model.times import SECOND
from .group import Group, Stored
from .messages import Activity, Owner

# Claude Code's `Stop` hook arrives before the turn's last batch of log events (`claude-code/waiting`).
_OVERTAKING = 10 * SECOND


class Phase(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    """It seems to have ended, but new work would take that back. Gemini CLI has no end event, so a reply without tool
    calls stands for one (`gemini-cli/edit-default`). `health` hears of such an end only with the root."""
    ENDED = "ended"
    RUNNING_WITH_ROOT = "running_with_root"
    """It has not ended, but needs no root from us: the runtime sends its own, or ours was built after a silence."""
    CLOSED = "closed"


class Event(StrEnum):
    CALL = auto()
    NEW_WORK = auto()
    """A call of the agent's own that began after all that is known of the turn."""
    END = auto()
    IMPLIED_END = auto()
    NEXT_TURN = auto()
    ROOT = auto()
    """The root was built, or the runtime has shown that it sends its own."""
    NO_SPANS = auto()
    """The runtime seemed to send its own root, but its calls come without spans."""


class Timer(Enum):
    RESTART = auto()
    """Wait for `turn_timeout` from now."""
    SHORTEN = auto()
    """Wait no longer than the turn's last records need to arrive."""
    LAST_WAIT = auto()
    """The same, but a turn that awaits the runtime's span gets the whole of `hold` for that."""
    STOP = auto()


class Transition(NamedTuple):
    to: Phase
    timer: Timer
    reports_end: bool = False


# An event that has no row in the turn's phase changes nothing.
_TRANSITIONS = {
    (Phase.RUNNING, Event.CALL): Transition(Phase.RUNNING, Timer.RESTART),
    (Phase.RUNNING, Event.NEW_WORK): Transition(Phase.RUNNING, Timer.RESTART),
    (Phase.RUNNING, Event.END): Transition(Phase.ENDED, Timer.LAST_WAIT, reports_end=True),
    (Phase.RUNNING, Event.IMPLIED_END): Transition(Phase.PAUSED, Timer.LAST_WAIT),
    (Phase.RUNNING, Event.NEXT_TURN): Transition(Phase.RUNNING, Timer.SHORTEN),
    (Phase.RUNNING, Event.ROOT): Transition(Phase.RUNNING_WITH_ROOT, Timer.STOP),
    (Phase.PAUSED, Event.NEW_WORK): Transition(Phase.RUNNING, Timer.RESTART),
    (Phase.PAUSED, Event.END): Transition(Phase.ENDED, Timer.LAST_WAIT, reports_end=True),
    (Phase.PAUSED, Event.IMPLIED_END): Transition(Phase.PAUSED, Timer.LAST_WAIT),
    (Phase.PAUSED, Event.NEXT_TURN): Transition(Phase.PAUSED, Timer.SHORTEN),
    (Phase.PAUSED, Event.ROOT): Transition(Phase.CLOSED, Timer.STOP),
    (Phase.ENDED, Event.END): Transition(Phase.ENDED, Timer.LAST_WAIT, reports_end=True),
    (Phase.ENDED, Event.NEXT_TURN): Transition(Phase.ENDED, Timer.SHORTEN),
    (Phase.ENDED, Event.ROOT): Transition(Phase.CLOSED, Timer.STOP),
    (Phase.RUNNING_WITH_ROOT, Event.END): Transition(Phase.CLOSED, Timer.STOP, reports_end=True),
    (Phase.RUNNING_WITH_ROOT, Event.IMPLIED_END): Transition(Phase.CLOSED, Timer.STOP, reports_end=True),
    (Phase.RUNNING_WITH_ROOT, Event.NO_SPANS): Transition(Phase.RUNNING, Timer.RESTART),
    (Phase.CLOSED, Event.END): Transition(Phase.CLOSED, Timer.STOP, reports_end=True),
    (Phase.CLOSED, Event.NO_SPANS): Transition(Phase.ENDED, Timer.RESTART),
}


class KnownBy(StrEnum):
    """The best evidence of when the turn began."""

    CALLS = "calls"
    SPAN = "span"
    """Codex's span of a turn may overtake all of the turn's events (`codex/edit-default`)."""
    START = "start"


class Turn(Stored):
    trace_id: bytes
    span_id: bytes
    start: int
    end: int
    deadline: int | None
    """When the timer runs out. None once it has stopped."""
    phase: Phase = Phase.RUNNING
    known_by: KnownBy = KnownBy.CALLS
    start_feeds: int = 0
    """The feeds that have reported its start."""
    parent_span_id: bytes = b""
    outer_turn: Key | None = None
    owner: Owner = Owner()
    awaits: Part = Part.NONE
    aside: bool = False
    task: str = ""
    """Its name, if it is aside."""
    failed: bool = False
    inferred: bool = True
    draft: int | None = None
    """The slot of the root span so far."""
    needs_root: bool = False
    """Something was built into it. A turn that only hooks have mentioned gets no span."""
    has_children: bool = False
    """Spans have been put into its trace."""
    has_moved_spans: bool = False
    own_trace_id: bytes = b""
    """The trace of the runtime's own spans of this turn, once one has come."""

    @property
    def is_main(self) -> bool:
        return not self.owner.subagent and not self.aside

    @property
    def has_ended(self) -> bool:
        return self.phase in (Phase.PAUSED, Phase.ENDED, Phase.CLOSED)

    @property
    def takes_new_work(self) -> bool:
        """After its root, a turn that no event started is over: the next call begins another."""
        if self.phase is Phase.RUNNING_WITH_ROOT:
            return self.known_by is KnownBy.START
        return self.phase in (Phase.RUNNING, Phase.PAUSED)

    def stretch_to(self, activity: Activity) -> None:
        self.start = min(self.start, activity.began)
        self.end = max(self.end, activity.end)

    def advance(self, event: Event, group: Group, cause: Role = Role.BUILDS) -> Transition | None:
        """Make the transition, if there is one. `cause` is the role of the record that brought the event."""
        transition = _TRANSITIONS.get((self.phase, event))
        if transition is not None:
            self.phase, self.deadline = transition.to, self._deadline_after(transition.timer, group, cause)
        return transition

    def _deadline_after(self, timer: Timer, group: Group, cause: Role) -> int | None:
        if timer is Timer.RESTART:
            return group.now + group.turn_timeout
        if timer is Timer.STOP or self.deadline is None:
            return None
        # Cloudflare's events of a turn arrive before its span, which is then the root (`cloudflare-agents/*.tail`).
        if Part.SPAN in self.awaits:
            return group.hold_deadline if timer is Timer.LAST_WAIT else min(self.deadline, group.hold_deadline)
        return min(self.deadline, group.now + (min(group.hold, _OVERTAKING) if cause is Role.ADDS else 0))
