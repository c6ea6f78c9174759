"""Looks small tables up in registers, by shuffles."""

from .abi import PAGE
from .text import Body, Reg, i64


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
            shuffled = shuffle_chunk(b, loaded, _zeroing_others(b, picks, chunk))
            found = b.binary("or", found, shuffled) if chunk else shuffled
        else:
            shuffled = shuffle_chunk(b, loaded, picks)
            here = b.compare("sge", picks, chunk * per_chunk)
            found = b.select(here, shuffled, found) if chunk else shuffled
    return b.cast("bitcast", found, model.element, model.lanes)


def _zeroing_others(b: Body, picks: Reg, chunk: int) -> Reg:
    """Picks for a byte shuffle of one chunk, which give zero for those of any other."""
    own = b.binary("xor", picks, 16 * chunk)
    return own if b.cpu.is_arm else b.intrinsic("uadd.sat", own, own.like(0x70))


def shuffle_chunk(b: Body, chunk: Reg, picks: Reg) -> Reg:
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
