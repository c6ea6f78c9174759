"""`sl.recurrence` and `sl.table`. Nothing is derived until a program uses what they give."""

from collections.abc import Callable, Sequence
from copy import copy
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from ...errors import suggestion
from ...ir.recurrence_counts import METHODS, Counts
from ...ir.statements import Function
from ...ir.types import I64, MAX_LENGTH, Array, Type, tuple_of, with_rank
from ..definitions.annotations import DEFAULT_RANK
from ..definitions.kernel import Kernel, Signature
from ..graph.symbols import caller, refuse

if TYPE_CHECKING:
    from .semiring import Semiring

Step = TypeVar("Step", bound=Callable[..., Any])

DEFAULT_TILE, DEFAULT_MEMORY = 32, 256 << 20


class Declared(Kernel):
    """It has the parameters of `kernel`, and can be called as that can."""

    def __init__(
        self, kernel: Kernel, semiring: "Semiring", method: str, parts: int | None
    ) -> None:
        from .semiring import Semiring

        if not isinstance(semiring, Semiring):
            refuse(f"{semiring!r} is not a semiring", 'write, say, sl.Semiring("max", "+")')
        super().__init__(kernel.source, kernel.hints, kernel.checked, kernel.fastmath)
        self.semiring, self.method, self.position = semiring, method, caller()
        self.parts = None if parts is None else _whole(parts, "parts", MAX_LENGTH)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        from ...direct_call import call_kernel

        return call_kernel(self, args, keywords)


class StreamRecurrence(Declared):
    pass


class Table(Declared):
    """It has the parameters of `start`."""

    start: Kernel
    cell: Kernel
    finish: Kernel
    every_row: bool
    tile: int
    memory: int
    is_counted = False

    def counted(self, method: str) -> Self:
        """The same table by one method, giving a tuple of its result and its `Counts`."""
        made = copy(self)
        made.method, made.is_counted = method, True
        returns = tuple_of(self.signature.returns, tuple_of(*[I64] * len(Counts._fields)))
        made.signature = self.signature._replace(returns=returns)
        return made

    def feeds_back(self) -> bool:
        """Whether cells read the state of the row before, which a wavefront must carry unknown."""
        from .tables import TableForm

        types = [with_rank(param.type, DEFAULT_RANK) for param in self.signature.params]
        return TableForm(self, types).fed > 0

    def generate(self, types: Sequence[Type]) -> Function:
        from .tables import table_function

        return table_function(self, types)


def recurrence(
    step: Step, semiring: "Semiring", *, method: str = "auto", parts: int | None = None
) -> Step:
    """Declares that `state = step(state, record)` is linear, for `scan` or `reduce` to use.

    `method` is `sequential`, `partitioned`, or `auto` for whichever is predicted to be faster.
    `parts` is how many parts to cut a stream into: by default, the square root of its length.
    """
    _require_method(method, ("auto", "sequential", "partitioned"), "a stream")
    return cast(Step, StreamRecurrence(_kernel(step), semiring, method, parts))


def table(
    start: Callable[..., Any],
    cell: Callable[..., Any],
    finish: Callable[..., Any],
    semiring: "Semiring",
    *,
    method: str = "auto",
    every_row: bool = False,
    parts: int | None = None,
    tile: int = DEFAULT_TILE,
    memory: int = DEFAULT_MEMORY,
) -> Callable[..., Any]:
    """A kernel that takes what `start` takes, fills a table, and gives its last row's state.

    `start(...)` gives the numbers of rows and of columns, and the state before the first row.
    `cell(above, left, diagonal, state, i, j, ...)` gives a cell, and `finish(state, last, i, ...)`
    the state after a row. Both may go on to name any of the parameters of `start`.

    `method` is `sequential`, `partitioned` (in `parts`), `rolling`, `tiled` (`tile` rows at a
    time) or `auto`. Coefficients may take `memory` bytes. `every_row` gives all the states.
    """
    _require_method(method, ("auto", *METHODS), "a table")
    made = Table(_kernel(start), semiring, method, parts)
    made.start, made.cell, made.finish = map(_kernel, (start, cell, finish))
    made.name, made.every_row = made.cell.name, bool(every_row)
    made.tile, made.memory = _whole(tile, "tile", MAX_LENGTH), _whole(memory, "memory", 1 << 50)
    state = made.finish.signature.returns
    returns = Array(state, 1) if every_row else state
    made.signature = Signature(made.start.signature.params, returns, None)
    return made


def _kernel(candidate: object) -> Kernel:
    if not isinstance(candidate, Kernel) or isinstance(candidate, Table):
        name = getattr(candidate, "__name__", repr(candidate))
        refuse(f"'{name}' is not a plain kernel", "define it with def, under @sl.kernel")
    return candidate


def _require_method(method: str, known: Sequence[str], what: str) -> None:
    if method not in known:
        fix = f"{suggestion(str(method), known)}its methods are {', '.join(known)}"
        refuse(f"a recurrence over {what} has no method {method!r}", fix)


def _whole(value: object, name: str, most: int) -> int:
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        refuse(f"{name} cannot be {value!r}", f"use a whole number from 1 to {most:,}")
    return int(value)
