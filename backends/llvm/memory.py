"""Vector loads and stores. An idle lane's access goes to a harmless place instead of a branch."""

from collections.abc import Iterator

from streamlang.ir.ops import Op
from streamlang.ir.types import BOOL

from .abi import PAGE
from .arithmetic import reduce_lanes
from .text import Body, Reg, constant, i64, sequence

_GATHERED = "i32", "i64", "float", "double"


def spare_bytes(b: Body) -> Reg:
    """Memory that idle lanes may read. Stores go to the stack, which threads do not share."""
    b.module.items["spare"] = "@spare = internal constant [64 x i8] zeroinitializer"
    return Reg("ptr", 0, "@spare")


def _addresses(b: Body, element: str, base: Reg, offsets: Reg, signed: bool) -> Iterator[Reg]:
    # Through memory, offsets are cheaper to take apart, and LLVM cannot hoist them lane by lane
    # out of a loop, which would take more registers than there are.
    spill = b.stack(offsets.type)
    b.do(f"store volatile {offsets}, {spill}")
    if not base.lanes:  # or LLVM may keep it as two parts, and add them again for every lane
        kept = b.stack("ptr", 8)
        b.do(f"store volatile {base}, {kept}")
        base = b.new("ptr", 0, f"load volatile ptr, {kept}")
    for lane in range(offsets.lanes):
        place = b.offset(offsets.element, spill, i64(lane))
        offset = b.new(offsets.element, 0, f"load volatile {offsets.element}, {place}")
        own = b.extract(base, lane) if base.lanes else base
        yield b.offset(element, own, b.resize(offset, 64, signed))


def _redirected(
    b: Body, element: str, base: Reg, offsets: Reg, signed: bool, mask: Reg, spare: Reg
) -> Iterator[Reg]:
    wanted = b.offset(element, base, b.resize(offsets, 64, signed))
    addresses = b.select(mask, wanted, b.splat(spare, mask.lanes))
    return (b.extract(addresses, lane) for lane in range(mask.lanes))


def gather(
    b: Body, element: str, base: Reg, offsets: Reg, signed: bool, mask: Reg | None, tag: str
) -> Reg:
    """Scalar loads, unless a trial has found the processor's own gathers to be quicker."""
    if b.module.tuning.hardware_gathers and element in _GATHERED:
        model = constant(element, offsets.lanes, 0)
        name = f"llvm.masked.gather.{model.suffix}.v{model.lanes}p0"
        places = b.offset(element, base, b.resize(offsets, 64, signed))
        return b.call(name, element, model.lanes, places, mask or _all(model.lanes), model)
    if mask and base.lanes:
        addresses = _redirected(b, element, base, offsets, signed, mask, spare_bytes(b))
    else:  # some lane has a valid offset from a shared base, so the base is valid too
        offsets = b.select(mask, offsets, offsets.like(0)) if mask else offsets
        addresses = _addresses(b, element, base, offsets, signed)
    result = Reg(element, offsets.lanes, "poison")
    for lane, address in enumerate(addresses):
        # Volatile keeps each load next to its offset. Else all the offsets come first, and spill.
        value = b.new(element, 0, f"load volatile {element}, {address}, align 1{tag}")
        result = b.insert(result, value, lane)
    return result


def strided_load(b: Body, model: Reg, address: Reg, stride: int, tag: str) -> Reg:
    """Whole vectors, and shuffles. The last is moved back, to end at the last lane's place."""
    lanes = model.lanes
    last = (stride - 1) * (lanes - 1)
    starts = [*range(0, last, lanes), last]
    result = Reg(model.element, lanes, "poison")
    for start in starts:
        part = b.load(model.element, lanes, b.offset(model.element, address, i64(start)), tag)
        places = ((lane, lane * stride - start) for lane in range(lanes))
        result = b.shuffle(result, part, (lanes + at if 0 <= at < lanes else k for k, at in places))
    return result


def scatter(
    b: Body, values: Reg, base: Reg, offsets: Reg, signed: bool, mask: Reg | None, tag: str
) -> None:
    if b.module.tuning.hardware_gathers and values.element in _GATHERED and b.cpu.has("avx512f"):
        name = f"llvm.masked.scatter.{values.suffix}.v{values.lanes}p0"
        places = b.offset(values.element, base, b.resize(offsets, 64, signed))
        b.call(name, "void", 0, values, places, mask or _all(values.lanes))
        return
    if mask:
        addresses = _redirected(b, values.element, base, offsets, signed, mask, b.stack("i64", 8))
    else:
        addresses = _addresses(b, values.element, base, offsets, signed)
    for lane, address in enumerate(addresses):
        b.store(b.extract(values, lane), address, tag)


def _has_masked_moves(b: Body, bits: int) -> bool:
    return b.cpu.has("avx512bw") or (b.cpu.has("avx") and bits >= 32)


def vector_load(b: Body, model: Reg, address: Reg, mask: Reg | None, tag: str) -> Reg:
    element, lanes = model.element, model.lanes
    if not mask:
        return b.load(element, lanes, address, tag)
    if _has_masked_moves(b, model.bits):
        name = f"llvm.masked.load.{model.suffix}.p0"
        return b.call(name, element, lanes, address, mask, constant(element, lanes, None))
    # Some lane is in bounds, so its whole page can be read. Volatile hides the rest from LLVM.
    within_page = b.binary("and", b.cast("ptrtoint", address, "i64"), PAGE - 1)
    is_safe = b.compare("ule", within_page, PAGE - lanes * model.bits // 8)
    return b.either(
        b.binary("or", is_safe, reduce_lanes(b, Op.AND, mask, BOOL)),
        model,
        lambda: b.new(element, lanes, f"load volatile {model.type}, {address}, align 1{tag}"),
        lambda: gather(b, element, b.splat(address, lanes), _numbers(lanes), True, mask, tag),
    )


def vector_store(
    b: Body, values: Reg, address: Reg, mask: Reg | None, private: bool, tag: str
) -> None:
    if mask and private:
        old = b.load(values.element, values.lanes, address, tag)
        # Otherwise LLVM would make this a masked store, which is very slow on AMD processors.
        values = b.opaque(b.select(mask, values, old))
    if not mask or private:
        b.store(values, address, tag)
    else:
        b.branch(
            reduce_lanes(b, Op.AND, mask, BOOL),
            lambda: b.store(values, address, tag),
            lambda: _store_some(b, values, address, mask, tag),
        )


def _store_some(b: Body, values: Reg, address: Reg, mask: Reg, tag: str) -> None:
    if b.cpu.has("avx512bw"):
        b.call(f"llvm.masked.store.{values.suffix}.p0", "void", 0, values, address, mask)
    else:
        scatter(b, values, address, _numbers(values.lanes), True, mask, tag)


def _all(lanes: int) -> Reg:
    return constant("i1", lanes, 1)


def _numbers(lanes: int) -> Reg:
    return sequence("i32", range(lanes))
