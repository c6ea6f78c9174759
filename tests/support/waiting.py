"""Waits on a condition and not on the clock."""

import time

# Only a test that has failed waits this long.
PATIENCE = 180


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found
