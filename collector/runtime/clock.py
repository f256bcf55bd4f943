"""A partition's own clock, which measures the time in which telemetry could have arrived.

It starts at the wall clock's time and runs at its speed. It stands still while the collector is down, asleep, refusing
or behind, so that none of that counts as a sender's silence. It never goes back, even when the wall clock does.
"""

from collections.abc import Sequence

import msgspec

from ..model.times import SECOND
from ..plugins.state import HEADER, Header, State

PULSE = 5 * SECOND
"""A live partition that waits for anything reads its clock this often, so a much longer pause means that it slept."""
LONGEST_PAUSE = 3 * PULSE
BETWEEN_SAVES = SECOND


class _FirstReleaseClock(msgspec.Struct):
    """What `health` kept under the key `clock` before the core had a clock."""

    wall: int


class Clock:
    def __init__(self, *, live: bool) -> None:
        self.time = 0
        self.wall = 0
        """The wall clock's time at the last reading."""
        self.is_running = True
        self._live = live

    def resume(self, states: Sequence[State], wall: int) -> None:
        """Go on from the time that is stored with the processors' states."""
        times = [(header.clock, header.wall) for state in states if (header := state.get(HEADER, Header))]
        if not times:
            # The first release stored times on the wall clock. They stay true if this goes on from when it last ran.
            healths = (state for state in states if state.owner.startswith(("health ", "health/")))
            times = [(old.wall, old.wall) for state in healths if (old := state.get("clock", _FirstReleaseClock))]
        time, then = max(times, default=(wall, wall))
        # Times that were handed out may be this much later than the stored one.
        self.time, self.wall = time + min(max(wall - then, 0), BETWEEN_SAVES), wall

    def read(self, wall: int) -> int:
        pause, self.wall = wall - self.wall, wall
        if self.is_running and pause > 0 and (pause <= LONGEST_PAUSE or not self._live):
            self.time += pause
        return self.time

    def set_running(self, running: bool, wall: int) -> None:
        """Whoever drives the partition stops its clock while it refuses input or is behind with it."""
        self.read(wall)
        self.is_running = running

    def when_to_read(self, due: int) -> int:
        """The wall clock's time at which this one shows `due`, or must be read on the way there."""
        left = due - self.time
        if left <= 0 or not self._live:
            return self.wall + left
        return self.wall + (min(left, PULSE) if self.is_running else PULSE)
