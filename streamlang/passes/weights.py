"""A static guess at where a kernel's time goes: each enclosing loop multiplies it."""

from ..ir.nodes import Block, Call, Function, Loop, Parallel

TRIPS = 16


def parallel_share(root: Function) -> float:
    """The part of a function's work that is inside `sl.parallel` loops."""
    known: dict[Function, tuple[int, int]] = {}

    def weigh(block: Block) -> tuple[int, int]:
        total = parallel = 0
        for statement in block.body:
            inner = [weigh(region) for region in statement.regions]
            if isinstance(statement, Call):
                if statement.callee not in known:
                    known[statement.callee] = weigh(statement.callee.body)
                inner = [known[statement.callee]]
            trips = TRIPS if isinstance(statement, Loop | Parallel) else 1
            total += 1 + trips * sum(work for work, _ in inner)
            parallel += trips * sum(pair[not isinstance(statement, Parallel)] for pair in inner)
        return total, parallel

    total, parallel = weigh(root.body)
    return parallel / max(total, 1)
