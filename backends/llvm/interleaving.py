"""Moves the lanes' arrays between their own places and interleaved scratch, by blocks.

Each routine is defined once in a module, for one element size and lane count.
"""

from collections.abc import Callable, Iterable, Sequence

from streamlang.ir.statements import COPY_SLACK

from .memory import spare_bytes
from .text import Body, Reg, constant, i64, type_text

_AHEAD, _READ_INTO_NEAREST_CACHE = 256, (0, 3, 1)
_SHORT, _LINE = 1024, 64  # bytes


def transpose_in(b: Body, size: int, *args: Reg) -> None:
    _call(b, _in, size, args)


def transpose_out(b: Body, size: int, *args: Reg) -> None:
    _call(b, _out, size, args)


def copy_each(b: Body, size: int, *args: Reg) -> None:
    _call(b, _each, size, args)


def copy(b: Body, size: int, target: Reg, source: Reg, count: Reg) -> None:
    length = b.binary("mul", b.resize(count, 64, True), size)
    b.call("llvm.memcpy.p0.p0.i64", "void", 0, target, source, length, constant("i1", 0, 0))


def _call(b: Body, write: Callable[..., None], size: int, args: Sequence[Reg]) -> None:
    name = f"move{write.__name__}.{size}x{max(arg.lanes for arg in args)}"
    if name not in b.module.items:
        body, params = Body(b.module), [x._replace(text=f"%p{k}") for k, x in enumerate(args)]
        write(body, size, *params)
        body.do("ret void")
        listed = ", ".join(map(str, params))
        body.define(name, f"define internal void @{name}({listed}) noinline nounwind")
    b.do(f"call void @{name}({', '.join(map(str, args))})")


