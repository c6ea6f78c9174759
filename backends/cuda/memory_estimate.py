"""How much memory launches have needed. Running out means starting again, so it is remembered."""

from itertools import accumulate

from streamlang.runtime.columns import NDArray

from ..common.fast_memory import busiest_first
from .abi import ALIGNMENT, SHARED_ALIGNMENT, Cursor, Site, Word
from .builds import Build

_GROWTH = 4
_FIRST_SCRATCH_BYTES = 64 << 10
_LEAST_PLACES = 1 << 12


def rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


class MemoryEstimate:
    """Of one build. A launch works on a copy, since other threads may be launching it too."""

    def __init__(self, build: Build) -> None:
        self._build = build
        self.scratch_bytes = _FIRST_SCRATCH_BYTES if build.sites else 0  # for each group
        self.least_scratch_bytes = 0  # that the current launch is known to need
        self._sizes = tuple(site.size for site in build.sites)
        self._outputs = (1.0,) * build.layout.cursors  # places for each record

    def places(self, records: int) -> list[int]:
        return [int(each * records) + _LEAST_PLACES for each in self._outputs]

    def shared_memory(self, room: int) -> list[range]:
        """For each site, its bytes of shared memory. It has none until its size is known."""
        sizes = {k: rounded_up(size, SHARED_ALIGNMENT) for k, size in enumerate(self._sizes)}
        accesses = {
            k: x.accesses for k, x in enumerate(self._build.sites) if x.accesses and sizes[k]
        }
        own = [0] * len(sizes)
        for site in busiest_first(sizes, sizes, accesses):
            if sizes[site] <= room:
                own[site], room = sizes[site], room - sizes[site]
        return [range(end - size, end) for size, end in zip(own, accumulate(own), strict=True)]

    def settle(self, control: NDArray, records: int) -> None:
        """Takes what a finished launch used, with some to spare, as the guess for the next."""
        self._sizes = self._seen(control)
        self.scratch_bytes = rounded_up(int(control[Word.SCRATCH_WANTED]) * 5 // 4, ALIGNMENT)
        self.least_scratch_bytes = 0
        self._outputs = tuple(1.5 * taken / records for taken in self.taken(control))

    def grow(self, control: NDArray, records: int) -> None:
        """Makes room for what a stopped launch asked for, and for what it had yet to ask."""
        if (wanted := int(control[Word.SCRATCH_WANTED])) > self.scratch_bytes:
            self.least_scratch_bytes = wanted
            self.scratch_bytes = max(2 * wanted, _GROWTH * self.scratch_bytes)
        layout = self._build.layout
        asked = (control[layout.site(k, Site.LARGEST)] for k in range(layout.sites))
        if any(0 < size < wanted for size, wanted in zip(self._sizes, asked, strict=True)):
            # Later arrays are likely to have grown too, and each would stop the launch again.
            self.scratch_bytes += rounded_up(_GROWTH * sum(self._sizes), ALIGNMENT)
            self._sizes = tuple(site.size for site in self._build.sites)
        so_far = zip(self._outputs, self.taken(control), self.places(records), strict=True)
        self._outputs = tuple(
            _GROWTH * taken / records if taken > places else each for each, taken, places in so_far
        )

    def _seen(self, control: NDArray) -> tuple[int, ...]:
        layout = self._build.layout
        return tuple(
            site.size or int(control[layout.site(k, Site.LARGEST)]) * 5 // 4
            for k, site in enumerate(self._build.sites)
        )

    def taken(self, control: NDArray) -> list[int]:
        layout = self._build.layout
        return [int(control[layout.cursor(k, Cursor.TAKEN)]) for k in range(layout.cursors)]
