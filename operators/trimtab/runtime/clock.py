"""The clock on which Leases are judged."""

import time

# On Linux the monotonic clock stands still while the machine is suspended. On macOS this one runs.
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def uptime() -> float:
    return time.clock_gettime(_CLOCK)
