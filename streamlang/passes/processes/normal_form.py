"""Puts a stream kernel's loop at the top level, with a flag in place of its exits."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from ...ir import statements as ir
from ...ir.builder import Builder, fresh, i32, types_of
from ...ir.compose import call
from ...ir.layout import parts_of
from ...ir.ops import Op
from ...ir.process import is_fetch, next_record
from ...ir.statements import FALSE, TRUE, Block, Function, Operand, Operands, Statement
from ...ir.walk import Rewriter, operands_of, walk
from ..scalar.dead_code import remove_dead_code
from ..scalar.inline import inline


class Parts(NamedTuple):
    set_up: Sequence[Statement]
    loop: ir.For
    flush: Sequence[Statement]
    fetch: ir.Call  # of the record, directly in the loop


def parts_of_kernel(function: Function) -> Parts:
    """Of a function in normal form."""
    body, fetch = function.body.body, _fetch_of(function)
    (place,) = (k for k, x in enumerate(body) if fetch in walk([x]))
    loop = body[place]
    assert isinstance(loop, ir.For)
    return Parts(body[:place], loop, body[place + 1 :], fetch)


def normal_form(function: Function) -> tuple[Function, bool]:
    """Also says whether it can stop early. Its loop then carries, last, whether it has."""
    while (found := _call_with_stream(function)) and not is_fetch(found.callee):
        function = _Unwrapper(found).rewrite(function)
    function = _inlined(function if found else _with_idle_loop(function))
    function = remove_dead_code(function)
    flattener = _Flattener(_fetch_of(function))
    flat = flattener.rewrite(function)
    return flat, flattener.stops


def _inlined(function: Function) -> Function:
    """With all that yields or gives an array written out, but for the fetch."""
    return inline(function, lambda x, *_: x.callee.yields is not None, kept=is_fetch)


def _call_with_stream(function: Function) -> ir.Call | None:
    calls = (x for x in walk(function.body.body) if isinstance(x, ir.Call))
    return next((x for x in calls if function.body.params[0] in x.args), None)


def _fetch_of(function: Function) -> ir.Call:
    found = _call_with_stream(function)
    assert found
    return found


def _with_idle_loop(function: Function) -> Function:
    """For a set-up that always returns, so that the loop was never translated."""
    b, stream = Builder(function.position), function.params[0]
    parts = function.body.params[: len(parts_of(stream))]

    def leave(number: Operand) -> None:
        call(b, next_record(stream), parts, [number])
        b.add(ir.Exit, [TRUE])

    b.count(i32(0), parts[-1], (), leave)
    return replace(function, body=replace(function.body, body=(*function.body.body, *b.statements)))


class _Unwrapper(Rewriter):
    def __init__(self, call: ir.Call) -> None:
        super().__init__()
        self.call = call

    def visit(self, statement: Statement) -> None:
        if statement is self.call:
            args = self.all_new(statement.args)
            self.bind(statement.results, self.splice(self.call.callee.body, *args))
        else:
            self.copy(statement)


class _Flattener(Rewriter):
    """A `return` in the set-up leaves the loop inside an `If`, which is cut in two round it."""

    def __init__(self, fetch: ir.Call) -> None:
        super().__init__()
        self.fetch, self.stops = fetch, False

    def rewrite(self, function: Function) -> Function:
        def body(*params: Operand) -> Operands:
            self.bind(function.body.params, params)
            return self._around_loop(function.body, TRUE)

        return replace(function, body=self.block(fresh(function.body.params), body))

    def _around_loop(self, block: Block, is_reached: Operand) -> Operands:
        (place,) = (k for k, x in enumerate(block.body) if self.fetch in walk([x]))
        before, holder, after = block.body[:place], block.body[place], block.body[place + 1 :]
        self._only_if(is_reached, before, block)
        self.position = holder.position
        if isinstance(holder, ir.For):
            self._loop(holder, is_reached)
        else:
            self._branch(holder, is_reached)
        self._only_if(is_reached, after, block)
        return self.all_new(block.results)

    def _only_if(self, condition: Operand, statements: Sequence[Statement], block: Block) -> None:
        if condition == TRUE or not statements:
            self.visit_all(statements)
            return
        used = {*operands_of(block.body), *block.results}
        defined = [x for statement in statements for x in statement.results if x in used]

        def run() -> Operands:
            self.visit_all(statements)
            return self.all_new(defined)

        blanks = list(map(ir.undefined, types_of(defined)))
        self.bind(defined, self.branch(condition, run, lambda: blanks))

    def _branch(self, branch: Statement, is_reached: Operand) -> None:
        """Its first arm is that of the jump, and is empty."""
        assert isinstance(branch, ir.If) and not branch.regions[0].body
        (jump, rest), has_jumped = branch.regions, self.new(branch.condition)
        goes_on = self.op(Op.NOT, has_jumped)
        if is_reached != TRUE:
            goes_on = self.op(Op.SELECT, is_reached, goes_on, FALSE)
        later, early = self._around_loop(rest, goes_on), self.all_new(jump.results)
        self.bind(branch.results, self.branch(goes_on, lambda: later, lambda: early))

    def _loop(self, loop: ir.For, is_reached: Operand) -> None:
        self.stops = is_reached != TRUE or bool(loop.exits)
        if not self.stops:
            self.copy(loop)
            return
        taken = loop.body.body.index(self.fetch) + 1

        def body(counter: Operand, *carried: Operand) -> Operands:
            self.bind(loop.body.params, [counter, *carried[:-1]])
            self.visit_all(loop.body.body[:taken])
            rest = loop.body.body[taken:]
            return self.branch(carried[-1], lambda: carried, lambda: self._until_exit(rest, loop))

        inits = [*self.all_new(loop.inits), self.op(Op.NOT, is_reached)]
        start, stop = self.all_new(loop.bounds)
        self.bind(loop.results, self.count(start, stop, inits, body)[:-1])

    def _until_exit(self, statements: Sequence[Statement], loop: ir.For) -> Operands:
        before = list(takewhile(lambda x: not isinstance(x, ir.Exit), statements))
        self.visit_all(before)
        if len(before) == len(statements):
            return [*self.all_new(loop.body.results), FALSE]
        exit, *rest = statements[len(before) :]
        condition, *values = self.all_new(exit.args)
        return self.branch(condition, lambda: [*values, TRUE], lambda: self._until_exit(rest, loop))
