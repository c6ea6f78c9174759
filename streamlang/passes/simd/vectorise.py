"""Vectorises parallel loops: control flow becomes uniform, and this file owns the mask.

It assumes that every `For` has uniform bounds. It guarantees that no code runs with an empty
mask, which is why a uniform load or check needs no mask at all.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from ...analysis.divisibility import Divisibility
from ...analysis.uniformity import Kind, ParamKinds, Uniformity
from ...ir import statements as ir
from ...ir.arithmetic import identity
from ...ir.builder import i32, types_of
from ...ir.ops import Op
from ...ir.statements import Block, Function, Operand, Operands, Statement, Value, undefined
from ...ir.types import BOOL, I32, scalar_of
from ...ir.walk import contains, definitions, statement_count
from ..target import Target
from .lane_values import LaneValues
from .memory_forms import MemoryForms

# Gives a callee's lane IR. Given its arguments' kinds, it takes a mask first and gives vectors.
LowerCallee: TypeAlias = Callable[[Function, ParamKinds], Function]


def vectorise(
    function: Function,
    params: ParamKinds,
    lanes: int,
    target: Target,
    lower_callee: LowerCallee,
    largest_peeled: int,
    largest_peeled_nest: int,
    largest_on_stack: int,
) -> Function:
    """A parallel loop of up to `largest_peeled` statements gets an unmasked copy for whole groups.

    If it has loops of its own, the limit is `largest_peeled_nest`.
    Scratch of up to `largest_on_stack` bytes goes on the machine's stack.
    """
    called_on_lanes = params is not None
    b = _Vectoriser(
        function,
        Uniformity(function, params),
        lanes,
        lower_callee,
        (largest_peeled, largest_peeled_nest),
    )
    b.memory = MemoryForms(b, function, target, largest_on_stack)
    own = b.declare(function.body.params)
    if called_on_lanes:
        b.mask = Value(b.mask.type, "mask")
        own.insert(0, b.mask)
    b.lower(function.body)
    results = [b.vector(x) if called_on_lanes else b.scalar(x) for x in function.body.results]
    return replace(function, body=Block(tuple(own), tuple(b.statements), tuple(results)))


class _Vectoriser(LaneValues):
    memory: MemoryForms

    def __init__(
        self,
        function: Function,
        kinds: Uniformity,
        lanes: int,
        callee: LowerCallee,
        peeled: tuple[int, int],
    ) -> None:
        super().__init__(kinds, lanes)
        self.divisibility, self.definition = Divisibility(function), definitions(function.body)
        self.lower_callee, self.largest_peeled = callee, peeled
        self._group: tuple[Operand, Operand] = (
            self.all_lanes,
            i32(lanes),
        )  # the mask of a group, and how many lanes it has

    @contextmanager
    def _under(self, mask: Operand) -> Iterator[None]:
        outer, self.mask = self.mask, mask
        yield
        self.mask = outer

    def lower(self, block: Block, on_exit: Callable[[ir.Exit], None] | None = None) -> None:
        position = self.position
        for statement in block.body:
            self.position = statement.position
            if isinstance(statement, ir.Exit) and on_exit:
                on_exit(statement)
            else:
                self._statement(statement)
        self.position = position

    def _statement(self, statement: Statement) -> None:
        match statement:
            case ir.Compute():
                self.lower_compute(statement)
            case ir.Table() | ir.Report() | ir.Foreign():
                self.add_like(statement, list(map(self.scalar, statement.args)))
            case ir.Check():
                self._check(statement)
            case ir.Agree():
                self._agree(statement)
            case ir.Call():
                self._call(statement)
            case ir.If() if self.kinds.diverges(statement):
                self._divergent_if(statement)
            case ir.If():
                arms = [self.block((), partial(self._arm, statement, k)) for k in (0, 1)]
                self.add_like(statement, [self.scalar(statement.condition)], arms)
            case ir.Loop() if self.kinds.diverges(statement):
                self._divergent_loop(statement)
            case ir.Loop():
                self._uniform_loop(statement)
            case ir.Parallel():
                self._parallel(statement)
            case ir.AssumeLength():
                pass
            case _:
                self.memory.lower(statement)

    def add_like(
        self, statement: Statement, args: Operands, regions: Sequence[Block] = (), **changes: object
    ) -> None:
        results, attributes = self.declare(statement.results), statement.attributes | changes
        self.append(
            type(statement)(tuple(args), tuple(results), tuple(regions), self.position, attributes)
        )

    def _as_kinds_of(self, operands: Operands, models: Operands) -> list[Operand]:
        pairs = zip(operands, models, strict=True)
        return [
            part for operand, model in pairs for part in self.as_kind(operand, self.kinds[model])
        ]

    def _hold_all(self, values: Sequence[Value], operands: Operands) -> None:
        remaining = iter(operands)
        for value in values:
            self.hold(
                value, *(next(remaining) for _ in self.types_for(value.type, self.kinds[value]))
            )

    def _check(self, check: ir.Check) -> None:
        ok = check.ok
        if self.kinds.varies(ok) and (for_all := self._holds_in_all(ok)):
            self.add_like(check, [for_all])
        elif self.kinds.varies(ok):
            failed = self.any_lane(self.op(Op.AND, self.mask, self.op(Op.NOT, self.vector(ok))))
            self.add_like(check, [self.op(Op.NOT, failed)])
        else:
            details = () if self.kinds.varies(*check.args) else check.details
            self.add_like(check, [self.scalar(arg) for arg in (ok, *details)])

    def _holds_in_all(self, ok: Operand) -> Operand | None:
        """As one scalar, if it tests consecutive indices and the first so many lanes are active."""
        test, (mask, active) = self.definition.get(ok), self._group
        if not self.kinds.varies(ok):
            return self.scalar(ok)
        if not isinstance(test, ir.Compute) or self.mask is not mask:
            return None
        kinds = tuple(self.kinds[x] for x in test.args)
        if test.op is Op.AND or (test.op is Op.OR and Kind.UNIFORM in kinds):
            first, second = map(self._holds_in_all, test.args)
            return first and second and self.op(test.op, first, second)
        if test.op is not Op.WITHIN or kinds != (Kind.CONSECUTIVE, Kind.UNIFORM):
            return None
        index, length = map(self.scalar, test.args)
        room = self.op(Op.SUB, length, self.op(Op.SUB, active, 1))
        return self.op(Op.WITHIN, index, self.op(Op.MAX, room, 0))

    def _agree(self, agree: ir.Agree) -> None:
        value = agree.value
        source = self.definition.get(value)
        flag = source.left if isinstance(source, ir.Compute) and source.op is Op.CONVERT else value
        if self.kinds.varies(value) and flag.type is BOOL and agree.op is Op.MAX:
            anyone = self.any_lane(self.op(Op.AND, self.mask, self.vector(flag)))
            self.hold(agree.result, self.convert(anyone, I32))
        elif self.kinds.varies(value):
            candidates = self.where_active(self.vector(value), identity(agree.op, I32))
            self.hold(agree.result, self.reduce(agree.op, candidates))
        else:
            self.hold(agree.result, self.scalar(value))

    def _call(self, call: ir.Call) -> None:
        args = self._as_kinds_of(call.args, call.args)
        if self.kinds.varies(*call.args):
            callee = self.lower_callee(call.callee, tuple(self.kinds[arg] for arg in call.args))
            self.add_like(call, [self.mask, *args], callee=callee, shared=False)
        else:
            self.add_like(call, args, callee=self.lower_callee(call.callee, None))

    def _arm(self, branch: ir.If, number: int) -> Operands:
        self.lower(branch.regions[number])
        return self._as_kinds_of(branch.regions[number].results, branch.results)

    def _divergent_if(self, branch: ir.If) -> None:
        condition = self.vector(branch.condition)
        outcomes: list[Iterator[Operand]] = []
        for number, taken in enumerate((condition, self.op(Op.NOT, condition))):
            with self._under(self.op(Op.AND, self.mask, taken)):
                if branch.regions[number].body:
                    arm = self.block((), partial(self._arm, branch, number))
                    skip = Block((), (), tuple(map(undefined, types_of(arm.results))))
                    wanted = self.any_lane(self.mask)
                    outcomes.append(
                        iter(self.add(ir.If, [wanted], types_of(arm.results), [arm, skip]))
                    )
                else:
                    outcomes.append(iter(self._arm(branch, number)))
        for k, result in enumerate(branch.results):
            parts = self.types_for(result.type, self.kinds[result])
            chosen, others = ([next(outcome) for _ in parts] for outcome in outcomes)
            if ir.is_undefined(branch.regions[0].results[k]):
                self.hold(result, *others)
            elif ir.is_undefined(branch.regions[1].results[k]):
                self.hold(result, *chosen)
            else:
                self.hold(result, *self.blend(condition, chosen, others))

    def _bounds(self, loop: ir.Loop) -> list[Operand]:
        return [self.scalar(bound) for bound in loop.bounds]

    def _uniform_loop(self, loop: ir.Loop) -> None:
        def leave(exit: ir.Exit) -> None:
            values = self._as_kinds_of(exit.values, loop.results)
            self.add(ir.Exit, [self.scalar(exit.condition), *values])

        def body(*_: Operand) -> Operands:
            self.lower(loop.body, leave)
            return self._as_kinds_of(loop.body.results, loop.carried)

        args = [*self._bounds(loop), *self._as_kinds_of(loop.inits, loop.carried)]
        block = self.block(self.declare(loop.body.params), body)
        self.add_like(loop, args, [block], keeps_scratch=bool(self.memory.aliases.escaping(loop)))

    def _divergent_loop(self, loop: ir.Loop) -> None:
        """A lane's results are put aside as it leaves, so what is carried needs no mask.

        The new loop carries the mask, the results put aside, and the old carried values.
        """
        inits = self._as_kinds_of(loop.inits, loop.carried)
        params = self.declare(loop.body.params)
        counter, carried = params[: bool(loop.bounds)], params[bool(loop.bounds) :]
        types = [t for result in loop.results for t in self.types_for(result.type, Kind.VARYING)]
        mask, first_kept = Value(self.mask.type, "mask"), [Value(type) for type in types]
        kept: list[Operand] = list(first_kept)

        def leave(exit: ir.Exit) -> None:
            kept[:] = self.blend(self.mask, self._as_kinds_of(exit.values, loop.results), kept)
            self.mask = self.op(Op.AND, self.mask, self.op(Op.NOT, self.vector(exit.condition)))
            self.add(
                ir.Exit, [self.op(Op.NOT, self.any_lane(self.mask)), self.mask, *kept, *carried]
            )

        def body(*_: Operand) -> Operands:
            with self._under(mask):
                self.lower(loop.body, leave)
                return [self.mask, *kept, *self._as_kinds_of(loop.body.results, loop.carried)]

        block = self.block([*counter, mask, *first_kept, *carried], body)
        args = [*self._bounds(loop), self.mask, *map(undefined, types), *inits]
        attributes = loop.attributes | {"keeps_scratch": bool(self.memory.aliases.escaping(loop))}
        stayed, *rest = self.add(type(loop), args, types_of(block.results), [block], **attributes)
        results: Operands = rest[: len(types)]
        if isinstance(loop, ir.For):  # some lanes may have run to the end
            self._hold_all(loop.carried, rest[len(types) :])
            results = self.blend(stayed, self._as_kinds_of(loop.carried, loop.results), results)
        self._hold_all(loop.results, results)

    def _parallel(self, loop: ir.Parallel) -> None:
        count, *inits = map(self.scalar, loop.args)
        body, types = loop.body, [scalar_of(init.type) for init in inits]
        blanks = [identity(op, type) for op, type in zip(loop.reducers, types, strict=True)]

        def group(
            first: Operand, *totals: Operand, whole: bool = False, end: Operand = count
        ) -> Operands:
            self.hold(
                body.params[0], self.op(Op.ADD, self.splat(first), self.lane_numbers()), first
            )
            self._group = self.all_lanes, i32(self.lanes)
            if not whole:
                left = self.op(Op.SUB, end, first)
                mask = self.op(Op.LT, self.lane_numbers(), self.splat(left))
                self._group = mask, self.op(Op.MIN, left, self.lanes)
            with self._under(self._group[0]):
                self.lower(body)
                terms = map(self.where_active, map(self.vector, body.results), blanks)
                return [self.op(*step) for step in zip(loop.reducers, totals, terms, strict=True)]

        totals: Operands = [self.splat(ir.Const(*pair)) for pair in zip(types, blanks, strict=True)]
        start: Operand = i32(0)
        groups = partial(self.count, step=self.lanes, was_parallel=not loop.order)
        all_whole = self.divisibility.factor(loop.stop) >= self.lanes
        is_small = statement_count(body) <= self.largest_peeled[contains(body, ir.Loop)]
        if loop.order < 0:  # from the top down, so the group that is not whole is the lowest
            highest = self.op(Op.SUB, count, self.lanes)
            totals = groups(highest, i32(-1), totals, partial(group, whole=True), step=-self.lanes)
            rest = self.op(Op.AND, count, self.lanes - 1)
            totals = groups(start, rest, totals, partial(group, end=rest))
        else:
            if is_small and not all_whole:
                start = self.op(Op.AND, self.op(Op.MAX, count, 0), -self.lanes)
                totals = groups(i32(0), start, totals, partial(group, whole=True))
            totals = groups(start, count, totals, partial(group, whole=all_whole))
        for result, op, init, total in zip(loop.results, loop.reducers, inits, totals, strict=True):
            self.hold(result, self.op(op, init, self.reduce(op, total)))
