"""Lane IR to an LLVM module for the device. Control flow and arithmetic are those of the host."""

from streamlang.ir import statements as ir
from streamlang.ir.lane_statements import PrefixSum
from streamlang.ir.statements import Function, Statement
from streamlang.ir.types import scalar_of
from streamlang.ir.walk import functions_of
from streamlang.passes.target import Lowered

from ...common.convention import Signature
from ...common.mapping import WARP
from ...llvm.abi import Status
from ...llvm.cpu import Cpu
from ...llvm.functions import FunctionWriter
from ...llvm.margins import Margins
from ...llvm.text import Module, Reg, i64, stored_as
from ..abi import ALIGNMENT, PAIRED, Cursor, Layout, Scratch, Site, Word, threads_for
from .barriers import Barrier, with_barriers
from .collectives import Collectives
from .device_body import DeviceBody
from .entry import Entry
from .latency import with_loads_in_flight
from .pairs import Half, LoadPair, Pair, StorePair, gains_by_pairs, in_pairs
from .saturation import Opaque, in_whole_words
from .scratch_sites import scratch_sites
from .threads import Interleave, ReduceThreads, ThreadNumber, per_thread

# Reading the status is slow, so it is done at one in this many of the places where a host polls.
_POLLS_APART = 64


class DeviceProgram:
    def __init__(self, lowered: Lowered, device: Cpu, signature: Signature) -> None:
        self.lowered, self.device, self.signature = lowered, device, signature
        root, lanes = with_loads_in_flight(with_barriers(lowered)), lowered.lanes
        self.root = in_whole_words(in_pairs(root) if lanes == PAIRED else per_thread(root, lanes))
        self.sites = scratch_sites(self.root)
        self.numbers = {x: k for k, x in enumerate(self.sites)}
        self.layout = Layout(signature.cursor_count, len(self.sites))
        self.names = {function: f"kernel{k}" for k, function in enumerate(functions_of(self.root))}

    @property
    def facts(self) -> tuple[list[Scratch], bool]:
        return [*self.sites.values()], gains_by_pairs(self.lowered)

    def text(self, in_shared: frozenset[int]) -> str:
        """With the allocations of these numbers in shared memory."""
        module = Module(self.device)
        for function in self.names:
            inlining = "alwaysinline" if function is self.root else "noinline"
            _ThreadWriter(module, function, self, in_shared).callee(f"convergent {inlining}")
        Entry(module, self.lowered.lanes, self.layout).write(self.names[self.root], self.signature)
        return str(module)


