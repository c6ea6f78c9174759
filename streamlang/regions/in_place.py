"""Copy elision: lets a scan update its state's arrays where they are.

A state is read-only, so a kernel says `new = state.copy()`. The copy can be the state itself if
nothing looks at the old array once the new one has been written, and the new one is the result.
Any other new array of the old shape is copied back.
"""

import contextlib
from dataclasses import replace
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from ..analysis.alias import aliases_of
from ..ir import graph
from ..ir import statements as ir
from ..ir.layout import ArrayParts, ColumnWriter, split_parts
from ..ir.operands import Effect
from ..ir.statements import Block, Function, Operand, Operands, Statement
from ..ir.types import Array, Buffer, Struct, Type, holds_arrays
from ..ir.walk import Rewriter, definitions, walk
from ..passes.scalar.inline import inline
from .known import Shapes, shapes_of


class _Alias(NamedTuple):
    """An address within a column of the state. Writing through one version outdates the others."""

    column: Operand
    version: int
    is_whole: bool


class _Unsafe(Exception):
    pass


def in_place(scan: graph.Scan) -> Function | None:
    """Its step, made to leave the new state in the old arrays. None if their shapes may change."""
    if not holds_arrays(scan.type):
        return scan.step
    return _in_place(scan.step, shapes_of(scan.fixed[0]))


@lru_cache(maxsize=64)
def _in_place(step: Function, shapes: Shapes) -> Function | None:
    step = inline(step, lambda call, *_: any(isinstance(x.type, Buffer) for x in call.args))
    results = step.body.results
    before, after = (_arrays(step.returns, x[: len(results)]) for x in (step.body.params, results))
    for old, new, first in zip(before, after, shapes, strict=True):
        sizes = zip(old.shape, new.shape, first or [-1] * len(old.shape), strict=True)
        is_same = all(y is x or ir.constant_of(y) == size for x, y, size in sizes)
        if holds_arrays(old.element) or not is_same:
            return None
    pairs = [
        x
        for old, new in zip(before, after, strict=True)
        for x in zip(old.buffers, new.buffers, strict=True)
    ]
    finder = _Finder(step, before)
    with contextlib.suppress(_Unsafe):
        stale = finder.block(step.body, frozenset(), in_loop=False)
        found = [(column, finder.aliases.get(buffer)) for column, buffer in pairs]
        if all(x and x.column is column and x.is_whole and x not in stale for column, x in found):
            return _Elider(finder).rewrite(step)
    # An array of one shape within the old one is the old one, and to copy it back does no harm.
    aliases, columns = aliases_of(step), {column for column, _ in pairs}
    if any(aliases.of(buffer) & (columns - {column}) for column, buffer in pairs):
        return None
    b = ColumnWriter(step.position)
    for old, new in zip(before, after, strict=True):
        if old.buffers != new.buffers:
            b.store_elements(old, new)
    return replace(step, body=replace(step.body, body=(*step.body.body, *b.statements)))


def _arrays(type: Type, parts: Operands) -> list[ArrayParts]:
    if isinstance(type, Struct):
        return [x for pair in split_parts(type.fields, parts) for x in _arrays(*pair)]
    return [ArrayParts.of(type, tuple(parts))] if isinstance(type, Array) else []


class _Finder:
    """Follows the state's addresses along every path, with the aliases that are stale there."""

    def __init__(self, step: Function, arrays: list[ArrayParts]) -> None:
        self.versions, self.definition = count(), definitions(step.body)
        self.shapes = {column: array.shape for array in arrays for column in array.buffers}
        self.aliases: dict[Operand, _Alias] = {x: self._fresh(x, True) for x in self.shapes}
        self.elided: set[Statement] = set()
        self.same: dict[Operand, Operand] = {}  # each new buffer, and the one that it was to copy

    def _fresh(self, column: Operand, is_whole: bool) -> _Alias:
        return _Alias(column, next(self.versions), is_whole)

    def block(self, block: Block, stale: frozenset[_Alias], in_loop: bool) -> frozenset[_Alias]:
        for statement in block.body:
            used = [self.aliases[x] for x in statement.args if x in self.aliases]
            if isinstance(statement, ir.View) and used:
                self.aliases[statement.result] = part = used[0]._replace(is_whole=False)
                stale |= {part} if used[0] in stale else set()
            elif not stale.isdisjoint(used) or (used and not isinstance(statement, ir.Access)):
                raise _Unsafe
            elif isinstance(statement, ir.If):
                stale = self._if(statement, stale, in_loop)
            elif statement.regions and (in_loop or not self._elide(statement, stale)):
                stale = self.block(statement.regions[0], stale, in_loop=True)
                if not self._is_elementwise(statement):  # the next iteration may read a write
                    stale = self.block(statement.regions[0], stale, in_loop=True)
                if any(x in self.aliases for x in statement.regions[0].results):
                    raise _Unsafe
            elif used and statement.effects & Effect.WRITE:
                column, version, _ = used[0]
                others = (x for x in self.aliases.values() if x.column is column)
                stale |= {x for x in others if x.version != version}
        return stale

    def _is_elementwise(self, loop: Statement) -> bool:
        inner = [
            x for x in walk(loop.regions[0].body) if not self.aliases.keys().isdisjoint(x.args)
        ]
        return isinstance(loop, ir.For | ir.Parallel) and all(
            isinstance(x, ir.Load | ir.Store)
            and x.index is loop.counter
            and self.aliases[x.buffer].is_whole
            for x in inner
        )

    def _if(self, branch: ir.If, stale: frozenset[_Alias], in_loop: bool) -> frozenset[_Alias]:
        ends = [self.block(arm, stale, in_loop) for arm in branch.regions]
        stale = ends[0] | ends[1]
        for k, result in enumerate(branch.results):
            given = [(arm.results[k], end) for arm, end in zip(branch.regions, ends, strict=True)]
            found = [(self.aliases.get(x), end) for x, end in given if not ir.is_undefined(x)]
            if columns := {alias.column for alias, _ in found if alias}:
                if len(columns) > 1:
                    raise _Unsafe
                is_whole = all(alias and alias.is_whole for alias, _ in found)
                self.aliases[result] = merged = self._fresh(columns.pop(), is_whole)
                stale |= {merged for alias, end in found if alias in end}
        return stale

    def _elide(self, loop: Statement, stale: frozenset[_Alias]) -> bool:
        if not (isinstance(loop, ir.For) and loop.copies):
            return False
        nest = list(walk([loop]))
        shape = tuple(x.stop for x in nest if isinstance(x, ir.For))
        pairs = {}
        for store in (x for x in nest if isinstance(x, ir.Store)):
            load = self.definition.get(store.value)
            source = self._whole(load.buffer, nest) if isinstance(load, ir.Load) else store.value
            alias = self.aliases.get(source)
            if not alias or not alias.is_whole or alias in stale:
                return False
            if self.shapes[alias.column] != shape:
                return False
            pairs[self._whole(store.buffer, nest)] = source
        self.aliases |= {new: self._fresh(self.aliases[x].column, True) for new, x in pairs.items()}
        self.same |= pairs
        self.elided.add(loop)
        return True

    def _whole(self, row: Operand, nest: list[Statement]) -> Operand:
        view = self.definition.get(row)
        return self._whole(view.buffer, nest) if isinstance(view, ir.View) and view in nest else row


class _Elider(Rewriter):
    def __init__(self, found: _Finder) -> None:
        super().__init__()
        self.found = found

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.Alloc) and statement.result in self.found.same:
            self.bind(statement.results, [self.new(self.found.same[statement.result])])
        elif statement not in self.found.elided:
            self.copy(statement)
