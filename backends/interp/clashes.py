"""Catches an `sl.parallel` loop whose iterations are not independent after all."""

from collections.abc import Hashable

from streamlang.errors import KernelError
from streamlang.ir.statements import Statement, Store


class Clashes:
    """The accesses made so far by one run of one parallel loop."""

    def __init__(self) -> None:
        self.iteration = 0
        self._first_reader: dict[Hashable, int] = {}
        self._writer: dict[Hashable, int] = {}

    def note(self, access: Statement, element: Hashable, index: int) -> None:
        writes = isinstance(access, Store)
        rivals = [("writes", self._writer)] + [("reads", self._first_reader)] * writes
        for verb, earlier in rivals:
            if earlier.get(element, self.iteration) != self.iteration:
                raise KernelError(
                    f"iterations of an sl.parallel loop clash at index {index}: "
                    f"iteration {earlier[element]} {verb} the element that "
                    f"iteration {self.iteration} {'writes' if writes else 'reads'}",
                    access.position,
                )
        (self._writer if writes else self._first_reader).setdefault(element, self.iteration)
