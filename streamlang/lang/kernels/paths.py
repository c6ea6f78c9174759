"""Turns `break`, `continue` and `return` into structured IR.

After any statement, control is on one of a few *paths*: it goes on, or it has jumped. Each path
has a flag and its own values for the variables. Keeping them apart, rather than merging at every
`if`, is what lets a counter stay uniform among the lanes that are still in a loop.
"""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from ...ir.builder import Builder, types_of
from ...ir.statements import FALSE, TRUE, Block, Const, If, Operand, Statement, Value, undefined
from ..values.terms import Typed

# The variable of the RETURN path that holds the returned value. No Python name can clash with it.
RESULT = "<result>"


class Way(Enum):
    ON = auto()
    BREAK = auto()
    CONTINUE = auto()
    RETURN = auto()


class Path(NamedTuple):
    taken: Operand
    variables: Mapping[str, Typed]


Paths: TypeAlias = dict[Way, Path]


class Arm(NamedTuple):
    body: Sequence[Statement]
    paths: Paths


def join(b: Builder, condition: Operand, arms: Sequence[Arm], before: Mapping[str, Typed]) -> Paths:
    """Emits the `If` with two translated arms, and gives the paths that lead out of it."""
    outer = {part for value in before.values() for part in value.parts}
    merged: dict[tuple[Operand, Operand], Value] = {}

    def merge(options: Sequence[Operand | None], name: str) -> Operand:
        known = [option for option in options if option is not None]
        if len(set(known)) == 1 and (len(known) == 2 or known[0] in outer):
            return known[0]
        if len(known) == 1 and isinstance(known[0], Const):
            return known[0]
        first, second = (option or undefined(known[0].type) for option in options)
        return merged.setdefault((first, second), Value(first.type, name.strip("<>")))

    paths: Paths = {}
    for way in Way:
        sides = [arm.paths.get(way) for arm in arms]
        present = [side.variables for side in sides if side]
        if not present:
            continue
        variables = {}
        for name, model in present[0].items():
            if name in present[-1] and present[-1][name].type == model.type:
                parts = [
                    merge([side and side.variables[name].parts[k] for side in sides], name)
                    for k in range(len(model.parts))
                ]
                variables[name] = Typed(model.type, tuple(parts))
        flags = [side.taken if side else FALSE for side in sides]
        paths[way] = Path(TRUE if way is Way.ON else merge(flags, way.name.lower()), variables)
    blocks = tuple(
        Block((), tuple(arm.body), tuple(pair[k] for pair in merged)) for k, arm in enumerate(arms)
    )
    assert types_of(blocks[0].results) == types_of(blocks[1].results)
    b.append(If((condition,), tuple(merged.values()), blocks, b.position, {}))
    return paths
