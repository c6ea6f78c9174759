"""Finds by trial how many warps a kernel should leave room for, at the price of its registers."""

import json
import os
import time
from collections.abc import Callable
from typing import NamedTuple

from streamlang.runtime import cache as disk

from .builds import PACKS_FROM, Build
from .cards import Card

USUAL_WARPS = 24  # which leaves 80 registers for a thread
FEW_WARPS = 16  # and this 128
_WARPS = FEW_WARPS, USUAL_WARPS, 32, 48
# Each trial assembles the code again, so they wait for a second's work and for this many launches.
_EARNING_SECONDS, _EARNING_LAUNCHES = 1.0, 20
_LEAST_GAIN = 1.05


class Choice(NamedTuple):
    warps: int
    is_paired: bool


class Occupancy:
    """Of one build, with a lane for each thread, on one kind of card."""

    def __init__(self, build: Build, card: Card) -> None:
        self._key, self._spent = build.key(("occupancy", card.name)), 0.0
        may_pair = build.gains_by_pairs and card.capability >= PACKS_FROM
        self.choice = Choice(USUAL_WARPS, may_pair)
        self._rivals = [Choice(x, may_pair) for x in _WARPS if x <= card.most_warps]
        self._rivals += [Choice(USUAL_WARPS, False)] * may_pair
        if os.environ.get("STREAMLANG_TUNING") == "off":
            self._rivals = []
        elif verdict := disk.fetch(self._key):
            self.choice, self._rivals = Choice(*json.loads(verdict)), []

    def note(self, seconds: float, each: float, run: Callable[[Choice], object] | None) -> None:
        """Some launches have taken so long. `run` makes the last again, if it filled the card."""
        self._spent += seconds
        if run and self._rivals and self._spent >= _EARNING_SECONDS + _EARNING_LAUNCHES * each:
            rivals, self._rivals = self._rivals, []
            times = {choice: min(_timed(run, choice) for _ in range(3)) for choice in rivals}
            times[self.choice] /= _LEAST_GAIN
            self.choice = min(times, key=times.__getitem__)
            disk.keep(self._key, json.dumps(self.choice).encode())


def _timed(run: Callable[[Choice], object], choice: Choice) -> float:
    """The first two may compile it, before and after its scratch has been seen."""
    started = time.perf_counter()
    run(choice)
    return time.perf_counter() - started
