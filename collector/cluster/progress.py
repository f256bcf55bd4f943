"""A partition's time. A record that waits in Kafka, or in a partition that is behind, is not late.

Each partition commits its time with its outbox. So once a member has seen that the slowest is at some time, and has
then read its own partition to the end, it has all that any request before that time has caused. Up to there the
partition is *settled*, and its timeouts run only as fast as that point moves.
"""

from collections import deque
from typing import NamedTuple

from ..model.times import SECOND

# A request is dated just before Kafka takes it, and what `assemble` sends to an instance makes one more hop.
_MARGIN = SECOND
# After a stall the settled time leaps. Senders may have been refused meanwhile, so timeouts do not leap with it.
_LARGEST_ALLOWANCE = 2 * SECOND


class ClusterTime(NamedTuple):
    slowest: int
    """The earliest of the times that the partitions have committed."""
    seen_at: int


class Progress:
    def __init__(self, time: int) -> None:
        self.time = time
        """All input that Kafka took up to this time has been read. 0 in a new partition."""
        self.settled = 0
        self._ahead = deque[ClusterTime]()
        """Those that were seen after `time`."""
        self._allowance = 0
        """How much further the timeouts may run."""

    def note(self, seen: ClusterTime) -> None:
        if seen.slowest > (self._ahead[-1].slowest if self._ahead else self.settled + _MARGIN):
            self._ahead.append(seen)

    def advance(self, time: int) -> int:
        """Returns for how much of the time that has passed the timeouts run."""
        before, self.time = self.time, max(self.time, time)
        while self._ahead and self._ahead[0].seen_at <= self.time:
            settled = self._ahead.popleft().slowest - _MARGIN
            self._allowance = min(self._allowance + settled - (self.settled or settled), _LARGEST_ALLOWANCE)
            self.settled = settled
        allowed = min(self.time - before, self._allowance)
        self._allowance -= allowed
        return allowed