class _ThreadWriter(DeviceBody, FunctionWriter):
    """Its top of scratch is a distance into the group's own part."""

    def __init__(
        self, module: Module, function: Function, program: DeviceProgram, in_shared: frozenset[int]
    ) -> None:
        lowered = program.lowered
        super().__init__(module, function, program.names, [], lowered, Margins(lowered))
        self.layout, self.numbers, self.in_shared = program.layout, program.numbers, in_shared
        self.block, self.lanes = Collectives(self, threads_for(lowered.lanes)), lowered.lanes
        self.polls, self.mask_bits = (self.counter(), self.counter()), 1
        self._parted: tuple[Reg, str] | None = None  # a warp's failure, and where it then goes

    def straight_line(self, statement: Statement) -> None:
        match statement:
            case Barrier():
                self.block.barrier()
            case ThreadNumber():
                self.regs[statement.result] = self.block.number()
            case ReduceThreads(op=op, threads=threads):
                value, type = self.reg(statement.value), scalar_of(statement.result.type)
                self.regs[statement.result] = self.block.reduce(op, value, type, threads)
            case PrefixSum():
                self.regs[statement.result] = self.block.prefix_sum(self.reg(statement.vector))
            case Opaque(value=value):
                self.regs[statement.result] = self.hidden(self.reg(value))
            case Interleave():
                self._interleave(statement)
            case Pair(low=low, high=high):
                both = self.insert(Reg(self.reg(low).element, 2, "poison"), self.reg(low), 0)
                self.regs[statement.result] = self.insert(both, self.reg(high), 1)
            case Half(pair=pair, number=number):
                self.regs[statement.result] = self.extract(self.reg(pair), number)
            case LoadPair(buffer=buffer, space=space):
                word = self.load("i32", 0, self.reg(buffer), self.module.alias_tag(space))
                self.regs[statement.result] = self.cast("bitcast", word, "i16", 2)
            case StorePair(buffer=buffer, value=value, space=space):
                word = self.cast("bitcast", self.reg(value), "i32", 0)
                self.store(word, self.reg(buffer), self.module.alias_tag(space))
            case _:
                super().straight_line(statement)

    def _loop(self, loop: ir.Loop) -> None:
        """In an independent loop a block's warps part. One that must stop waits at its end."""
        is_parting = isinstance(loop, ir.For) and loop.was_parallel and self.block.threads > WARP
        if not is_parting or self.block.are_apart:
            super()._loop(loop)
            return
        has_failed, self.block.are_apart = self.stack("i1"), True
        self.store(Reg("i1", 0, "0"), has_failed)
        self._parted = has_failed, ""
        super()._loop(loop)
        self._parted, self.block.are_apart = None, False
        self._stop_if(self.block.any(self.load("i1", 0, has_failed)), Status.CANCELLED, {})

    def _count(self, loop: ir.For, again: str, end: str) -> None:
        if self._parted and not self._parted[1]:
            self._parted = self._parted[0], end
        super()._count(loop, again, end)

    def _stop_if(self, condition: Reg, status: Reg | Status, notes: dict[int, Reg]) -> None:
        if not self._parted:
            super()._stop_if(condition, status, notes)
            return
        assert isinstance(status, Status)
        (has_failed, end), onward = self._parted, self.label()
        self.jump_if(self.binary("xor", condition, 1), onward)
        self.set_if_zero(Word.STATUS, i64(status))
        self.store(Reg("i1", 0, "1"), has_failed)
        self.jump(end)
        self.start(onward)

    def _poll(self, loop: ir.Loop, iterations: int = 1) -> None:
        counter = self.polls[self.block.are_apart]  # warps that are apart count differently
        polls = self.binary("add", self.load("i64", 0, counter), 1)
        self.store(polls, counter)

        def poll() -> None:
            self._stop_if(self.is_over(), Status.CANCELLED, {})

        self.branch(self.compare("eq", self.binary("urem", polls, _POLLS_APART), 0), poll)

    def _reserve(self, reserve: ir.Reserve) -> Reg:
        count = self.reg(reserve.count)
        taken, places = (self.layout.cursor(reserve.cursor, word) for word in Cursor)
        first = self.block.once(lambda: self.update("add", taken, count))
        is_full = self.compare("ugt", self.binary("add", first, count), self.given(places))
        self._stop_if(is_full, Status.NEEDS_OUTPUT, {})
        return first

    def _alloc(self, alloc: ir.Alloc) -> Reg:
        size = self.binary("mul", self.reg(alloc.count), scalar_of(alloc.result.type).size)
        start, room, largest = (self.layout.site(self.numbers[alloc], word) for word in Site)
        if ir.constant_of(alloc.count) is None:
            self.raise_to(largest, size)

        if self.numbers[alloc] in self.in_shared:
            if ir.constant_of(alloc.count) is None:
                self._stop_if(self.compare("ugt", size, self.given(room)), Status.NEEDS_SCRATCH, {})
            base = self.block.shared("scratch", "external addrspace(3) global [0 x i8]")
            before = self.binary("mul", self.block.group_in_block(), self.given(Word.SHARED_BYTES))
            address = self.offset("i8", base, self.binary("add", before, self.given(start)))
        else:
            address = self._in_global_memory(alloc, size)
        self.block.barrier()  # other threads may still be using what was here
        if alloc.zeroed:
            words = self.binary("lshr", self.binary("add", size, 7), 3)
            self.repeat(
                self._thread(),
                words,
                self.block.threads,
                lambda k: self.store(i64(0), self.offset("i64", address, k)),
            )
            self.block.barrier()
        return address

    def _in_global_memory(self, alloc: ir.Alloc, size: Reg) -> Reg:
        top, room = self.load("i64", 0, self.scratch_top), self.given(Word.SCRATCH_BYTES)
        header = ALIGNMENT * (alloc in self.compacted)
        rounded = self.binary("and", self.binary("add", size, header + ALIGNMENT - 1), -ALIGNMENT)
        end = self.binary("add", top, rounded)
        self.raise_to(Word.SCRATCH_WANTED, end)
        self._stop_if(self.compare("ugt", end, room), Status.NEEDS_SCRATCH, {})
        self.store(end, self.scratch_top)
        address = self.scratch_address(top)
        if not header:
            return address
        self.block.barrier()
        self.branch(self.compare("eq", self._thread(), 0), lambda: self.store(rounded, address))
        return self.offset("i8", address, i64(header))

    def scratch_address(self, place: Reg) -> Reg:
        before = self.binary("mul", self.block.group(), self.given(Word.SCRATCH_BYTES))
        start = self.global_address(self.given(Word.SCRATCH_START))
        return self.offset("i8", start, self.binary("add", before, place))

    def in_any_lane(self, flags: Reg) -> Reg:
        return self.block.any(super().in_any_lane(flags))

    def meet(self) -> None:
        self.block.barrier()

    def move_down(self, target: Reg, source: Reg, size: Reg) -> None:
        words = self.binary("lshr", size, 3)

        def move_a_word_each(first: Reg) -> None:
            """Threads beyond the end all take the last word."""
            own = self.binary("add", first, self._thread())
            own = self.intrinsic("umin", own, self.binary("sub", words, 1))
            word = self.load("i64", 0, self.offset("i64", source, own))
            self.block.barrier()
            self.store(word, self.offset("i64", target, own))

        self.repeat(i64(0), words, self.block.threads, move_a_word_each)
        self.block.barrier()

    def _interleave(self, statement: Interleave) -> None:
        target, source, count, longest, lane = statement.args
        element = stored_as(scalar_of(target.type))

        def move(i: Reg) -> None:
            place = self.binary("add", self.binary("mul", i, self.lanes), self.exactly(lane))
            value = self.load(element, 0, self.offset(element, self.reg(source), i))
            self.store(value, self.offset(element, self.reg(target), place))

        def move_if_there(i: Reg) -> None:
            self.branch(self.compare("slt", i, self.exactly(count)), lambda: move(i))

        # If a loop's count were each thread's own, the assembler could not keep the warp together.
        self.repeat(i64(0), self.exactly(longest), 1, move_if_there)

    def _thread(self) -> Reg:
        return self.resize(self.block.number(), 64, False)
