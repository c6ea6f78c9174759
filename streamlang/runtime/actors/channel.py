"""The queue on one edge of a running graph. The scheduler's lock guards it."""

from collections import deque

from ..columns import Column, bytes_of, concatenate

# Chunks shorter than this are joined rather than handled one by one.
_SMALL_CHUNK = 4096


class Channel:
    def __init__(self, name: str, capacity: float, is_read: bool = True) -> None:
        self.name, self.is_read = name, is_read  # by an actor
        self.capacity = capacity  # in chunks
        self.chunks: deque[Column] = deque()
        self.records = self.given = self.taken = 0  # waiting; ever put; ever taken for good
        self.closed = False
        self.abandoned = False

    @property
    def ended(self) -> bool:
        return self.closed and not self.records

    def is_full(self, promised: int = 0) -> bool:
        return len(self.chunks) + promised >= self.capacity and not self.abandoned

    def size_in_bytes(self) -> int:
        return sum(map(bytes_of, self.chunks))

    def put(self, chunk: Column) -> None:
        if len(chunk) and not self.abandoned:
            self.chunks.append(chunk)
            self.records += len(chunk)
            self.given += len(chunk)

    def put_back(self, chunk: Column) -> None:
        if len(chunk):
            self.chunks.appendleft(chunk)
            self.records += len(chunk)
            self.taken -= len(chunk)

    def abandon(self) -> None:
        """Its reader will take no more."""
        self.abandoned, self.records = True, 0
        self.chunks.clear()

    def head_size(self) -> int:
        """How many records can be taken without copying a large chunk."""
        count = 0
        for chunk in self.chunks:
            if count and max(count, len(chunk)) >= _SMALL_CHUNK:
                break
            count += len(chunk)
        return count

    def take(self, count: int) -> Column:
        """The next `count` records. There must be that many, and at least one."""
        taken = []
        self.records -= count
        self.taken += count
        while count:
            chunk = self.chunks.popleft()
            if len(chunk) > count:
                self.chunks.appendleft(chunk[count:])
                chunk = chunk[:count]
            taken.append(chunk)
            count -= len(chunk)
        return concatenate(taken)
