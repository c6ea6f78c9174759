"""What shuffles do better than memory: small-table lookups, and interleaving ragged records."""

from collections.abc import Callable, Iterable

from streamlang.ir.nodes import COPY_SLACK

from .abi import PAGE
from .memory import spare_bytes
from .text import Body, Module, Reg, constant, i64, type_text

_AHEAD, _READ_INTO_NEAREST_CACHE = 256, (0, 3, 1)


def table_bytes(b: Body, element_bytes: int, entries: int) -> int:
    """How many bytes `look_up` reads."""
    chunk = 32 if _moves_words(b, element_bytes) else 16
    return -(-entries * element_bytes // chunk) * chunk


def can_read(b: Body, table: Reg, own_bytes: Reg, wanted: int) -> Reg:
    """Whether a table has at most `wanted` bytes, and reading that many stays on its last page."""
    address = b.cast("ptrtoint", table, "i64")
    last = b.binary("sub", own_bytes, 1)
    pages = b.binary("xor", b.binary("add", address, last), b.binary("add", address, wanted - 1))
    return b.binary("and", b.compare("ult", last, wanted), b.compare("ult", pages, PAGE))


def _moves_words(b: Body, element_bytes: int) -> bool:
    return element_bytes >= 4 and b.cpu.has("avx2")


def look_up(b: Body, model: Reg, table: Reg, indices: Reg, entries: int, tag: str) -> Reg:
    """`table[indices]`, as shuffles of bytes or of 32-bit words."""
    size = model.bits // 8
    unit, per_chunk = (4, 8) if _moves_words(b, size) else (1, 16)
    parts, element = size // unit, f"i{8 * unit}"
    # Element i is units parts * i, parts * i + 1, ...: one multiply and add spells them all.
    spread = sum(parts << (8 * unit * k) for k in range(parts))
    steps = sum(k << (8 * unit * k) for k in range(parts))
    wide = b.binary("add", b.binary("mul", b.resize(indices, model.bits, False), spread), steps)
    picks = b.cast("bitcast", wide, element, model.lanes * parts)
    found, chunks = picks, table_bytes(b, size, entries) // (unit * per_chunk)
    for chunk in range(chunks):
        address = b.offset(element, table, i64(chunk * per_chunk))
        loaded = b.load(element, per_chunk, address, tag)
        if unit == 1 and chunks > 1:  # an OR is cheaper than a blend
            shuffled = _shuffle_chunk(b, loaded, _zeroing_others(b, picks, chunk))
            found = b.binary("or", found, shuffled) if chunk else shuffled
        else:
            shuffled = _shuffle_chunk(b, loaded, picks)
            here = b.compare("sge", picks, chunk * per_chunk)
            found = b.select(here, shuffled, found) if chunk else shuffled
    return b.cast("bitcast", found, model.element, model.lanes)


def _zeroing_others(b: Body, picks: Reg, chunk: int) -> Reg:
    """Picks for a byte shuffle of one chunk, which give zero for those of any other."""
    own = b.binary("xor", picks, 16 * chunk)
    return own if b.cpu.is_arm else b.intrinsic("uadd.sat", own, own.like(0x70))


def _shuffle_chunk(b: Body, chunk: Reg, picks: Reg) -> Reg:
    """`chunk[picks]`. Generic LLVM IR loses the shuffle when `picks` is invariant."""
    if chunk.element == "i32":
        width, name = 8, "x86.avx2.permd"
    elif b.cpu.is_arm:
        width, name = 16, "aarch64.neon.tbl1.v16i8"
    else:
        width = max(16, min(picks.lanes, b.cpu.vector_bytes))
        names = {16: "ssse3.pshuf.b.128", 32: "avx2.pshuf.b", 64: "avx512.pshuf.b.512"}
        name = f"x86.{names[width]}"
    table = b.shuffle(chunk, chunk, (k % chunk.lanes for k in range(width)))
    pieces = []
    for start in range(0, picks.lanes, width):
        own = b.shuffle(picks, picks, ((start + k) % picks.lanes for k in range(width)))
        pieces.append(b.call(f"llvm.{name}", chunk.element, width, table, own))
    whole = b.concatenate(pieces)
    return b.shuffle(whole, whole, range(picks.lanes))


def transpose(b: Body, size: int, target: Reg, sources: Reg, counts: Reg, longest: Reg) -> None:
    name = f"transpose.{size}x{sources.lanes}"
    if name not in b.module.items:
        _define_transpose(b.module, name, size, sources.lanes)
    b.do(f"call void @{name}({target}, {sources}, {counts}, {longest})")


def _define_transpose(module: Module, name: str, size: int, lanes: int) -> None:
    b, element = Body(module), f"i{8 * size}"
    params = [
        Reg("ptr", 0, "%target"),
        Reg("ptr", lanes, "%sources"),
        Reg("i32", lanes, "%counts"),
        Reg("i32", 0, "%longest"),
    ]
    target, sources, counts, longest = params
    side = min(COPY_SLACK // size, lanes)
    sources = b.select(b.compare("sgt", counts, 0), sources, b.splat(spare_bytes(b), lanes))
    done_so_far = b.stack("i32")
    b.store(constant("i32", 0, 0), done_so_far)

    def copy_until(stop: Reg, addresses: Callable[[Reg], Iterable[Reg]]) -> None:
        again, end = b.label(), b.label()
        b.jump(again)
        b.start(again)
        done = b.load("i32", 0, done_so_far)
        b.jump_if(b.compare("sge", done, stop), end)
        rows = [b.load(element, side, address) for address in addresses(done)]
        first = b.offset(type_text(element, lanes), target, b.resize(done, 64, True))
        for k, column in enumerate(_transpose_blocks(b, rows, side)):
            b.store(column, b.offset(element, first, i64(k * lanes)))
        b.store(b.binary("add", done, side), done_so_far)
        b.jump(again)
        b.start(end)

    def in_step(done: Reg) -> Iterable[Reg]:
        addresses = [b.offset(element, start, b.resize(done, 64, True)) for start in own]
        for address in addresses:  # a processor does not follow so many streams by itself
            settings = (constant("i32", 0, k) for k in _READ_INTO_NEAREST_CACHE)
            b.call("llvm.prefetch.p0", "void", 0, b.offset("i8", address, i64(_AHEAD)), *settings)
        return addresses

    def held_back(done: Reg) -> Iterable[Reg]:
        """A lane that has run out keeps reading just past its end."""
        starts = b.offset(element, sources, b.intrinsic("smin", counts, b.splat(done, lanes)))
        return (b.extract(starts, lane) for lane in range(lanes))

    own = [b.extract(sources, lane) for lane in range(lanes)]
    copy_until(b.call(f"llvm.vector.reduce.smin.{counts.suffix}", "i32", 0, counts), in_step)
    copy_until(longest, held_back)
    b.do("ret void")
    b.define(name, f"define internal void @{name}({', '.join(map(str, params))}) noinline nounwind")


def _transpose_blocks(b: Body, rows: list[Reg], side: int) -> list[Reg]:
    """The columns of `rows`. Each round interleaves within 16 bytes, as unpack instructions do."""
    lanes, half = len(rows), side // 2
    vectors = [b.concatenate(rows[k::side]) for k in range(side)]
    low = [k // side * side + k % side // 2 + k % 2 * lanes for k in range(lanes)]
    for _ in range(side.bit_length() - 1):
        vectors = [
            b.shuffle(x, y, (pick + shift for pick in low))
            for x, y in zip(vectors[:half], vectors[half:], strict=True)
            for shift in (0, half)
        ]
    return vectors
