"""How a process that moves batches manages its memory. A program that embeds a collector decides this for itself."""

import asyncio
import ctypes
import gc
import platform
import sys
from itertools import count

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_SECONDS_BETWEEN_TRIMS = 10
_SECONDS_BETWEEN_SWITCHES = 0.0005
# The settings of glibc's allocator, from malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune_for_batches() -> None:
    """Call it before any thread starts."""
    # A batch is thousands of objects without cycles. By default, Python walks them many times before they go.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Each SQL statement lets go of the interpreter, and would wait 5 ms to get it back from a thread that prepares.
    sys.setswitchinterval(_SECONDS_BETWEEN_SWITCHES)
    if _GLIBC:
        # All threads reuse the pages of the last request, which the system would otherwise clear again for each.
        _GLIBC.mallopt(_ARENA_MAX, 1)
        _GLIBC.mallopt(_MMAP_THRESHOLD, 8 * 2**20)
        _GLIBC.mallopt(_TRIM_THRESHOLD, 64 * 2**20)


async def keep_small() -> None:
    """Give back what a burst has left. Run it once the collector has started."""
    gc.freeze()
    for second in count(1):
        await asyncio.sleep(1)
        # Cycles are rare, but one may hold a whole request.
        gc.collect(1)
        if _GLIBC and second % _SECONDS_BETWEEN_TRIMS == 0:
            _GLIBC.malloc_trim(0)