class _Blocks:
    """The addresses of the lanes' blocks, each of `side` elements."""

    def __init__(self, b: Body, size: int, starts: Reg, counts: Reg, spare: Reg) -> None:
        self.b, self.counts, self.lanes = b, counts, starts.lanes
        self.element, self.side = f"i{8 * size}", min(COPY_SLACK // size, self.lanes)
        self.starts = b.select(b.compare("sgt", counts, 0), starts, b.splat(spare, self.lanes))
        self.own = [b.extract(self.starts, lane) for lane in range(self.lanes)]
        self.shortest = b.call(f"llvm.vector.reduce.smin.{counts.suffix}", "i32", 0, counts)
        # Where short arrays lie one after another, what comes next is the next group's.
        first, last = (b.cast("ptrtoint", self.own[k], "i64") for k in (0, -1))
        span = b.binary("sub", last, first)
        self.are_near = b.compare("ult", b.binary("sub", span, _AHEAD), self.lanes * _SHORT)
        self.next_group = b.offset("i8", self.own[-1], i64(_AHEAD))

    def in_step(self, done: Reg) -> Iterable[Reg]:
        b, far = self.b, self.b.resize(done, 64, True)
        addresses = [b.offset(self.element, start, far) for start in self.own]

        def prefetch(address: Reg, ahead: int) -> None:
            settings = (constant("i32", 0, k) for k in _READ_INTO_NEAREST_CACHE)
            b.call("llvm.prefetch.p0", "void", 0, b.offset("i8", address, i64(ahead)), *settings)

        def next_group() -> None:
            first = b.offset(self.element, self.next_group, b.binary("mul", far, self.lanes))
            for ahead in range(0, self.lanes * COPY_SLACK, _LINE):
                prefetch(first, ahead)

        def each_lane() -> None:
            """A processor does not follow so many streams by itself."""
            for address in addresses:
                prefetch(address, _AHEAD)

        b.branch(self.are_near, next_group, each_lane)
        return addresses

    def held_back(self, done: Reg) -> Iterable[Reg]:
        """A lane that has run out stays just past its end."""
        b = self.b
        reached = b.intrinsic("smin", self.counts, b.splat(done, self.lanes))
        starts = b.offset(self.element, self.starts, reached)
        return (b.extract(starts, lane) for lane in range(self.lanes))

    def rows(self, scratch: Reg, done: Reg) -> list[Reg]:
        b = self.b
        first = b.offset(type_text(self.element, self.lanes), scratch, b.resize(done, 64, True))
        return [b.offset(self.element, first, i64(k * self.lanes)) for k in range(self.side)]


def _in(b: Body, size: int, scratch: Reg, sources: Reg, counts: Reg, longest: Reg) -> None:
    blocks = _Blocks(b, size, sources, counts, spare_bytes(b))
    side = blocks.side

    def move(done: Reg, addresses: Iterable[Reg]) -> None:
        own = [b.load(blocks.element, side, address) for address in addresses]
        vectors = _transposed(b, [b.concatenate(own[k::side]) for k in range(side)])
        for vector, row in zip(vectors, blocks.rows(scratch, done), strict=True):
            b.store(vector, row)

    rest = b.repeat(longest.like(0), blocks.shortest, side, lambda k: move(k, blocks.in_step(k)))
    b.repeat(rest, longest, side, lambda k: move(k, blocks.held_back(k)))


def _out(b: Body, size: int, scratch: Reg, targets: Reg, counts: Reg, longest: Reg) -> None:
    """A lane's last block may run into the next lanes' first, so those are written last."""
    blocks = _Blocks(b, size, targets, counts, b.stack(f"[{COPY_SLACK} x i8]"))
    side = blocks.side

    def move(done: Reg, addresses: Iterable[Reg]) -> None:
        rows = [b.load(blocks.element, blocks.lanes, row) for row in blocks.rows(scratch, done)]
        vectors = _transposed(b, rows)
        for lane, address in enumerate(addresses):
            vector, first = vectors[lane % side], lane - lane % side
            b.store(b.shuffle(vector, vector, range(first, first + side)), address)

    def move_the_rest(done: Reg) -> None:
        done = b.select(b.compare("slt", done, longest), done, done.like(0))
        move(done, blocks.held_back(done))

    second = longest.like(side)
    rest = b.repeat(second, blocks.shortest, side, lambda k: move(k, blocks.in_step(k)))
    end = b.binary("add", b.intrinsic("smax", longest, second), side)
    # An empty slice may start anywhere, so not even its first block can be read.
    b.repeat(rest, b.select(b.compare("sgt", longest, 0), end, longest), side, move_the_rest)


def _each(b: Body, size: int, targets: Reg, sources: Reg, spacings: Reg, counts: Reg) -> None:
    element = f"i{8 * size}"
    kept = [(x.element, b.stack(x.type)) for x in (targets, sources, spacings, counts)]
    for vector, (_, place) in zip((targets, sources, spacings, counts), kept, strict=True):
        b.store(vector, place)

    def copy_one(lane: Reg) -> None:
        target, source, spacing, count = (
            b.load(type, 0, b.offset(type, place, lane)) for type, place in kept
        )

        def move(k: Reg) -> None:
            place = b.offset(element, source, b.binary("mul", b.resize(k, 64, True), spacing))
            b.store(b.load(element, 0, place), b.offset(element, target, k))

        b.branch(
            b.compare("eq", spacing, 1),
            lambda: copy(b, size, target, source, count),
            lambda: b.repeat(count.like(0), count, 1, move),
        )

    b.repeat(constant("i32", 0, 0), constant("i32", 0, counts.lanes), 1, copy_one)


def _transposed(b: Body, vectors: list[Reg]) -> list[Reg]:
    """Transposes each square block. A round interleaves within 16 bytes, as unpacking does."""
    side, lanes = len(vectors), vectors[0].lanes
    half = side // 2
    low = [k // side * side + k % side // 2 + k % 2 * lanes for k in range(lanes)]
    for _ in range(side.bit_length() - 1):
        vectors = [
            b.shuffle(x, y, (pick + shift for pick in low))
            for x, y in zip(vectors[:half], vectors[half:], strict=True)
            for shift in (0, half)
        ]
    return vectors
