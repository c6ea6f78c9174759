"""Closure conversion of a stream kernel: what lives across its loop becomes an explicit state.

An address is kept as a tag and an offset, so that slices and swapped arrays still share memory as
they did. Scratch or a record's array that a kept address points into becomes a block of the state.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache

from ...errors import CompileError
from ...ir import statements as ir
from ...ir.builder import constant, i32
from ...ir.faults import Fault
from ...ir.layout import (
    ArrayParts,
    assume_lengths,
    columns_of,
    dense_strides,
    parts_of,
    split_parts,
)
from ...ir.ops import Op
from ...ir.process import Process, StateBlock
from ...ir.statements import FALSE, TRUE, Const, Function, Operand, Operands, Statement, Value
from ...ir.types import I32, MAX_LENGTH, Array, Buffer, Struct, Type, scalar_of, tuple_of
from ...ir.verifier import verify
from ...ir.walk import Rewriter, walk
from ..scalar.dead_code import remove_dead_code
from .fat_pointers import ZERO, FatPointers
from .liveness import Liveness, Web
from .normal_form import normal_form

# A register is named by what it is of: a kept value, a block's number, or nothing.
Name = tuple[object, str]
_HAS_TO_GREET: Name = None, "fresh"  # whether the set-up's yields are still to be given
_BLANK: Name = None, "blank"


@lru_cache(maxsize=64)
def split(whole: Function) -> Process:
    """Its first parameter is the stream, as an array."""
    function, stops = normal_form(whole)
    live, (stream, *fixed) = Liveness(function), whole.params
    assert isinstance(stream, Array)
    starter = _Part(live, {}, [])
    start = starter.function(fixed, starter.start)
    firsts, blocks = starter.registers, starter.described_blocks()
    names = [name for name, value in firsts.items() if _may_change(live, name, value)]
    if not (names or blocks):  # a column of states must have something to be as long as
        firsts[_BLANK], names = FALSE, [_BLANK]
    registers = tuple(scalar_of(firsts[name].type) for name in names)
    state = tuple_of(*registers, *(Array(block.scalar, 1) for block in blocks))
    first_state = [*(firsts[name] for name in names), *start.body.results]
    start = replace(start, body=replace(start.body, results=tuple(first_state)))
    start = replace(start, returns=state, yields=None)
    stepper, flusher = _Part(live, firsts, names), _Part(live, firsts, names)
    step = stepper.function([state, stream.element, *fixed], stepper.step)
    flush = flusher.function([state, *fixed], flusher.flush)
    start, step, flush = map(_finished, (start, replace(step, returns=state), flush))
    flags = {name[0]: k for k, name in enumerate(names) if name[1] == "replaced"}
    blocks = [
        StateBlock(x.scalar, None, flags[k]) if k in flags else x for k, x in enumerate(blocks)
    ]
    has_ended = names.index((live.loop.carried[-1], "value")) if stops else None
    return Process(whole, registers, tuple(blocks), start, step, flush, has_ended)


def _finished(function: Function) -> Function:
    verify(function := remove_dead_code(function))
    return function


def _may_change(live: Liveness, name: Name, first: Operand) -> bool:
    """Or may not be known until the set-up has run."""
    return name[0] not in live.invariants or not isinstance(first, Const)


class _Part(FatPointers):
    """Writes one of the three functions. Those after `start` are given what that has found."""

    def __init__(self, live: Liveness, firsts: dict[Name, Operand], names: list[Name]) -> None:
        super().__init__(live.blocks + len(live.homes), live.made_in_loops)
        self.live, self.names, self.registers = live, names, dict(firsts)
        self.position = live.function.position
        self.blocks: list[tuple[Operand, Operand]] = []  # each one's buffer and length
        self.is_starting = False

    def function(self, types: list[Type], fill: Callable[..., Operands]) -> Function:
        def body(*params: Operand) -> Operands:
            live, count = self.live, len(params) - len(self.live.fixed)
            self.bind(live.fixed, params[count:])
            self.copy_unchanged(live.tables)
            for number, home in enumerate(live.homes, live.blocks):
                self.lasts(self.new(home), i32(number))
            return fill(*params[:count])

        block = self.block([*map(Value, parts_of(tuple_of(*types)))], body)
        return replace(self.live.function, body=block, params=tuple(types))

    def visit(self, statement: Statement) -> None:
        live = self.live
        if isinstance(statement, ir.Agree) and statement in live.set_up:  # all lanes have one size
            self.bind(statement.results, self.all_new(statement.args))
        elif isinstance(statement, ir.AssumeLength) and statement.length in live.stream:
            pass
        elif not (
            statement in live.tables or (self.is_starting and isinstance(statement, ir.Yield))
        ):
            super().visit(statement)

    def start(self) -> Operands:
        """Gives only the blocks, as which registers are needed is not yet known."""
        live, self.is_starting = self.live, True
        self.count_repeats()
        self.visit_all(live.set_up)
        for address in (x for web in live.webs for x in web.addresses):
            self.blocks.append((self.value(ir.Alloc, [ZERO], address.type), i32(0)))
        self._keep(
            dict(zip(live.kept, self.all_new([*live.invariants, *live.loop.inits]), strict=True))
        )
        for web in live.webs:
            tags = [self.registers[x, "tag"] for x in web.addresses if x in live.invariants]
            for number in web.blocks:
                self.registers.pop((number, "replaced"))
                if web.is_renewed and i32(number) not in tags:
                    self.registers[number, "replaced"] = FALSE
        if any(isinstance(x, ir.Yield) for x in walk(live.set_up)):
            self.registers[_HAS_TO_GREET] = TRUE
        return [part for block in self.blocks for part in block]

    def described_blocks(self) -> list[StateBlock]:
        return [StateBlock(scalar_of(x.type), ir.constant_of(n), None) for x, n in self.blocks]

    def step(self, *params: Operand) -> Operands:
        live, count = self.live, len(self.names) + 2 * self.live.blocks
        self.count_repeats()
        self._resume(params[:count])
        assume_lengths(self, live.fetch.callee.returns, params[count:])
        self.bind(live.fetch.results, params[count:])
        for array, old in _arrays(live.fetch.callee.returns, live.fetch.results):
            self._note_record(ArrayParts.of(array, self.all_new(old)), old)
        self.visit_all(x for x in live.loop.body.body if x is not live.fetch)
        self._keep(dict(zip(live.loop.carried, self.all_new(live.loop.body.results), strict=True)))
        return [*map(self.registers.__getitem__, self.names), *(x for y in self.blocks for x in y)]

    def flush(self, *state: Operand) -> Operands:
        live = self.live
        self._resume(state)
        self.bind(live.loop.results, self.all_new(live.loop.carried))
        self.copy_unchanged(live.flush)
        return self.all_new(live.function.body.results)

    def _note_record(self, array: ArrayParts, old: Operands) -> None:
        live, size = self.live, dense_strides(self, array.shape)[0]
        for column, buffer, named in zip(
            columns_of(array.element), array.buffers, old, strict=False
        ):
            self.is_transient(buffer, size)
            is_kept = any(live.aliases.of(named) & live.aliases.of(x) for x in live.kept)
            if column.in_heap and is_kept:
                problem = "an array from inside a record's array cannot be kept for the next record"
                raise CompileError(problem, "keep a copy, made by .copy()", live.loop.position)

    def _resume(self, state: Operands) -> None:
        """Gives every value that lives across the loop its value again."""
        live, count = self.live, len(self.names)
        self.registers |= zip(self.names, state, strict=False)
        self.blocks = list(zip(state[count::2], state[count + 1 :: 2], strict=True))
        for value in live.kept:
            self.bind([value], [self._restored(value)])
        self.visit_all([*live.repeated, *live.lengths])
        if _HAS_TO_GREET in self.registers:
            self.branch(self.registers[_HAS_TO_GREET], self._greet)
            self.registers[_HAS_TO_GREET] = FALSE

    def _greet(self) -> None:
        """Runs the set-up again, of which only what its yields need is not dead."""
        live, plain = self.live, Rewriter()
        plain.statements = self.statements
        plain.bind(live.fixed, self.all_new(live.fixed))
        plain.visit_all(x for x in live.set_up if {*x.args}.isdisjoint(live.stream))

    def _restored(self, value: Value) -> Operand:
        if not isinstance(value.type, Buffer):
            return self.registers[value, "value"]
        live, (tag, offset) = self.live, (self.registers[value, x] for x in ("tag", "offset"))
        own = (k for web in live.webs if value in web.addresses for k in web.blocks)
        choices = {number: self.blocks[number][0] for number in own}
        for number, home in enumerate(live.homes, live.blocks):
            choices |= {number: self.new(home)} if home in live.aliases.of(value) else {}
        base = next(iter(choices.values()), ir.undefined(value.type))
        for number, buffer in list(choices.items())[1:]:
            base = self.op(Op.SELECT, self.op(Op.EQ, tag, number), buffer, base)
        self.lasts(address := self.view(base, offset), tag, offset)
        return address

    def _keep(self, values: dict[Value, Operand]) -> None:
        for old, new in values.items():
            if isinstance(old.type, Buffer):
                tag, offset, *_ = self.place_of(new)
                self.registers |= {(old, "tag"): tag, (old, "offset"): offset}
            else:
                self.registers[old, "value"] = (
                    constant(new.type, 0) if ir.is_undefined(new) else new
                )
        for web in self.live.webs:
            if self.is_starting or web.is_renewed:
                self._adopt(web, {x: values[x] for x in web.addresses if x in values})

    def _adopt(self, web: Web, addresses: dict[Value, Operand]) -> None:
        """Each transient allocation that is pointed into takes a block that nothing points into."""
        op, registers, first = self.op, self.registers, self.live.blocks + len(self.live.homes)
        tags = [registers[x, "tag"] for x in web.addresses]
        is_taken = {
            k: FALSE if self.is_starting else self.any_of(op(Op.EQ, x, k) for x in tags)
            for k in web.blocks
        }
        adopted: list[tuple[Operand, Operand]] = []  # each tag, and what it has become
        for old, address in addresses.items():
            given, _, base, size = self.place_of(address)
            tag, is_pending = given, op(Op.LE, i32(first), given)
            if (fits := op(Op.LE, size, MAX_LENGTH)) != TRUE:
                self.add(ir.Check, [fits, size], fault=Fault.SIZE, is_vital=True)
            for before, after in adopted:
                is_same = op(Op.AND, is_pending, op(Op.EQ, given, before))
                tag = op(Op.SELECT, is_same, after, tag)
                is_pending = op(Op.AND, is_pending, op(Op.NOT, is_same))
            for k in web.blocks:
                takes = op(Op.AND, is_pending, op(Op.NOT, is_taken[k]))
                buffer, length = self.blocks[k]
                length = op(Op.SELECT, takes, self.convert(size, I32), length)
                self.blocks[k] = op(Op.SELECT, takes, base, buffer), length
                registers[k, "replaced"] = op(Op.OR, takes, registers.get((k, "replaced"), FALSE))
                tag, is_taken[k] = op(Op.SELECT, takes, i32(k), tag), op(Op.OR, takes, is_taken[k])
                is_pending = op(Op.AND, is_pending, op(Op.NOT, takes))
            adopted.append((given, tag))
            registers[old, "tag"] = tag


def _arrays(type: Type, parts: Operands) -> Iterator[tuple[Array, Operands]]:
    if isinstance(type, Struct):
        for field in split_parts(type.fields, parts):
            yield from _arrays(*field)
    elif isinstance(type, Array):
        yield type, parts
