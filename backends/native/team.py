"""One call whose `sl.parallel` loops are shared with the threads that come to help."""

import contextlib
import ctypes
from collections.abc import Callable, Sequence

from streamlang.runtime.backend import Cancellation, Runner
from streamlang.runtime.columns import Column
from streamlang.runtime.limits import available_cores

from ..common.launch import Deoptimise, Launcher, new_context
from ..common.memory import aligned
from ..llvm.abi import TeamSlot
from .builds import Build

_HELPER_SCRATCH_BYTES = 64 << 20
_PIECES_PER_CORE = 4


class NativeTeam:
    def __init__(self, build: Callable[[], Build], launch: Launcher, alone: Runner) -> None:
        self._build, self._launch, self._alone = build, launch, alone
        self._shared = (ctypes.c_int64 * TeamSlot.SIZE)()
        self._shared[TeamSlot.MOST_PIECES] = _PIECES_PER_CORE * available_cores()
        self.wants_help = True

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        try:
            with contextlib.suppress(Deoptimise):
                address = ctypes.addressof(self._shared)
                return self._launch(self._build(), batches, None, fixed, cancellation, address)
        finally:
            self.wants_help = False
            self._shared[TeamSlot.OVER] = 1
        # A piece met a fault or lacked scratch. One thread can tell which.
        return self._alone(batches, fixed, cancellation)

    def help(self, cancellation: Cancellation) -> None:
        scratch = aligned(_HELPER_SCRATCH_BYTES)
        self._build().help(self._shared, new_context(scratch), ctypes.byref(cancellation.flag))
