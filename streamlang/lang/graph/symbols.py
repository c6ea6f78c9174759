"""What a program's function holds while its graph is built, and how misuse of that is refused."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from ...ir.graph import Operator, Parameter
from ...ir.types import Array
from ..definitions.source import refuse
from ..values import advice


class Symbol:
    """Stands for a fixed value that will be there only when the program runs."""

    def __init__(self, op: Operator) -> None:
        self._operator = op

    def _has_no_value(self, *_: object, **__: object) -> NoReturn:
        kind = "a stream" if self._operator.is_stream else f"'{self._operator!r}'"
        if self._operator.is_stream:
            fix = "do this work in a kernel, or pick records with take, skip or filter"
        else:
            fix = "do this work in a kernel; pass a size or a count as a parameter of its own"
        refuse(f"{kind} has no value while the graph is built", fix)

    __bool__ = __len__ = __getitem__ = __int__ = __float__ = __index__ = _has_no_value
    __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __and__ = __or__ = __mod__ = _has_no_value
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = _has_no_value
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = _has_no_value
    __pow__ = __rpow__ = __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = _has_no_value
    __xor__ = __rxor__ = __rand__ = __ror__ = __abs__ = __invert__ = _has_no_value
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        """Python's default would make `if mode == 1` silently false."""
        if other is not None and not (isinstance(other, Symbol) and other._operator.is_stream):
            self._has_no_value()
        return self is other

    def __iter__(self) -> NoReturn:
        if not self._operator.is_stream:
            self._has_no_value()
        refuse("Python cannot go through a stream", "pair streams with sl.zip, and map a kernel")

    if not TYPE_CHECKING:
        # NumPy would take a stream for one number, so that np.sum(xs) silently gave xs.
        __array__ = _has_no_value

        def __getattr__(self, name: str) -> NoReturn:
            if name.startswith("_"):
                raise AttributeError(name)
            if not self._operator.is_stream:
                fix = "pass it to a kernel by keyword"
                raise AttributeError(
                    f"a fixed value has no '{name}' while the graph is built: {fix}"
                )
            fix = advice.for_attribute_of_stream(name, dir(self), self._operator.type)
            raise AttributeError(f"a stream has no '{name}': {fix}")


class Argument(Symbol):
    """A parameter of the program that is not a stream. `sizes` gives its value or its length."""

    _operator: Parameter

    def __init__(self, op: Parameter, sizes: Callable[[Parameter], int]) -> None:
        super().__init__(op)
        self._sizes = sizes

    def _size(self) -> int:
        if self._operator.size is None:
            self._operator.size = self._sizes(self._operator)
        return self._operator.size

    def __len__(self) -> int:  # type: ignore[override]
        return self._size() if isinstance(self._operator.type, Array) else self._has_no_value()
