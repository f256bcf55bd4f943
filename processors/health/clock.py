"""The awake clock. Time while the collector was down, or its machine asleep, is not an agent's silence."""

import msgspec

from ...collector.model.times import SECOND
from ...collector.plugins.components import Step
from .evidence import Moment

KEY = "clock"
_PULSE = 5 * SECOND
LONGEST_PAUSE = 3 * _PULSE


class Clock(msgspec.Struct, gc=False):
    process: str
    wall: int
    """When the collector was last known to be running."""
    down: int = 0


def read(step: Step, process: str) -> Moment:
    if not step.live:
        return Moment(step.now, step.now)
    clock = step.state.get(KEY, Clock) or Clock(process, step.now)
    pause = step.now - clock.wall
    if clock.process != process or pause < 0:
        clock.down += pause
    elif pause > LONGEST_PAUSE:
        clock.down += pause - _PULSE
    clock.process, clock.wall = process, step.now
    step.state.put(KEY, clock, due=step.now + _PULSE)
    return Moment(step.now - clock.down, step.now)


def stop(step: Step) -> None:
    """With no run to time, the collector need not wake."""
    step.state.delete(KEY)
