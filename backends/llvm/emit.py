"""Lane IR to an LLVM module: functions, control flow, and the ways in which a run can stop."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from streamlang.ir import nodes
from streamlang.ir.nodes import Block, Function, Operand, Statement, Value, constant_of
from streamlang.ir.types import BOOL, Vector, scalar_of
from streamlang.ir.walk import contains, functions_of
from streamlang.passes.pipeline import Lowered
from streamlang.passes.target import Spread

from .abi import ALIGNMENT, ENTRY, Site, Slot, Status
from .cpu import Cpu
from .text import Module, Reg, constant, i64, shape_of, type_text
from .values import Values

_CONTEXT, _CANCEL = Reg("ptr", 0, "%context"), Reg("ptr", 0, "%cancel")
_CONTEXT_SPACE = 0
# A loop of at most this many iterations does not poll for cancellation.
_SHORT_LOOP = 64


def emit(lowered: Lowered, cpu: Cpu) -> tuple[str, list[Site]]:
    module = Module(cpu)
    sites: list[Site] = []
    names = {function: f"kernel{k}" for k, function in enumerate(functions_of(lowered.function))}
    for function in names:
        writer = _FunctionWriter(module, function, names, sites, lowered)
        if function is lowered.function:
            writer.entry_point()
        else:
            writer.callee()
    return str(module), sites


class _Variable(NamedTuple):
    place: Reg
    value: Value


class _FunctionWriter(Values):
    def __init__(
        self,
        module: Module,
        function: Function,
        names: dict[Function, str],
        sites: list[Site],
        lowered: Lowered,
    ) -> None:
        super().__init__(module, function)
        self.function, self.names, self.sites = function, names, sites
        self.mask_bits = 8 * lowered.working_size
        self.names_faults = lowered.variant.spread is Spread.NOTHING
        self.scratch_top = self.stack("i64")
        self.loops: list[tuple[list[_Variable], str]] = []

    def entry_point(self) -> None:
        arguments = Reg("ptr", 0, "%arguments")
        for k, param in enumerate(self.function.body.params):
            address = self.offset("i64", arguments, i64(k))
            element, _ = shape_of(param.type)
            word = self.load("ptr" if element == "ptr" else "i64", 0, address)
            self.regs[param] = self.cast("trunc", word, element)
        self.store(self._read(Slot.SCRATCH_START), self.scratch_top)
        self._block(self.function.body)
        self.do(f"ret i32 {Status.DONE}")
        self.define(ENTRY, f"define i32 @{ENTRY}({arguments}, {_CONTEXT}, {_CANCEL}) nounwind")

    def callee(self) -> None:
        body, name = self.function.body, self.names[self.function]
        params = [_CONTEXT, _CANCEL, Reg("i64", 0, "%top")]
        self.store(params[-1], self.scratch_top)
        for k, param in enumerate(body.params):
            self.regs[param] = Reg(*shape_of(param.type), f"%p{k}")
        places = [Reg("ptr", 0, f"%result{k}") for k in range(len(body.results))]
        self._block(body)
        for result, place in zip(body.results, places, strict=True):
            self.store(self._widened(self.reg(result)), place)
        self.do(f"ret i32 {Status.DONE}")
        listed = ", ".join(map(str, [*params, *map(self.reg, body.params), *places]))
        self.define(name, f"define internal i32 @{name}({listed}) noinline nounwind")

    def _slot(self, slot: int) -> Reg:
        return self.offset("i64", _CONTEXT, i64(slot))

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
        fault = statement.fault.name if isinstance(statement, nodes.Check) else None
        unsigned = [not scalar_of(detail.type).is_signed for detail in details]
        type_name = getattr(statement, "type_name", "")
        self.sites.append(Site(fault, type_name, unsigned, statement.position))
        return i64(len(self.sites) - 1)

    def _widened(self, reg: Reg) -> Reg:
        """A vector of bools as it crosses a branch: in the working width, like x86's own masks."""
        if reg.element != "i1" or not reg.lanes:
            return reg
        wide = self.resize(reg, self.mask_bits, True)
        words = wide.lanes * wide.bits // 32
        if not words or self.cpu.has("avx512bw"):
            return wide
        # Unless it is hidden from LLVM, that narrows it again, and repacks it in each iteration.
        hidden = self.intrinsic("arithmetic.fence", self.cast("bitcast", wide, "float", words))
        return self.cast("bitcast", hidden, wide.element, wide.lanes)

    def _stored_shape(self, value: Value) -> tuple[str, int]:
        is_mask = isinstance(value.type, Vector) and value.type.element is BOOL
        element, lanes = shape_of(value.type)
        return (f"i{self.mask_bits}" if is_mask else element), lanes

    def _variables(self, values: Iterable[Value]) -> list[_Variable]:
        return [_Variable(self.stack(type_text(*self._stored_shape(x))), x) for x in values]

    def _assign(self, variables: Sequence[_Variable], operands: Iterable[Operand]) -> None:
        for variable, operand in zip(variables, operands, strict=True):
            self.store(self._widened(self.reg(operand)), variable.place)

    def _fetch(self, variables: Sequence[_Variable], values: Iterable[Value]) -> None:
        for variable, value in zip(variables, values, strict=True):
            reg = self.load(*self._stored_shape(value), variable.place)
            is_mask = reg.element != shape_of(value.type)[0]
            self.regs[value] = self.compare("slt", reg, 0) if is_mask else reg

    def _block(self, block: Block) -> None:
        for statement in block.body:
            match statement:
                case nodes.If():
                    self._if(statement)
                case nodes.Loop():
                    self._loop(statement)
                case nodes.Exit():
                    self._exit(statement)
                case nodes.Check():
                    self._check(statement)
                case nodes.Call():
                    self._call(statement)
                case nodes.Alloc():
                    self.regs[statement.result] = self._alloc(statement)
                case nodes.Reserve():
                    self.regs[statement.result] = self._reserve(statement)
                case _:
                    self.straight_line(statement)

    def _if(self, branch: nodes.If) -> None:
        variables = self._variables(branch.results)

        def arm(block: Block) -> None:
            self._block(block)
            self._assign(variables, block.results)

        then, otherwise = branch.regions
        self.branch(self.reg(branch.args[0]), lambda: arm(then), lambda: arm(otherwise))
        self._fetch(variables, branch.results)

    def _loop(self, loop: nodes.Loop) -> None:
        variables, again, end = self._variables(loop.carried), self.label(), self.label()
        self._assign(variables, loop.inits)
        frees = contains(loop.body, nodes.Alloc) and not loop.keeps_scratch
        top, counter = self.load("i64", 0, self.scratch_top), self.stack("i64")
        if isinstance(loop, nodes.For):  # a 64-bit counter cannot wrap, and indexes directly
            start, stop = map(self.exactly, loop.args[:2])
            self.store(start, counter)
        self.jump(again)
        self.start(again)
        if isinstance(loop, nodes.For):
            count = self.wide[loop.counter] = self.load("i64", 0, counter)
            self.jump_if(self.compare("sge" if loop.step > 0 else "sle", count, stop), end)
            self.regs[loop.counter] = self.resize(count, 32, True)
            self.store(self.binary("add nsw", count, loop.step), counter)
        self._fetch(variables, loop.carried)
        if frees:
            self.store(top, self.scratch_top)
        self.loops.append((variables, end))
        self._block(loop.body)
        self.loops.pop()
        self._assign(variables, loop.body.results)
        if not _is_short(loop):
            flag = self.new("i8", 0, f"load volatile i8, {_CANCEL}")
            self._stop_if(self.compare("ne", flag, 0), Status.CANCELLED, {})
        self.jump(again)
        self.start(end)
        if frees:
            self.store(top, self.scratch_top)
        self._fetch(variables, loop.results)

    def _exit(self, exit: nodes.Exit) -> None:
        (variables, end), leave, onward = self.loops[-1], self.label(), self.label()
        self.do(f"br {self.reg(exit.args[0])}, label %{leave}, label %{onward}")
        self.start(leave)
        self._assign(variables, exit.args[1:])
        self.jump(end)
        self.start(onward)

    def _check(self, check: nodes.Check) -> None:
        ok, *details = check.args
        notes: dict[int, Reg] = {}
        if self.names_faults:  # elsewhere the details would only take up registers
            notes = {Slot.DETAILS + k: self.exactly(x) for k, x in enumerate(details)}
            notes[Slot.SITE] = self._site(check, details)
        self._stop_if(self.binary("xor", self.reg(ok), 1), Status.FAULT, notes)

    def _call(self, call: nodes.Call) -> None:
        variables = self._variables(call.results)
        args = [_CONTEXT, _CANCEL, self.load("i64", 0, self.scratch_top), *map(self.reg, call.args)]
        listed = ", ".join(map(str, [*args, *(variable.place for variable in variables)]))
        status = self.new("i32", 0, f"call i32 @{self.names[call.callee]}({listed})")
        self._stop_if(self.compare("ne", status, Status.DONE), status, {})
        self._fetch(variables, call.results)

    def _alloc(self, alloc: nodes.Alloc) -> Reg:
        element_bytes = scalar_of(alloc.result.type).size
        size = self.binary("mul", self.reg(alloc.args[0]), element_bytes)
        if alloc.on_stack:
            address = self.stack(f"[{constant_of(alloc.args[0]) * element_bytes + ALIGNMENT} x i8]")
        else:
            top = self.load("i64", 0, self.scratch_top)
            end = self.binary("add", top, self.binary("or", size, ALIGNMENT - 1))
            end = self.binary("add", end, 1)
            notes: dict[int, Reg] = {Slot.SCRATCH_WANTED: end, Slot.SITE: self._site(alloc)}
            full = self.compare("ugt", end, self._read(Slot.SCRATCH_END))
            self._stop_if(full, Status.NEEDS_SCRATCH, notes)
            self.store(end, self.scratch_top)
            address = self.cast("inttoptr", top, "ptr")
        if alloc.zeroed:
            zero, volatile = constant("i8", 0, 0), constant("i1", 0, 0)
            self.call("llvm.memset.p0.i64", "void", 0, address, zero, size, volatile)
        if not alloc.on_stack:
            # Scratch reuses memory under another alias tag, so no access may move across this.
            self.do('fence syncscope("singlethread") seq_cst')
        return address

    def _reserve(self, reserve: nodes.Reserve) -> Reg:
        slot = Slot.CURSORS + 2 * reserve.cursor
        first = self._read(slot)
        end = self.binary("add", first, self.reg(reserve.args[0]))
        self._write(slot, end)
        self._stop_if(self.compare("ugt", end, self._read(slot + 1)), Status.NEEDS_OUTPUT, {})
        return first


def _is_short(loop: nodes.Loop) -> bool:
    bounds = [constant_of(bound) for bound in loop.args[:2]]
    if (
        not isinstance(loop, nodes.For)
        or None in bounds
        or contains(loop.body, nodes.Loop, nodes.Call)
    ):
        return False
    return len(range(*bounds, loop.step)) <= _SHORT_LOOP
