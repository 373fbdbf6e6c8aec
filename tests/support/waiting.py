"""Waiting on conditions."""

import time

POLL = 0.05
# Polling costs the tests and the servers more than anything else does, so a long wait slows down.
_SLOWEST_POLL = 0.3


def eventually(check, timeout=30):
    """Returns the first true result of `check`. A failed assertion in it counts as "not yet"."""
    __tracebackhide__ = True
    deadline, pause = time.monotonic() + timeout, POLL
    while True:
        try:
            if result := check():
                return result
            raise AssertionError(f"still {result!r} after {timeout} s")
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(pause)
        pause = min(1.25 * pause, _SLOWEST_POLL)


def becomes(read, expected, timeout=30):
    """Waits until `read()` equals the expected value, and shows the difference if it never does."""
    __tracebackhide__ = True

    def equal():
        assert read() == expected
        return True

    eventually(equal, timeout)


def stays(read, expected, seconds=1.0):
    """For what must not happen. First wait for a sign that the manager has seen the cause."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert read() == expected
        time.sleep(min(max(seconds / 8, POLL), _SLOWEST_POLL))
    assert read() == expected
