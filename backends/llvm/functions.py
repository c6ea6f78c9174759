"""One function of lane IR to LLVM: its control flow, and the ways in which a run can stop."""

from collections.abc import Iterable, Sequence

from streamlang.ir import statements as ir
from streamlang.ir.ops import Op
from streamlang.ir.statements import Block, Function, Operand, Statement, Value, constant_of
from streamlang.ir.types import BOOL, scalar_of
from streamlang.ir.walk import contains
from streamlang.passes.target import Lowered, Spread

from . import scalar_loops, truncation, work_sharing
from .abi import ALIGNMENT, ENTRY, Site, Slot, Status
from .arithmetic import reduce_lanes
from .compaction import Compactor, ScratchOwner, compacted_allocations
from .margins import Margins
from .text import Module, Reg, constant, i64, shape_of, type_text
from .values import Values

CONTEXT, CANCEL = Reg("ptr", 0, "%context"), Reg("ptr", 0, "%cancel")
_CONTEXT_SPACE = 0
# The most iterations that an innermost loop runs without polling for cancellation.
_STRETCH = 1 << 14


class FunctionWriter(Values, ScratchOwner):
    def __init__(
        self,
        module: Module,
        function: Function,
        names: dict[Function, str],
        sites: list[Site],
        lowered: Lowered,
        margins: Margins,
    ) -> None:
        super().__init__(module, function, margins, mask_bits=8 * lowered.working_size)
        self.names, self.sites = names, sites
        self.has_precise_faults = lowered.mapping.spread is Spread.SCALAR
        if not self.has_precise_faults:
            found = truncation.covering_checks(function.body, self.checked_floats, self.definition)
            self.covered = dict(found)
        self.scratch_top = self.stack("i64")
        self.loops: list[tuple[list[Reg], str]] = []
        self.compacted = compacted_allocations(function)
        asked = scalar_loops.attributes(function, self.cpu, module.tuning.is_hosted)
        self._attributes = f"nounwind{asked}"

    def entry_point(self) -> None:
        arguments = Reg("ptr", 0, "%arguments")
        for k, param in enumerate(self.function.body.params):
            address = self.offset("i64", arguments, i64(k))
            element, _ = shape_of(param.type)
            word = self.load("i64" if element.startswith("i") else element, 0, address)
            self.regs[param] = self.cast("trunc", word, element)
        self.store(self._read(Slot.SCRATCH_START), self.scratch_top)
        self._body()
        for k, result in enumerate(map(self.reg, self.function.body.results)):
            word = self.cast("zext", result, "i8") if result.element == "i1" else result
            self.store(word, self.offset("i64", arguments, i64(k)))
        self.do(f"ret i32 {Status.DONE}")
        self.define(
            ENTRY, f"define i32 @{ENTRY}({arguments}, {CONTEXT}, {CANCEL}) {self._attributes}"
        )

    def callee(self, attributes: str = "noinline") -> None:
        body, name = self.function.body, self.names[self.function]
        params = [CONTEXT, CANCEL, Reg("i64", 0, "%top")]
        self.store(params[-1], self.scratch_top)
        for k, param in enumerate(body.params):
            held = Reg(*self.held_shape(param.type), f"%p{k}")
            params.append(held._replace(element=_passed_as(held)))
            self.hold(param, self.cast("trunc", params[-1], held.element))
        places = [Reg("ptr", 0, f"%result{k}") for k in range(len(body.results))]
        self._body()
        self._assign(places, body.results)
        self.do(f"ret i32 {Status.DONE}")
        listed = ", ".join(map(str, [*params, *places]))
        self.define(name, f"define internal i32 @{name}({listed}) {attributes} {self._attributes}")

    def _body(self) -> None:
        self._block(self.function.body)

    def _slot(self, slot: int) -> Reg:
        return self.offset("i64", CONTEXT, i64(slot))

    def _read(self, slot: int) -> Reg:
        return self.load("i64", 0, self._slot(slot), self.module.alias_tag(_CONTEXT_SPACE))

    def _write(self, slot: int, value: Reg) -> None:
        self.store(value, self._slot(slot), self.module.alias_tag(_CONTEXT_SPACE))

    def _stop_if(self, condition: Reg, status: Reg | Status, notes: dict[int, Reg]) -> None:
        stop, onward = self.label(), self.label()
        self.do(f"br {condition}, label %{stop}, label %{onward}, !prof !1")
        self.start(stop)
        for slot, value in notes.items():
            self._write(slot, value)
        self.do(f"ret {status if isinstance(status, Reg) else constant('i32', 0, status)}")
        self.start(onward)

    def _site(self, statement: Statement, details: Sequence[Operand] = ()) -> Reg:
        fault = statement.fault.name if isinstance(statement, ir.Check) else None
        unsigned = [not scalar_of(detail.type).is_signed for detail in details]
        wording = getattr(statement, "wording", "") or getattr(statement, "template", "")
        self.sites.append(Site(fault, wording, unsigned, statement.position[:6]))
        return i64(len(self.sites) - 1)

    def _variables(self, values: Iterable[Value]) -> list[Reg]:
        return [self.stack(type_text(*self.held_shape(value.type))) for value in values]

    def _assign(self, variables: Sequence[Reg], operands: Iterable[Operand]) -> None:
        for variable, operand in zip(variables, operands, strict=True):
            self.store(self.held(operand), variable)

    def _fetch(self, variables: Sequence[Reg], values: Iterable[Value]) -> None:
        for variable, value in zip(variables, values, strict=True):
            self.hold(value, self.load(*self.held_shape(value.type), variable))

    def _block(self, block: Block) -> None:
        outer = self.source
        for statement in block.body:
            self.write_for(statement)
            match statement:
                case ir.If():
                    self._if(statement)
                case ir.Loop():
                    self._loop(statement)
                case ir.Exit():
                    self._exit(statement)
                case ir.Check() if statement in self.covered:
                    pass
                case ir.Check():
                    self._check(statement)
                case ir.Call():
                    self._call(statement)
                case ir.Alloc():
                    self.regs[statement.result] = self._alloc(statement)
                case ir.Reserve():
                    self.regs[statement.result] = self._reserve(statement)
                case _:
                    self.straight_line(statement)
        self.write_for(outer)

    def _if(self, branch: ir.If) -> None:
        variables = self._variables(branch.results)

        def arm(block: Block) -> None:
            self._block(block)
            self._assign(variables, block.results)

        then, otherwise = branch.regions
        self.branch(self.reg(branch.condition), lambda: arm(then), lambda: arm(otherwise))
        self._fetch(variables, branch.results)

    def _loop(self, loop: ir.Loop) -> None:
        variables, again, end = self._variables(loop.carried), self.label(), self.label()
        self._assign(variables, loop.inits)
        frees = contains(loop.body, ir.Alloc) and not loop.keeps_scratch
        top = self.load("i64", 0, self.scratch_top)
        compactor = Compactor(self, top) if loop.keeps_scratch else None
        if isinstance(loop, ir.For):
            self._count(loop, again, end)
        else:
            self.jump(again)
            self.start(again)
            self._poll(loop)
        if compactor:
            held = zip(variables, (shape_of(x.type) for x in loop.carried), strict=True)
            compactor.compact_if_due([(x, lanes) for x, (kind, lanes) in held if kind == "ptr"])
        self._fetch(variables, loop.carried)
        if frees:
            self.store(top, self.scratch_top)
        self.loops.append((variables, end))
        self._block(loop.body)
        self.loops.pop()
        self._assign(variables, loop.body.results)
        is_innermost = not contains(loop.body, ir.Loop, ir.Call)
        shuffles = (isinstance(loop, ir.For) and loop.shuffles) or scalar_loops.shifts(loop)
        copies = 1 if self.module.tuning.leans_on_llvm else scalar_loops.unrolling(loop)
        self.jump(again, self.module.loop_tag(shuffles, copies) if is_innermost else "")
        self.start(end)
        if frees:
            self.store(top, self.scratch_top)
        self._fetch(variables, loop.results)

    def _count(self, loop: ir.For, again: str, end: str) -> None:
        """The head of a counted loop. Its 64-bit counter cannot wrap, and indexes directly."""
        start, stop = map(self.exactly, loop.bounds)
        reached, nearer = ("sge", "smin") if loop.step > 0 else ("sle", "smax")
        counter, innermost = (self.stack("i64"), not contains(loop.body, ir.Loop, ir.Call))
        self.store(start, counter)
        is_long = loop.trips is None or loop.trips > _STRETCH
        if innermost and is_long and not (self.loops and scalar_loops.is_one_pass(loop)):
            # It runs in stretches, and polls only between them.
            def end_stretch_after(first: Reg) -> None:
                further = self.binary("add nsw", first, _STRETCH * loop.step)
                self.store(self.intrinsic(nearer, stop, further), limit)

            limit, stretch, between = self.stack("i64"), self.label(), self.label()
            end_stretch_after(start)
            self.jump(stretch)
            self.start(between)
            last, more = self.load("i64", 0, limit), self.label()
            self.jump_if(self.compare("ne", last, stop), more, rare=True)
            self.jump(end)
            self.start(more)
            self._poll(loop, _STRETCH)
            end_stretch_after(self.load("i64", 0, counter))
            self.jump(stretch)
            self.start(stretch)
            stop, end = self.load("i64", 0, limit), between
        self.jump(again)
        self.start(again)
        count = self.wide[loop.counter] = self.load("i64", 0, counter)
        self.jump_if(self.compare(reached, count, stop), end)
        self.regs[loop.counter] = self.resize(count, 32, True)
        self.store(self.binary("add nsw", count, loop.step), counter)
        if not innermost:
            self._poll(loop)

    def _poll(self, loop: ir.Loop, iterations: int = 1) -> None:
        flag = self.new("i8", 0, f"load volatile i8, {CANCEL}")
        self._stop_if(self.compare("ne", flag, 0), Status.CANCELLED, {})

    def _exit(self, exit: ir.Exit) -> None:
        (variables, end), leave, onward = self.loops[-1], self.label(), self.label()
        self.do(f"br {self.reg(exit.condition)}, label %{leave}, label %{onward}")
        self.start(leave)
        self._assign(variables, exit.values)
        self.jump(end)
        self.start(onward)

    def _check(self, check: ir.Check) -> None:
        notes = self._notes(check)
        x = self.checked_floats.get(check)
        holds = truncation.truncated(self, self.reg(x))[1] if x else self.reg(check.ok)
        self._stop_if(self.binary("xor", holds, 1), Status.FAULT, notes)

    def _notes(self, check: ir.Check) -> dict[int, Reg]:
        if not self.has_precise_faults:  # the details would only take up registers
            return {}
        details = {Slot.DETAILS + k: self.exactly(x) for k, x in enumerate(check.details)}
        return {**details, Slot.SITE: self._site(check, check.details)}

    def _call(self, call: ir.Call) -> None:
        variables = self._variables(call.results)
        args = [CONTEXT, CANCEL, self.load("i64", 0, self.scratch_top)]
        args += [self.cast("sext", x, _passed_as(x)) for x in map(self.held, call.args)]
        if call.shared:
            status = work_sharing.shared_call(self, self.names[call.callee], args)
        else:
            listed = ", ".join(map(str, [*args, *variables]))
            status = self.new("i32", 0, f"call i32 @{self.names[call.callee]}({listed})")
        self._stop_if(self.compare("ne", status, Status.DONE), status, {})
        self._fetch(variables, call.results)

    def _alloc(self, alloc: ir.Alloc) -> Reg:
        element = scalar_of(alloc.result.type)
        size = self.binary("mul", self.reg(alloc.count), element.size)
        margin = self.margins.bytes_for(element)
        if alloc.on_stack:
            room = constant_of(alloc.count) * element.size + 2 * margin + ALIGNMENT
            address = self.stack(f"[{room} x i8]")
        else:
            top = self.load("i64", 0, self.scratch_top)
            header = ALIGNMENT * (alloc in self.compacted)
            end = self.binary("add", top, self.binary("or", size, ALIGNMENT - 1))
            end = self.binary("add", end, 1 + 2 * margin + header)
            notes: dict[int, Reg] = {Slot.SCRATCH_WANTED: end, Slot.SITE: self._site(alloc)}
            full = self.compare("ugt", end, self._read(Slot.SCRATCH_END))
            self._lacks_scratch(full, notes)
            self.store(end, self.scratch_top)
            address = self.scratch_address(top)
            if header:
                self.store(self.binary("sub", end, top), address)
                margin += header
        address = self.offset("i8", address, i64(margin))
        if alloc.zeroed:
            zero, volatile = constant("i8", 0, 0), constant("i1", 0, 0)
            self.call("llvm.memset.p0.i64", "void", 0, address, zero, size, volatile)
        if not alloc.on_stack:
            # Scratch reuses memory under another alias tag, so no access may move across this.
            self.do('fence syncscope("singlethread") seq_cst')
        return address

    def _lacks_scratch(self, is_full: Reg, notes: dict[int, Reg]) -> None:
        self._stop_if(is_full, Status.NEEDS_SCRATCH, notes)

    def scratch_address(self, place: Reg) -> Reg:
        return self.cast("inttoptr", place, "ptr")

    def in_any_lane(self, flags: Reg) -> Reg:
        return reduce_lanes(self, Op.OR, flags, BOOL) if flags.lanes else flags

    def move_down(self, target: Reg, source: Reg, size: Reg) -> None:
        self.call("llvm.memmove.p0.p0.i64", "void", 0, target, source, size, constant("i1", 0, 0))

    def _reserve(self, reserve: ir.Reserve) -> Reg:
        slot = Slot.CURSORS + 2 * reserve.cursor
        first = self._read(slot)
        end = self.binary("add", first, self.reg(reserve.count))
        self._write(slot, end)
        if not reserve.is_sure:
            self._stop_if(self.compare("ugt", end, self._read(slot + 1)), Status.NEEDS_OUTPUT, {})
        return first


def _passed_as(argument: Reg) -> str:
    """LLVM 22 can abort on an argument that is an AVX-512 mask, so those go as bytes."""
    return "i8" if argument.lanes and argument.element == "i1" else argument.element
