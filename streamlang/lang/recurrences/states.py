"""What the state of a recurrence may be."""

from collections.abc import Sequence

from ...errors import CompileError
from ...ir.layout import parts_of
from ...ir.types import Scalar, Type, holds_arrays
from ..definitions.kernel import Kernel
from .semiring import Algebra, Semiring


def algebra_of(semiring: Semiring, states: Sequence[Type], kernels: Sequence[Kernel]) -> Algebra:
    """The semiring over the one type of number that the kernels' `states` are made of."""
    position = kernels[0].source.position(kernels[0].source.tree)
    found = {part for state in states for part in parts_of(state)}
    if any(map(holds_arrays, states)) or len(found) != 1:
        problem = f"the values of a recurrence cannot be {' and '.join(map(str, states))}"
        fix = "use numbers of one type, alone or in a tuple or a record"
        raise CompileError(problem, fix, position)
    (type,) = found
    assert isinstance(type, Scalar)
    for kernel in kernels:
        if type.is_float and not kernel.fastmath:
            problem = f"a recurrence regroups its operations, which '{kernel.name}' does on {type}"
            fix = "allow that with @sl.kernel(fastmath=True), or use integers"
            raise CompileError(problem, fix, kernel.source.position(kernel.source.tree))
    return Algebra(semiring, type, position)
