"""A partition's own clock, which measures the time in which telemetry could have arrived.

It starts at the wall clock's time and runs at its speed. It stands still while the collector is down, asleep, refusing
or behind, so that none of that counts as a sender's silence. It never goes back, even when the wall clock does.
"""

from ..model.times import SECOND

PULSE = 5 * SECOND
"""A live partition that waits for anything reads its clock this often, so a much longer pause means that it slept."""
LONGEST_PAUSE = 3 * PULSE
BETWEEN_SAVES = SECOND


class Clock:
    def __init__(self, time: int, wall: int, *, live: bool) -> None:
        self.time = time
        self.wall = wall
        """The wall clock's time at the last reading."""
        self._live = live

    def resume(self, wall: int) -> None:
        """After a restart. The stored time may lag behind times that were handed out, and must catch up with them."""
        self.time += min(max(wall - self.wall, 0), BETWEEN_SAVES)
        self.wall = wall

    def read(self, wall: int) -> int:
        pause = wall - self.wall
        if pause > 0 and (pause <= LONGEST_PAUSE or not self._live):
            self.time += pause
        self.wall = wall
        return self.time

    def stand_still(self, wall: int) -> None:
        """Leave out the time since the last reading."""
        self.wall = wall

    def wall_time_of(self, time: int) -> int:
        """When it will show `time`, if it does not stand still meanwhile."""
        return time + self.wall - self.time
