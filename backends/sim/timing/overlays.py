"""How many bundles a call loads, when its code is too large for the store.

Code is loaded in pieces. A loop or a callee that fits the store is one piece, which is needed as it
is entered. Of any other, each block is a piece, and is needed whenever it runs.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from streamlang.ir.statements import Function

from ..codegen import operations as code
from ..codegen.operations import Invoke, PipelinedLoop, Repeat, Straight
from ..profile.counting import Counts


class Piece(NamedTuple):
    identity: Hashable
    bundles: int


def bundles_loaded(entries: Counter[Piece], store: int) -> int:
    """The pieces that are needed most often stay in the store, from call to call.

    Any other displaces its own size of those, which are then loaded again. Where that would cost
    more, nothing stays.
    """
    resident = overlaid = 0
    for piece in sorted(entries, key=lambda x: (-entries[x], -x.bundles)):
        if resident + piece.bundles <= store:
            resident += piece.bundles
        else:
            overlaid += entries[piece] * piece.bundles
    return min(2 * overlaid, sum(x.bundles * times for x, times in entries.items()))


class Overlays:
    def __init__(self, program: code.Program, entries: Sequence[Function], store: int) -> None:
        self._program, self._store, self._seen = program, store, set(entries)
        self._sites = list(self._cut(item for entry in entries for item in program[entry]))

    def loaded(self, counts: Counts) -> int:
        entries = Counter[Piece]()
        for item, piece in self._sites:
            if not isinstance(item, Straight):
                entries[piece] += counts.of(item.statement)
            elif isinstance(item, PipelinedLoop) and piece.bundles <= self._store:
                entries[piece] += counts.entries(item.site)
            else:
                entries[piece] += counts.times(item.site)
        return bundles_loaded(entries, self._store)

    def _cut(self, body: Iterable[code.Item]) -> Iterator[tuple[Straight | Repeat | Invoke, Piece]]:
        """Each place that needs a piece. All the calls of a function need the same one."""
        for item in body:
            if isinstance(item, Straight):
                yield item, Piece(item, item.bundles)
            elif isinstance(item, Invoke) and item.is_library:
                continue
            elif isinstance(item, Repeat | Invoke) and (size := self._size(item)) <= self._store:
                yield item, Piece(item.statement.callee if isinstance(item, Invoke) else item, size)
            elif isinstance(item, Invoke) and (callee := item.statement.callee) not in self._seen:
                self._seen.add(callee)
                yield from self._cut(self._program[callee])
            else:
                yield from self._cut(x for inner in code.bodies_of(item) for x in inner)

    def _size(self, item: Repeat | Invoke) -> int:
        return code.code_size(self._program, [item])
