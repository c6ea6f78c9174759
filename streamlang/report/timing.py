"""Timing against a peer on a noisy machine."""

import math
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """With a peer, `target` is the least speedup over it. Without, it is the most seconds."""

    name: str
    seconds: float
    peer: str | None = None
    peer_seconds: float | None = None
    target: float | None = None
    note: str = ""

    @property
    def ratio(self) -> float | None:
        return self.peer_seconds / self.seconds if self.peer_seconds else None

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        return self.seconds <= self.target if self.ratio is None else self.ratio >= self.target


def race(contenders: Mapping[str, Callable[[], Any]], rounds: int = 7) -> dict[str, float]:
    """Each contender's best time. They take turns, so that a slow spell hits all alike."""
    best = dict.fromkeys(contenders, math.inf)
    for _ in range(rounds):
        for name, contender in contenders.items():
            started = time.perf_counter()
            contender()
            best[name] = min(best[name], time.perf_counter() - started)
    return best


def versus(name: str, best: Mapping[str, float], ours: str, peer: str, **rest: Any) -> Measurement:
    """Two of the contenders of a `race`."""
    return Measurement(name=name, seconds=best[ours], peer=peer, peer_seconds=best[peer], **rest)


def time_command(*words: object) -> Callable[[], None]:
    """A contender that runs `streamlang WORDS` as a whole process."""
    import subprocess

    def run() -> None:
        command = [sys.executable, "-m", "streamlang", *map(str, words)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)

    return run
