"""Finds a program's allocations, and how busy each is."""

from collections import Counter

from streamlang.analysis.alias import aliases_of, allocated_in
from streamlang.analysis.cost import with_frequency
from streamlang.ir.statements import Access, Alloc, Call, Function, Loop, Value, constant_of
from streamlang.ir.types import scalar_of
from streamlang.ir.walk import functions_of, walk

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
        x: Scratch((constant_of(x.count) or 0) * scalar_of(x.result.type).size, accesses[x.result])
        for x in statements
        if isinstance(x, Alloc)
    }


def _accesses(function: Function, known: dict[Function, Counter[Value]]) -> Counter[Value]:
    """By allocation or parameter, for one call."""
    if function not in known:
        aliases, found = aliases_of(function), Counter[Value]()
        for statement, frequency in with_frequency(function.body.body):
            if isinstance(statement, Access):
                found.update(dict.fromkeys(aliases.of(statement.buffer), frequency))
            elif isinstance(statement, Call):
                passed = statement.passed
                for array, count in _accesses(statement.callee, known).items():
                    roots = aliases.of(passed[array]) if array in passed else [array]
                    found.update(dict.fromkeys(roots, count * frequency))
        known[function] = found
    return known[function]
