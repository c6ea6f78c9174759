"""Follows where each address points, so that one can be kept as numbers and made again later."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from ...ir import statements as ir
from ...ir.builder import fresh, i32, types_of
from ...ir.ops import Op
from ...ir.statements import Block, Const, Operand, Operands, Statement, Value, undefined
from ...ir.types import I32, I64, Buffer
from ...ir.walk import Rewriter

ZERO = Const(I64, 0)
NOWHERE = i32(-1)


class Place(NamedTuple):
    """An address is `offset` elements into the memory that `tag` stands for.

    That starts at `base` and has `size` elements, which matters only if it is transient.
    """

    tag: Operand
    offset: Operand
    base: Operand
    size: Operand


class FatPointers(Rewriter):
    """Copies statements, with a `Place` beside each address. Dead code removal drops most.

    Tags from `first_transient` on are for memory that goes when the function returns. An allocation
    that is `repeated`, by a loop, takes a new one each time.
    """

    def __init__(self, first_transient: int, repeated: Iterable[Operand]) -> None:
        super().__init__()
        self.places: dict[Operand, Place] = {}
        self._next_tag, self._repeated = first_transient, set(repeated)
        self._repeats: Operand | None = None

    def count_repeats(self) -> None:
        """To be called first."""
        if self._repeated:
            self._repeats = self.value(ir.Alloc, [Const(I64, 1)], Buffer(I32))

    def place_of(self, address: Operand) -> Place:
        return self.places.get(address) or Place(NOWHERE, ZERO, undefined(address.type), ZERO)

    def lasts(self, address: Operand, tag: Operand, offset: Operand = ZERO) -> None:
        self.places[address] = Place(tag, offset, undefined(address.type), ZERO)

    def is_transient(self, address: Operand, size: Operand, tag: Operand | None = None) -> None:
        self.places[address] = Place(tag or i32(self._next_tag), ZERO, address, size)
        self._next_tag += 1

    def _fat(self, operands: Operands) -> list[Operand]:
        places = (self.place_of(x) for x in operands if isinstance(x.type, Buffer))
        return [*operands, *(part for place in places for part in place)]

    def _bind_fat(self, old: Sequence[Value], new: Operands) -> None:
        self.bind(old, new[: len(old)])
        parts = iter(new[len(old) :])
        for address in (x for x in new[: len(old)] if isinstance(x.type, Buffer)):
            self.places[address] = Place(*(next(parts) for _ in Place._fields))

    def visit(self, statement: Statement) -> None:
        args = self.all_new(statement.args)
        if isinstance(statement, ir.If):
            arms = [partial(self._fat_results, region) for region in statement.regions]
            self._bind_fat(statement.results, self.branch(args[0], *arms))
        elif isinstance(statement, ir.Loop):
            self._loop(statement)
        elif isinstance(statement, ir.Exit):
            self.add(ir.Exit, [args[0], *self._fat(args[1:])])
        elif isinstance(statement, ir.Compute) and isinstance(statement.result.type, Buffer):
            pairs = zip(self._fat(args[1:2]), self._fat(args[2:]), strict=True)
            chosen = [self.value(ir.Compute, [args[0], *x], x[0].type, op=Op.SELECT) for x in pairs]
            self._bind_fat(statement.results, chosen)
        else:
            self.copy(statement)
            if isinstance(statement, ir.View):
                self._view(self.new(statement.result), *args[:3])
            elif isinstance(statement, ir.Alloc):
                tag = self._fresh_tag() if statement.result in self._repeated else None
                self.is_transient(self.new(statement.result), args[0], tag)

    def _fat_results(self, block: Block) -> Operands:
        self.visit_all(block.body)
        return self._fat(self.all_new(block.results))

    def _loop(self, loop: ir.Loop) -> None:
        inits, leading = self._fat(self.all_new(loop.inits)), int(bool(loop.bounds))

        def body(*params: Operand) -> Operands:
            self._bind_fat(loop.body.params, params)
            return self._fat_results(loop.body)

        block = self.block([*fresh(loop.body.params[:leading]), *fresh(inits)], body)
        args = [*self.all_new(loop.bounds), *inits]
        self.position = loop.position
        results = self.add(type(loop), args, types_of(inits), [block], **loop.attributes)
        self._bind_fat(loop.results, results)

    def _view(self, view: Operand, buffer: Operand, index: Operand, stride: Operand) -> None:
        place, step = self.place_of(buffer), self.op(Op.MUL, self.convert(index, I64), stride)
        self.places[view] = place._replace(offset=self.op(Op.ADD, place.offset, step))

    def _fresh_tag(self) -> Operand:
        """They count down from the top, to stay clear of the others."""
        assert self._repeats
        count = self.load(self._repeats, i32(0))
        self.store(self._repeats, i32(0), self.op(Op.ADD, count, 1))
        return self.op(Op.SUB, i32(I32.high), count)
