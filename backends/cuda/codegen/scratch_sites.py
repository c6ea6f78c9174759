"""Finds a program's allocations, and how busy each is."""

from collections import Counter

from streamlang.analysis.alias import allocated_in, origins_of
from streamlang.analysis.cost import TRIPS
from streamlang.ir.statements import Access, Alloc, Call, Function, Loop, Value, constant_of
from streamlang.ir.types import scalar_of
from streamlang.ir.walk import functions_of, walk, walk_with_depth

from ..abi import Scratch


def scratch_sites(root: Function) -> dict[Alloc, Scratch]:
    statements = [*walk(x for function in functions_of(root) for x in function.body.body)]
    accesses = _accesses(root, {})
    # A site has one place in shared memory, so it may have only one array alive.
    for loop in statements:
        if isinstance(loop, Loop) and loop.keeps_scratch:
            for array in allocated_in(loop.body):
                accesses[array] = 0
    return {
        x: Scratch(
            (constant_of(x.args[0]) or 0) * scalar_of(x.result.type).size, accesses[x.result]
        )
        for x in statements
        if isinstance(x, Alloc)
    }


def _accesses(function: Function, known: dict[Function, Counter[Value]]) -> Counter[Value]:
    """By allocation or parameter, for one call."""
    if function not in known:
        origins, found = origins_of(function), Counter[Value]()
        for statement, depth in walk_with_depth(function.body.body):
            if isinstance(statement, Access):
                found.update(dict.fromkeys(origins.of(statement.args[0]), TRIPS**depth))
            elif isinstance(statement, Call):
                passed = dict(zip(statement.callee.body.params, statement.args, strict=True))
                for array, count in _accesses(statement.callee, known).items():
                    roots = origins.of(passed[array]) if array in passed else [array]
                    found.update(dict.fromkeys(roots, count * TRIPS**depth))
        known[function] = found
    return known[function]
