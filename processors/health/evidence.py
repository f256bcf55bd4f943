"""What is known of one run. It is stored, and every list in it is bounded.

Three clocks meet here. A field called `time` (and any that says so) is on the *sender's* clock, and only ever puts
facts in order. A field that ends in `at` is on the collector's *awake* clock, which stands still while the collector is
down, and measures every duration. Due times are on the *wall* clock. In a replay the three are one. Zero means never.
"""

from enum import StrEnum
from typing import NamedTuple

import msgspec

from ...collector.agents.hashing import Key
from ...collector.agents.health.record import Outcome


class Moment(NamedTuple):
    awake: int
    wall: int

    def at(self, awake: int) -> "Moment":
        return Moment(awake, awake + self.wall - self.awake)


class Call(msgspec.Struct, array_like=True, gc=False):
    time: int
    fingerprint: Key | None
    key: Key | None


class Repeat(msgspec.Struct, array_like=True, gc=False):
    time: int
    at: int
    twin_time: int
    """Of the call that it repeats."""
    tool: str
    span: bytes
    call_id: str
    """Only where the call's span has yet to arrive."""


class Entry(msgspec.Struct, array_like=True, gc=False):
    """What one moment added to the window."""

    at: int
    usd: float = 0
    tokens: int = 0
    calls: int = 0
    progress: float = 0


class Origin(StrEnum):
    REPORTED = "reported"
    RUNTIME = "runtime"
    POLLING = "polling"


class Wait(msgspec.Struct, omit_defaults=True, gc=False):
    origin: Origin
    time: int
    since: int
    reason: str = ""
    owner: str = ""
    due: int = 0
    keys: tuple[Key, ...] = ()


class Result(msgspec.Struct, omit_defaults=True, gc=False):
    outcome: Outcome
    time: int
    """A probe's result has the time of the claim that it checked: it saw all that came before that."""
    at: int
    notes: tuple[str, ...] = ()


class Progress(msgspec.Struct, omit_defaults=True, gc=False):
    version: str = ""
    """The definition under which it was measured."""
    time: int = 0
    at: int = 0
    best: float | None = None
    """Negated where down is progress, as is `latest`."""
    latest: float | None = None
    latest_time: int = 0
    regressed_at: int = 0
    problem: str = ""
    """Why the probe's last run gave no number."""
    series: dict[Key, tuple[float, int]] = {}
    """The parts of a metric, which add up to the counter: the value and time of each."""


class Evidence(msgspec.Struct, omit_defaults=True, gc=False):
    newest_time: int = 0
    contact_at: int = 0
    exit_time: int = 0
    """Of a non-zero exit that nothing followed."""
    exit_code: int = 0

    restart_time: int = 0
    restart_at: int = 0
    work_time: int = 0
    """The latest call, start of a turn or non-zero exit: no earlier claim stands."""
    new_work_time: int = 0
    turn_start_time: int = 0
    tool_time: int = 0
    call_time: int = 0
    call_at: int = 0
    model_failed: bool = False
    """The latest call was a failed model call."""
    history: list[Call] = []
    repeats: list[Repeat] = []

    has_reported: bool = False
    progress: Progress = msgspec.field(default_factory=Progress)

    waits: list[Wait] = []
    waited_from_time: int = 0
    waited_until_time: int = 0
    """Of the wait that closed last. A turn that ended meanwhile may be told of only afterwards."""
    answer_time: int = 0
    resume_time: int = 0
    """Of the latest resume that named no wait, and so closed them all."""

    done_time: int = 0
    turn_end_time: int = 0
    turn_failed_time: int = 0
    claim_at: int = 0
    """Since when a claim has stood."""
    claims: int = 0
    outcome_version: str = ""
    result: Result | None = None
    recheck: bool = False
    """The claim was made anew since the probes last ran."""

    ledger: list[Entry] = []
    usd_since_progress: float = 0
    usd: float = 0

    just_advanced: bool = False
    just_passed: bool = False
    """News for the incidents, which take it at the next judgement."""
