"""Removes what no result and no effect depends on, down to single values carried by a loop."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from ...ir import statements as ir
from ...ir.operands import Effect
from ...ir.statements import Block, Function, Operand, Statement, undefined
from ...ir.walk import flows, reachable

T = TypeVar("T")

_LASTING = Effect.WRITE | Effect.OUTPUT | Effect.STOP


def remove_dead_code(function: Function) -> Function:
    live = _find_live(function.body)
    body = replace(function.body, body=_sweep(function.body.body, live, []))
    return replace(function, body=body)


def _find_live(body: Block) -> set[Operand | Statement]:
    needs: dict[Operand | Statement, list[Operand | Statement]] = defaultdict(list)
    roots: list[Operand | Statement] = [*body.results]

    def link(block: Block, owner: list[Statement]) -> None:
        for statement in block.body:
            if statement.effects & _LASTING:
                roots.append(statement)
            for result in statement.results:
                needs[result].append(statement)
            for target, source in flows(statement):
                needs[target].append(source)
            needs[statement] += [*owner, *_always_needed(statement)]
            for region in statement.regions:
                link(region, [statement])

    link(body, [])
    return set(reachable(roots, needs.__getitem__))


def _always_needed(statement: Statement) -> Iterable[Operand | Statement]:
    if isinstance(statement, ir.Loop):
        return [*statement.bounds, *statement.exits]
    if isinstance(statement, ir.If | ir.Exit):
        return [statement.condition]
    return [*statement.args, *(x for region in statement.regions for x in region.results)]


def _sweep(
    statements: Iterable[Statement], live: set[Operand | Statement], slots: Sequence[bool]
) -> tuple[Statement, ...]:
    """`slots` says which of the values carried by the directly enclosing loop stay."""
    kept = []
    for statement in statements:
        if statement in live:
            kept.append(_trim(statement, live, slots))
        elif isinstance(statement, ir.AssumeLength) and statement.length in live:
            kept.append(statement)
    return tuple(kept)


def _trim(statement: Statement, live: set[Operand | Statement], slots: Sequence[bool]) -> Statement:
    def pick(items: Sequence[T], keep: Sequence[bool]) -> tuple[T, ...]:
        """The leading items, which are not slots, and the slots that stay."""
        lead = len(items) - len(keep)
        return (*items[:lead], *(x for x, stays in zip(items[lead:], keep, strict=True) if stays))

    def blank_dead(operands: Iterable[Operand]) -> tuple[Operand, ...]:
        return tuple(x if x in live else undefined(x.type) for x in operands)

    args, results, keep = statement.args, statement.results, []
    if isinstance(statement, ir.Exit):
        args = blank_dead(pick(args, slots))
    elif isinstance(statement, ir.Loop):
        keep = [a in live or b in live for a, b in zip(results, statement.carried, strict=True)]
        args = blank_dead(pick(args, keep))
    elif isinstance(statement, ir.If):
        keep = [result in live for result in results]
    elif not statement.regions:
        return statement
    regions = tuple(
        Block(
            pick(region.params, keep) if region.params else (),
            _sweep(region.body, live, keep),
            blank_dead(pick(region.results, keep)),
        )
        for region in statement.regions
    )
    kind = type(statement)
    return kind(args, pick(results, keep), regions, statement.position, statement.attributes)
