"""The records of a file: one at a time, or many as columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain, groupby
from typing import Any

import numpy as np

from ..formats.letters import Joined

# A batch ends at either of these, which bounds memory whatever the file's size.
_BATCH_SEQUENCES, _BATCH_BASES = 1 << 13, 1 << 20


@dataclass(slots=True)
class Entry:
    header: str | None  # without its ">"
    line: int  # where it starts
    letters: bytearray
    structure: str = ""
    structure_line: int | None = None
    has_energy: bool = False  # as a result has, and a constraint has not
    surplus_line: int | None = None  # of a second structure, such as a centroid

    @property
    def lacks_marks(self) -> bool:
        return len(self.structure) < len(self.letters)

    def add_structure(self, marks: bytes, has_energy: bool, line: int) -> None:
        """A structure may be wrapped."""
        self.structure_line = self.structure_line or line
        self.has_energy |= has_energy
        if self.lacks_marks:
            self.structure += marks.decode()
        elif marks:
            self.surplus_line = self.surplus_line or line


@dataclass(frozen=True)
class Entries:
    headers: Sequence[str | None]
    lines: Sequence[int]
    letters: Joined
    with_structures: dict[int, Entry] = field(default_factory=dict)  # by their places

    @staticmethod
    def of(entries: Sequence[Entry]) -> "Entries":
        return Entries(
            [x.header for x in entries],
            [x.line for x in entries],
            Joined.of_bytes([x.letters for x in entries]),
            {k: x for k, x in enumerate(entries) if x.structure_line},
        )

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, place: int) -> Entry:
        return self.with_structures.get(place) or Entry(
            self.headers[place], self.lines[place], bytearray(self.letters[place].data)
        )

    def __iter__(self) -> Iterator[Entry]:
        return map(self.__getitem__, range(len(self)))

    def part(self, start: int, stop: int) -> "Entries":
        kept = {k - start: x for k, x in self.with_structures.items() if start <= k < stop}
        headers, lines = self.headers[start:stop], self.lines[start:stop]
        return Entries(headers, lines, self.letters.part(start, stop), kept)


def in_batches(pieces: Iterable[Entry | Entries], most_cells: float) -> Iterator[Entries]:
    """A batch also ends once the squares of its lengths add up to `most_cells`."""
    batch: list[Entry | Entries] = []
    count = bases = cells = 0
    for piece in pieces:
        rest: Entry | Entries | None = piece
        while rest:
            if count == _BATCH_SEQUENCES or bases >= _BATCH_BASES or cells >= most_cells:
                yield _gathered(batch)
                batch, count, bases, cells = [], 0, 0, 0
            if isinstance(rest, Entry):
                batch.append(rest)
                length, rest = len(rest.letters), None
                count, bases, cells = count + 1, bases + length, cells + length * length
                continue
            lengths = rest.letters.lengths[: _BATCH_SEQUENCES - count].astype(np.int64)
            sums, squares = bases + lengths.cumsum(), cells + (lengths * lengths).cumsum()
            taken = 1 + int(((sums < _BATCH_BASES) & (squares < most_cells))[:-1].sum())
            batch.append(rest.part(0, taken))
            count, bases, cells = count + taken, int(sums[taken - 1]), int(squares[taken - 1])
            rest = rest.part(taken, len(rest))
    if batch:
        yield _gathered(batch)


def _gathered(pieces: list[Any]) -> Entries:
    parts: list[Entries] = []
    for kind, run in groupby(pieces, type):
        alike = list(run)
        parts += [Entries.of(alike)] if kind is Entry else alike
    placed = zip(accumulate(map(len, parts), initial=0), parts, strict=False)
    return Entries(
        list(chain.from_iterable(x.headers for x in parts)),
        list(chain.from_iterable(x.lines for x in parts)),
        Joined.all([x.letters for x in parts]),
        {first + k: x for first, part in placed for k, x in part.with_structures.items()},
    )
